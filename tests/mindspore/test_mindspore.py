"""The functions in PyNative, in graph mode and under jit."""

from dataclasses import replace

import mindspore
import numpy as np
import pytest
from mindspore import Tensor, nn, ops

import jumar
from jumar import _core
from jumar.mindspore import layer_norm, layer_norm_gelu, reduce_sum
from tests.support.calls import DTYPES, NORMS, to_torch
from tests.support.calls import with_gradients as torch_with_gradients
from tests.support.environments import python
from tests.support.mindspore_calls import (
    Call,
    Norm,
    Sum,
    cases_with_every_option,
    check,
    in_mode,
    pynative_and_slow_graph,
    with_gradients,
)
from tests.support.strategy_cases import NORM_DTYPES, map_case, norm_case, sum_case

pytestmark = [pytest.mark.usefixtures("mindspore_directory"), pytest.mark.sampled]
MODES = ["pynative", "graph", "jit"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@pytest.mark.parametrize("flavour", NORMS)
def test_norms(backend, flavour, dtypes, mode):
    case = norm_case(flavour, (4, 5, 43), dtypes)
    variant = "rows" if backend == "cpu" else "multi_row"
    with in_mode(mode, Norm(flavour, 43)) as cell:
        assert check(case, cell) == {
            (case.operator.name, variant),
            (case.operator.backward_name, variant),
        }


@pytest.mark.parametrize("mode", MODES[:2])
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", cases_with_every_option((20, 5, 43), ""), ids=lambda c: c.label)
def test_every_operator_and_option(backend, case, dtype, mode):
    if case.operator.tables and dtype == "bfloat16" and mindspore.__version__.startswith("2.7."):
        # This asks for the tables' zero gradient, which that release cannot make in bfloat16.
        dtype = "float16"
    with in_mode(mode, Call(case)) as cell:
        launches = check(replace(case, dtype=dtype), cell)
    assert {op for op, _ in launches} == {case.operator.name, case.operator.backward_name}


@pynative_and_slow_graph
@pytest.mark.parametrize("case", cases_with_every_option((20, 43), "float32"), ids=str)
def test_every_formula(case, mode):
    with jumar.backend("reference"), in_mode(mode, Call(case)) as cell:
        assert check(case, cell) == {(case.operator.name, "formula")}


@pytest.mark.sampled
@pytest.mark.parametrize("shape", [[None, 5, None], None], ids=str)
def test_an_inner_axis_in_a_dynamic_graph(backend, shape):
    x, weight = Tensor(shape=shape, dtype=mindspore.float32), Tensor(np.ones(5, np.float32))
    for case, inputs in [
        (norm_case("add rms", (4, 5, 43), ("float32",) * 2, begin_dim=1), (x, x, weight)),
        (map_case("softmax", (4, 5, 43), "float32", dim=1), (x,)),
    ]:
        with in_mode("graph", Call(case)) as cell:
            cell.set_inputs(*inputs)
            for last in (43, 1):
                assert check(replace(case, shape=(3, 5, last)), cell)
            assert len(cell.compile_cache) == 1


@pytest.mark.parametrize("choice", ["auto", "sim", "reference"])
def test_softmax_has_torchs_rules(choice):
    inf, nan = np.inf, np.nan
    x = Tensor([[inf, 0, -1], [0, nan, 5], [-inf] * 3, [-inf, 0, -inf]], mindspore.float32)
    with jumar.backend(choice):
        y = jumar.mindspore.softmax(x).asnumpy()
        assert jumar.mindspore.softmax(Tensor(3.0)).asnumpy() == 1
    np.testing.assert_array_equal(y, [*[[nan] * 3] * 3, [0, 1, 0]])


@pytest.mark.parametrize("mode", MODES)
def test_the_rms_norm_cell(backend, mode):
    layer = jumar.mindspore.RMSNorm(2)
    assert [(p.name, p.shape) for p in layer.trainable_params()] == [("gamma", (2,))]
    with in_mode(mode, layer) as cell:
        y = cell(Tensor([[0.001, 0.001]]))
        (dgamma,) = mindspore.grad(cell, None, cell.trainable_params())(Tensor([[3.0, 4.0]]))
    np.testing.assert_allclose(y.asnumpy(), [[0.5**0.5] * 2], rtol=1e-6)
    np.testing.assert_allclose(dgamma.asnumpy(), [0.8485, 1.1314], atol=1e-4)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("dim", "variant"), [(1, "columns"), ((0, -1), "row"), (None, "row")])
def test_sums(backend, dim, variant, dtype, mode):
    with in_mode(mode, Sum(dim)) as cell:
        ((op, strategy),) = check(sum_case((4, 5, 43), dim, dtype), cell)
    assert op == "reduce_sum"
    assert variant in strategy


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flavour", NORMS)
def test_the_reference_back_end(flavour, mode):
    case = norm_case(flavour, (20, 43), ("float16", "float32"))
    with jumar.backend("reference"), in_mode(mode, Norm(flavour, 43)) as cell:
        assert check(case, cell) == {(case.operator.name, "formula")}


@pytest.mark.sampled
@pytest.mark.parametrize("shape", [[None, None, 43], [None, None, None], None], ids=str)
def test_one_graph_serves_every_shape(backend, shape):
    cases = (
        norm_case("erf", (4, 5, 43), ("float32", "float32")),
        sum_case((4, 5, 43), -1, "float32"),
    )
    for case, cell in zip(cases, (Norm("erf", 43), Sum(-1)), strict=True):
        parameters = [Tensor(np.ones(43, np.float32))] * (len(case.specs) - 1)
        with in_mode("graph", cell):
            cell.set_inputs(Tensor(shape=shape, dtype=mindspore.float32), *parameters)
            for rows in (4, 2, 3):
                assert check(case, cell, slice(rows))
            assert len(cell.compile_cache) == 1


def test_jit_with_dynamic_shapes(backend):
    @mindspore.jit(dynamic=1)
    def function(x):
        return reduce_sum(layer_norm(x, x.shape[-1:]) * x, 0)

    for rows in (2, 3, 4, 5):
        x = np.random.default_rng(rows).standard_normal((rows, 8), np.float32)
        expected = (jumar.reference.layer_norm(x, 8) * x).sum(0)
        np.testing.assert_allclose(function(Tensor(x)).asnumpy(), expected, atol=1e-5)


def test_a_dynamic_graph_checks_the_real_width():
    with in_mode("graph", Norm("layer_norm", 4)) as cell:
        ones = Tensor(np.ones(4, np.float32))
        cell.set_inputs(Tensor(shape=[None, None], dtype=mindspore.float32), ones, ones)
        with pytest.raises(RuntimeError, match="x does not have normalized_shape"):
            cell(Tensor(np.ones((2, 5), np.float32)), ones, ones).asnumpy()


@pytest.mark.parametrize("mode", MODES)
def test_a_graph_reports_bad_arguments_as_it_compiles(mode):
    ones = Tensor(np.ones(4, np.float32))
    with (
        in_mode(mode, Norm("layer_norm", 5)) as cell,
        pytest.raises(ValueError, match=r"layer_norm: x must end with normalized_shape \(5,\)"),
    ):
        cell(ones, ones, ones)


@pytest.mark.parametrize("mode", MODES)
def test_absent_parameters_and_equal_shapes_keep_their_own_kernels(backend, mode):
    class Several(nn.Cell):
        def construct(self, x, p):
            plain, shifted = layer_norm(x, 4, eps=0.5), layer_norm(x, 4, None, p)
            return plain * layer_norm(x, 4, p, eps=2.0) + shifted * reduce_sum(x, 0) * reduce_sum(
                x, 1
            )

    def in_torch(x, p):
        plain, shifted = (
            jumar.torch.layer_norm(x, 4, eps=0.5),
            jumar.torch.layer_norm(x, 4, None, p),
        )
        return plain * jumar.torch.layer_norm(x, 4, p, eps=2.0) + shifted * x.sum(0) * x.sum(1)

    x, dy, p = np.random.default_rng(0).standard_normal((3, 4, 4), np.float32)
    with in_mode(mode, Several()) as cell:
        results = with_gradients(cell, [Tensor(x), Tensor(p[0])], Tensor(dy))
    expected = torch_with_gradients(in_torch, [to_torch(x), to_torch(p[0])], to_torch(dy))
    for result, value in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.asnumpy(), value.detach().numpy(), atol=1e-5)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("source", "dtype", "expected", "ran_on"),
    [
        ("float16", mindspore.float32, "float32", "cpu"),
        ("float32", mindspore.float16, "float16", "cpu"),
        ("float64", None, "float64", "reference"),
        ("int32", None, "int64", "reference"),
        ("bool", None, "int64", "reference"),
    ],
)
def test_the_dtype_of_a_sum(source, dtype, expected, ran_on, mode):
    with in_mode(mode, Sum(1, True, dtype)) as cell, jumar.record() as launches:
        y = cell(Tensor(np.ones((2, 3), source))).asnumpy()
    assert (y.tolist(), y.dtype.name) == ([[3], [3]], expected)
    assert {launch.backend for launch in launches} == {ran_on}


def test_views_and_empty_tensors(backend):
    x = np.random.default_rng(0).standard_normal((6, 8), np.float32)
    view = layer_norm(Tensor(x).T[::2], 6).asnumpy()
    np.testing.assert_array_equal(view, layer_norm(Tensor(x.T[::2].copy()), 6).asnumpy())
    empty, ones = ops.zeros((3, 0, 8)), Tensor(np.ones(8, np.float32))
    y, _, dweight, _ = with_gradients(Norm("erf", 8), [empty, ones, ones * 2], empty)
    assert (y.shape, dweight.asnumpy().tolist()) == ((3, 0, 8), [0] * 8)
    assert reduce_sum(Tensor(np.float32(3))).asnumpy() == 3


@pytest.mark.parametrize("choice", ["auto", "sim", "reference"])
def test_extreme_values(choice):
    x, nan = Tensor([[1e30, -1e30], [-1, 1]], mindspore.float32), np.nan
    with jumar.backend(choice):
        np.testing.assert_allclose(layer_norm(x, 2, eps=0).asnumpy(), [[1, -1], [-1, 1]], rtol=1e-6)
        for approximate in ("none", "tanh"):
            for bias, expected in (([-np.inf, np.inf], [0, np.inf]), ([nan, 20], [nan, 21])):
                y = layer_norm_gelu(x[1], 2, None, Tensor(bias, mindspore.float32), 0, approximate)
                np.testing.assert_allclose(y.asnumpy(), expected, rtol=1e-6)


def test_a_second_derivative_is_right_or_refused():
    def curve(x):
        return layer_norm(x, 2, Tensor([1.0, 2.0]), None, 0.25).sum()

    def slope(x):
        return mindspore.grad(curve)(x)[0]

    with jumar.backend("reference"):
        second = mindspore.grad(slope)(Tensor([0.7, 0.0])).asnumpy()[0]
    assert second == pytest.approx(0.774914, abs=1e-5)
    with pytest.raises(RuntimeError, match="bprop not defined"):
        mindspore.grad(slope)(Tensor([0.7, 0.0]))


def test_vmap(backend):
    def function(row):
        return layer_norm(row, 8)

    x = Tensor(np.random.default_rng(0).standard_normal((3, 8), np.float32))
    np.testing.assert_array_equal(mindspore.vmap(function)(x).asnumpy(), function(x).asnumpy())


def test_a_backward_pass_uses_the_back_end_of_its_forward():
    def loss(x):
        with jumar.backend("sim"):
            return layer_norm(x, 2).sum()

    with jumar.record() as launches:
        mindspore.grad(loss)(Tensor([1.0, 2.0]))
    assert [(launch.backend, launch.simulated) for launch in launches] == [("sim", True)] * 2


def test_a_graph_keeps_the_back_end_that_it_was_compiled_with():
    x = Tensor([1.0, 2.0])
    with in_mode("graph", Sum(0)) as cell, jumar.record() as launches:
        cell(x)
        with jumar.backend("sim"):
            cell(x)
            Sum(0)(x)
    assert [launch.backend for launch in launches] == ["cpu", "cpu", "sim"]


@pytest.mark.parametrize("mode", MODES)
def test_the_branches_of_a_graph_follow_the_chosen_back_end(backend, mode):
    class Branching(nn.Cell):
        def construct(self, x):
            if x.sum() > 0:
                return layer_norm(x, 2)
            return layer_norm_gelu(x, 2)

    with in_mode(mode, Branching()) as cell, jumar.record() as launches:
        cell(Tensor([1.0, 2.0]))
        cell(Tensor([-1.0, -2.0]))
    assert [launch.op for launch in launches] == ["layer_norm", "layer_norm_gelu"]


def test_a_mindir_file_runs_in_a_new_process(tmp_path):
    x, weight = np.array([[1, 3]], np.float32), np.array([2, 5], np.float32)
    tensors = Tensor(x), Tensor(weight), Tensor(weight)
    mindspore.export(
        Norm("layer_norm", 2), *tensors, file_name=str(tmp_path / "m"), file_format="MINDIR"
    )
    script = """
import mindspore as ms
weight = ms.Tensor([2.0, 5.0])
print(*ms.nn.GraphCell(ms.load("m.mindir"))(ms.Tensor([[1.0, 3.0]]), weight, weight).asnumpy()[0])
"""
    result = python("-c", script, cwd=tmp_path)
    assert list(map(float, result.stdout.split()[-2:])) == pytest.approx([0, 10], abs=1e-4), (
        result.stderr
    )


def test_mindspore_alone_needs_no_torch_and_leaves_no_files(tmp_path):
    script = """
import sys
sys.modules["torch"] = None
import mindspore, jumar
with jumar.record() as launches:
    jumar.mindspore.layer_norm(mindspore.Tensor([1.0, 2.0]), 2)
print(launches[0].variant)
"""
    result = python("-c", script, cwd=tmp_path)
    assert result.stdout.split()[-1:] == [f"rows/{_core.simd_level()}"], result.stderr
    assert list(tmp_path.iterdir()) == []

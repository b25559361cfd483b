"""The functions and Cells on MindSpore's Ascend target."""

import copy
import os
from dataclasses import replace
from pathlib import Path

import mindspore
import numpy as np
import pytest
import torch
from mindspore import Tensor, nn, ops

import jumar
from jumar.mindspore import LayerNormGELU, layer_norm, reduce_sum
from tests.support.mindspore_calls import (
    Call,
    Norm,
    Sum,
    cases_with_every_option,
    check,
    from_numpy,
    in_mode,
    pynative_and_slow_graph,
    to_numpy,
)
from tests.support.strategy_cases import NORM_DTYPES, map_case, norm_case, sum_case

pytestmark = [
    pytest.mark.usefixtures("mindspore_directory", "backend"),
    pytest.mark.sampled,
]
MODES = ["pynative", "graph"]


def operators(launches):
    return {variant.removeprefix("aclnnJumar") for _, variant in launches}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("dtypes", [*NORM_DTYPES, ("float32", "float16")], ids="+".join)
def test_norms(dtypes, mode):
    with in_mode(mode, Norm("layer_norm", 43)) as cell:
        launches = check(norm_case("layer_norm", (40, 5, 43), dtypes), cell)
    assert operators(launches) == {"LayerNorm", "LayerNormBackward", "ReduceSum"}


@pynative_and_slow_graph
@pytest.mark.parametrize("case", cases_with_every_option((40, 5, 43), "bfloat16"), ids=str)
def test_every_operator_and_option(case, mode):
    with in_mode(mode, Call(case)) as cell:
        assert case.operator.backward_name in {op for op, _ in check(case, cell)}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("flavour", "name"),
    [("layer_norm", "LayerNorm"), ("tanh", "LayerNormGelu"), ("add rms", "RmsNorm")],
)
@pytest.mark.parametrize("rows", [3, 101])
def test_the_gradient_of_long_rows_takes_a_partial_operator(rows, flavour, name, mode):
    case = norm_case(flavour, (rows, 9001), ("float16", "float32"))
    with in_mode(mode, Call(case)) as cell:
        assert f"{name}BackwardPartial" in operators(check(case, cell))


def test_an_inner_axis_in_a_dynamic_graph():
    x = Tensor(shape=[None, 3001, None], dtype=mindspore.float32)
    weight = Tensor(np.ones(3001, np.float32))
    for case, inputs in [
        (norm_case("add", (2, 3001, 5), ("float32",) * 2, begin_dim=1), (x, x, weight, weight)),
        (map_case("softmax", (2, 3001, 5), "float32", dim=1), (x,)),
    ]:
        with in_mode("graph", Call(case)) as cell:
            cell.set_inputs(*inputs)
            for last in (70, 1):
                assert check(replace(case, shape=(2, 3001, last)), cell)


def test_an_offset_needs_a_weight():
    y = jumar.mindspore.rms_norm(Tensor([2.0, -2.0]), 2, eps=0.0, weight_offset=1.0)
    assert y.asnumpy().tolist() == [1, -1]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("shape", "dim", "dtype", "partial"),
    [
        ((301, 43), -1, "float32", False),
        ((2, 400_001), 1, "float16", True),
        ((3000, 70), 0, "bfloat16", True),
        ((3, 3000, 70), 1, "float32", True),
        ((500, 300), None, "bfloat16", True),
        ((4, 5, 6, 7), (0, 2, -1), "float16", False),
        ((), None, "float32", False),
    ],
    ids=str,
)
def test_sums(shape, dim, dtype, partial, mode):
    with in_mode(mode, Sum(dim)) as cell:
        launches = check(sum_case(shape, dim, dtype), cell)
    assert operators(launches) == {"ReduceSum", *["ReduceSumPartial"] * partial}


@pytest.mark.parametrize(
    "shape", [(None, 64), pytest.param((None, None), marks=pytest.mark.slow), None], ids=str
)
def test_dynamic_shapes(shape):
    norm, total = Norm("erf", 64), Sum(0)
    parameter = Tensor(shape=(64,), dtype=mindspore.float32)
    with in_mode("graph", norm):
        norm.set_inputs(Tensor(shape=shape, dtype=mindspore.float32), parameter, parameter)
        total.set_inputs(Tensor(shape=shape, dtype=mindspore.float32))
        for rows in (1, 47, 700):
            check(norm_case("erf", (rows, 64), ("float32", "float32")), norm)
            check(sum_case((rows, 64), 0, "float32"), total)


def test_attributes_arrive_however_often_a_dynamic_graph_is_planned_again():
    case = norm_case("rms", (1, 24), ("float32",) * 2, eps=0.5, weight_offset=1.0)
    with in_mode("graph", Call(case)) as cell:
        cell.set_inputs(Tensor(shape=(None, 24), dtype=mindspore.float32), ops.ones(24))
        for rows in range(1, 20):
            arrays, _ = replace(case, shape=(rows, 24)).inputs()
            expected = jumar.reference.rms_norm(arrays[0], 24, arrays[1], 0.5, weight_offset=1.0)
            np.testing.assert_allclose(
                to_numpy(cell(*map(from_numpy, arrays))), expected, atol=1e-5
            )


@pytest.mark.parametrize("mode", MODES)
def test_a_graph_is_exported_to_mindir_and_loaded_again(mode):
    x = np.random.default_rng(0).standard_normal((5, 24), np.float32)
    with in_mode(mode, LayerNormGELU((24,), epsilon=0.5)) as cell:
        mindspore.export(cell, Tensor(x), file_name="norm", file_format="MINDIR")
    with in_mode("graph", nn.GraphCell(mindspore.load("norm.mindir"))) as loaded:
        y = loaded(Tensor(x)).asnumpy()
    np.testing.assert_allclose(y, jumar.reference.layer_norm_gelu(x, 24, eps=0.5), atol=1e-5)


def test_a_width_that_is_known_only_when_the_graph_runs():
    @mindspore.jit(dynamic=1)
    def function(x, weight, bias):
        return layer_norm(x, x.shape[-1:], weight, bias)

    for shape in ((3, 20), (4, 33), (5, 1), (50, 77), (2, 9001)):
        arrays, _ = norm_case("layer_norm", shape, ("float32", "float32")).inputs()
        expected = jumar.reference.layer_norm(arrays[0], shape[1], *arrays[1:])
        np.testing.assert_allclose(
            to_numpy(function(*map(from_numpy, arrays))), expected, atol=1e-5
        )


@pytest.mark.parametrize("mode", MODES)
def test_views_and_absent_parameters(mode):
    x = np.random.default_rng(0).standard_normal((43, 6), np.float32)
    with in_mode(mode, Norm("layer_norm", 43)) as cell:
        y = cell(Tensor(x).T, None, None)
    np.testing.assert_allclose(y.asnumpy(), jumar.reference.layer_norm(x.T, 43), atol=1e-5)


def test_empty_tensors():
    x, weight = ops.zeros((0, 8)), ops.ones(8)
    dx, dweight = mindspore.grad(lambda x, w: layer_norm(x, 8, w), (0, 1))(x, weight)
    assert (dx.shape, dweight.asnumpy().tolist()) == ((0, 8), [0] * 8)
    assert reduce_sum(x, 0).asnumpy().tolist() == [0] * 8
    assert jumar.mindspore.softmax(x).shape == jumar.mindspore.gelu(x).shape == (0, 8)


def test_eps_arrives():
    y = layer_norm(Tensor([1.0, -1.0]), 2, eps=3.0)
    assert y.asnumpy().tolist() == [0.5, -0.5]


class Regression(nn.Cell):
    def __init__(self):
        super().__init__()
        self.body = nn.SequentialCell(
            *(nn.Dense(24, 40), LayerNormGELU((40,), epsilon=1e-5)),
            *(nn.Dense(40, 33), nn.LayerNorm((33,), epsilon=1e-5), nn.ReLU(), nn.Dense(33, 4)),
        )

    def construct(self, x, target):
        error = self.body(x) - target
        return reduce_sum(error * error)


OPTIMIZERS = {
    "sgd": (nn.SGD, {"momentum": 0.5, "dampening": 0.25}, {"momentum": 0.5, "dampening": 0.25}),
    "momentum": (
        nn.Momentum,
        {"momentum": 0.5, "use_nesterov": True},
        {"momentum": 0.5, "nesterov": True},
    ),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize("mode", MODES)
def test_training_gives_torchs_losses_and_leaves_nothing_of_ours_behind(mode, name):
    optimizer_class, options, torch_options = OPTIMIZERS[name]
    layers = torch.nn.Linear(24, 40), torch.nn.LayerNorm(40), torch.nn.GELU()
    layers += (
        torch.nn.Linear(40, 33),
        torch.nn.LayerNorm(33),
        torch.nn.ReLU(),
        torch.nn.Linear(33, 4),
    )
    twin, network = torch.nn.Sequential(*layers), Regression()
    for ours, theirs in zip(network.trainable_params(), twin.parameters(), strict=True):
        ours.set_data(Tensor(theirs.detach().numpy().copy()))
    assert len(jumar.swap(network).swapped) == 1
    x, target = torch.randn(48, 24), torch.randn(48, 4)
    optimizer, expected = torch.optim.SGD(twin.parameters(), 0.001, **torch_options), []
    for _ in range(12):
        optimizer.zero_grad()
        (loss := (twin(x) - target).square().sum()).backward()
        optimizer.step()
        expected.append(loss.item())

    with in_mode(mode, copy.deepcopy(network)) as cell, jumar.record() as launches:
        step = nn.TrainOneStepCell(cell, optimizer_class(cell.trainable_params(), 0.001, **options))
        losses = [float(step(Tensor(x.numpy()), Tensor(target.numpy()))) for _ in range(12)]
    assert expected[-1] < 0.8 * expected[0]
    np.testing.assert_allclose(losses, expected, rtol=1e-3)
    assert sum(launch.op == "layer_norm_gelu_backward" for launch in launches) == 12
    assert {launch.simulated for launch in launches} == {"JUMAR_SIM" in os.environ}
    assert {path.name for path in Path().iterdir()} <= {"offload"}  # MindSpore's own


def test_the_graph_engine_is_refused():
    x = Tensor(np.ones((2, 8), np.float32))
    assert reduce_sum(x).item() == 16
    cell = LayerNormGELU((8,))
    cell.set_jit_config(mindspore.JitConfig(jit_level="O2"))

    @mindspore.jit(backend="GE")
    def total(x):
        return reduce_sum(x)

    for call in (total, cell.compile):
        with pytest.raises(RuntimeError, match="do not run in the graph engine"):
            call(x)

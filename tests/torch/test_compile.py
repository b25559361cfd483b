"""The registered operators, under the tools that trace them."""

import io

import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import jumar
from jumar._operators import OPERATORS
from jumar._verify.cases import Case
from jumar.torch import (
    LayerNorm,
    LayerNormGELU,
    RMSNorm,
    add_rms_norm,
    gelu,
    layer_norm,
    layer_norm_gelu,
    reduce_sum,
    rms_norm,
    softmax,
)
from tests.support.calls import (
    TORCH_DTYPES,
    assert_all_equal,
    case_in_torch,
    ours,
    results_of,
    with_gradients,
)
from tests.support.families import elementwise_cases

ops = torch.ops.jumar


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype).requires_grad_()


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", TORCH_DTYPES[::2], ids=str)
def test_opcheck(backend, dtype):
    x, weight, bias = leaf(2, 3, 8, dtype=dtype), leaf(8), leaf(8, dtype=dtype)
    strided = leaf(8, 3, dtype=dtype).detach().t().requires_grad_()
    name = "sim" if backend == "sim" else "auto"
    options = (None, 0.0, False, None, name)
    stats = ops._layer_norm_forward(x, None, None, None, [8], 1e-5, *options, 7)[2]
    dy = torch.randn_like(x).requires_grad_()
    for op, args, kwargs in [
        (ops.layer_norm, (x, [8], weight, bias, 1e-3), {}),
        (ops.layer_norm, (strided, [3, 8]), {}),
        (ops.layer_norm_gelu, (x, [8], None, bias, 1e-5, "tanh"), {}),
        (ops.reduce_sum, (x, [0, -1], True), {"dtype": torch.float32}),
        (ops.reduce_sum, (strided,), {}),
        (ops.rms_norm, (x, [3]), {"begin_dim": 1, "residual": leaf(2, 3, 8)}),
        (ops.rms_norm, (strided, [8], weight), {"begin_dim": 1, "weight_offset": 1.0}),
        (ops.add_layer_norm, (x, dy, [8], weight, bias), {"residual_dtype": torch.float32}),
        (ops.softmax, (x, 1), {"dtype": torch.float32}),
        *(
            (getattr(ops, case.operator.name), (strided,) * len(case.tensors), case.keywords)
            for case in elementwise_cases()
        ),
        (ops._layer_norm_forward, (strided, None, weight, None, [8], 1e-5, *options, 7), {}),
        (ops._layer_norm_gelu_forward, (x, dy, weight, bias, [8], 1e-5, "none", *options, 7), {}),
        (ops._reduce_sum_forward, (x, [1], False, None, name, 1), {}),
        (ops._layer_norm_backward, (dy, None, x, weight, None, stats, [8], 1e-5, *options, 3), {}),
        (ops._softmax_backward, (dy, x, 1, None, name, 1), {}),
    ]:
        assert set(torch.library.opcheck(op.default, args, kwargs).values()) == {"SUCCESS"}


def test_the_registered_operators_are_the_functions(backend):
    x, weight = torch.randn(4, 8), torch.randn(8)
    assert torch.equal(ops.layer_norm(x, [8], weight), layer_norm(x, 8, weight))
    assert torch.equal(
        ops.layer_norm_gelu(x, [8], approximate="tanh"), layer_norm_gelu(x, 8, approximate="tanh")
    )
    assert torch.equal(ops.reduce_sum(x, 1, True), reduce_sum(x, 1, True))


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operator_is_registered_and_compiles_into_one_graph(name):
    case = Case(OPERATORS[name], (4, 8), "float32")
    (tensors, dys), keywords = case_in_torch(case), case.keywords
    expected = ours(name, tensors, dys, **keywords)
    compiled = torch.compile(case.function_in(jumar.torch), fullgraph=True, backend="aot_eager")
    for function in (getattr(ops, name), compiled):
        with jumar.record() as launches:
            assert_all_equal(results_of(function, name, tensors, dys, **keywords), expected)
        assert (launches[0].op, launches[0].backend) == (name, "cpu")


def test_meta_tensors():
    x = torch.empty(2, 3, 8, dtype=torch.float16, device="meta", requires_grad=True)
    layer = LayerNormGELU(8, device="meta")
    with jumar.record() as launches:
        y = reduce_sum(layer(x), (0, 2), dtype=torch.float32)
        y.sum().backward()
    assert (y.shape, y.dtype, y.device.type) == ((3,), torch.float32, "meta")
    assert (x.grad.shape, layer.weight.grad.dtype) == (x.shape, torch.float32)
    assert launches == []


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(8, 16)
        self.norm = nn.LayerNorm(16, eps=1e-12, bias=False)
        self.activated = LayerNormGELU(16, approximate="tanh")
        jumar.swap(self)

    def forward(self, x):
        x = self.activated(self.norm(self.linear(x)))
        return reduce_sum(layer_norm(x.transpose(0, 1), x.shape[-1:]), [0])


LAUNCHES = ["layer_norm", "layer_norm_gelu", "layer_norm", "reduce_sum"]
BACKWARD = ["layer_norm_backward", "layer_norm_gelu_backward", "layer_norm_backward"]


@pytest.mark.sampled
@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_one_full_graph_serves_every_batch_size(backend, compiler):
    model = Network()
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=compiler)
    for batch, length in [(2, 5), (3, 7), (9, 4)]:
        x, dy = torch.randn(batch, length, 8), torch.randn(batch, 16)
        outcomes = []
        for function in (model, compiled):
            model.zero_grad()
            leaf = x.clone().requires_grad_()
            stance = torch.compiler.set_stance("default" if batch == 2 else "fail_on_recompile")
            with stance, jumar.record() as launches:
                (y := function(leaf)).backward(dy)
            assert [launch.op for launch in launches] == LAUNCHES + BACKWARD
            outcomes.append([y, leaf.grad, *(p.grad for p in model.parameters())])
        torch.testing.assert_close(*outcomes, rtol=1e-4, atol=1e-4)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear, self.norm = nn.Linear(8, 8), nn.RMSNorm(8)
        jumar.swap(self)

    def forward(self, x):
        y, stream = add_rms_norm(
            self.norm(self.linear(x)), x, 8, self.norm.weight, weight_offset=1.0
        )
        y = layer_norm(softmax(y, 1), 8, residual=stream).transpose(1, 2)
        return gelu(rms_norm(y, 8, self.norm.weight, begin_dim=1))


@pytest.mark.sampled
@pytest.mark.parametrize("compiler", ["aot_eager", "inductor"])
def test_a_transformers_operators_in_one_graph(backend, compiler):
    model, forward = (
        Block(),
        ["rms_norm", "add_rms_norm", "softmax", "layer_norm", "rms_norm", "gelu"],
    )
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=compiler)
    for batch, length in [(2, 5), (3, 7)]:
        x, dy = torch.randn(batch, length, 8), torch.randn(batch, 8, length)
        stance = torch.compiler.set_stance("default" if batch == 2 else "fail_on_recompile")
        with stance, jumar.record() as launches:
            results = with_gradients(compiled, [x], dy)
        assert [launch.op for launch in launches] == forward + [
            f"{op}_backward" for op in forward[::-1]
        ]
        expected = with_gradients(model, [x], dy)
        torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)
        assert results[0].stride() == expected[0].stride()
    with torch.no_grad():
        torch.testing.assert_close(compiled(x), model(x))


def test_a_graph_that_was_traced_without_gradients_refuses_them():
    x = torch.randn(4, 8)
    graph = make_fx(lambda x, residual: rms_norm(x, 8, residual=residual))(x, x * 2)
    assert torch.equal(graph(x, x), rms_norm(x + x, 8))
    with pytest.raises(RuntimeError, match="traced without gradients"):
        graph(leaf(4, 8), x)


def test_a_dynamic_width_is_not_specialised(backend):
    compiled = torch.compile(
        lambda x: layer_norm(x, x.shape[-1]), fullgraph=True, backend="aot_eager"
    )
    for index, width in enumerate((5, 9)):
        x = torch.randn(4, width)
        torch._dynamo.mark_dynamic(x, 1)
        with torch.compiler.set_stance("fail_on_recompile" if index else "default"):
            assert torch.equal(compiled(x), layer_norm(x, width))


def test_a_compiled_function_follows_the_chosen_back_end():
    compiled = torch.compile(lambda x: layer_norm(x, 8), fullgraph=True, backend="aot_eager")
    x = leaf(4, 8)
    for choice, expected in [("auto", ["cpu"] * 2), ("sim", ["sim"] * 2), ("reference", [])] * 2:
        with jumar.record() as launches:
            with jumar.backend(choice):
                y = compiled(x)
            y.sum().backward()
        assert [launch.backend for launch in launches] == expected
        torch.testing.assert_close(y, nn.functional.layer_norm(x, (8,)))


@pytest.mark.parametrize("is_autocast", [False, True])
def test_half_precision_in_one_graph(is_autocast):
    model = nn.Sequential(nn.Linear(8, 8), nn.RMSNorm(8), LayerNorm(8), LlamaRMSNorm(8)).bfloat16()
    x = torch.randn(4, 8).bfloat16()
    jumar.swap(model)
    with torch.autocast("cpu", enabled=is_autocast):
        expected = model(x)
        with jumar.record() as launches:
            y = torch.compile(model, backend="aot_eager", fullgraph=True)(x)
    torch.testing.assert_close(y, expected)
    assert [launch.backend for launch in launches] == ["cpu"] * 3


def test_a_transform_inside_a_compiled_function():
    def slope(function):
        return torch.func.vmap(torch.func.grad(lambda row: function(row, (8,)).pow(3).sum()))

    x = torch.randn(4, 8)
    compiled = torch.compile(slope(layer_norm), fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(compiled(x), slope(nn.functional.layer_norm)(x))


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_holds_only_public_operators(strict):
    model, x = Network(), torch.randn(3, 5, 8)
    program = torch.export.export(
        model, (x,), dynamic_shapes=({0: torch.export.Dim("batch")},), strict=strict
    )
    targets = {str(node.target) for node in program.graph.nodes if "jumar" in str(node.target)}
    assert targets == {f"jumar.{name}.default" for name in LAUNCHES}
    torch.export.save(program, file := io.BytesIO())
    file.seek(0)
    loaded = torch.export.load(file).module()
    with jumar.backend("sim"), jumar.record() as launches:
        assert torch.equal(loaded(x[:2]), model(x[:2]))
    assert [(launch.op, launch.backend) for launch in launches] == [
        (op, "sim") for op in LAUNCHES
    ] * 2


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("tool", ["fx", "trace", "script"])
def test_the_older_tracers(tool):
    model, (example, x) = (
        nn.Sequential(LayerNorm(8), LayerNormGELU(8), RMSNorm(8)),
        torch.randn(2, 4, 8),
    )
    if tool == "fx":
        traced = torch.fx.symbolic_trace(model)
    else:
        traced = torch.jit.trace(model, example) if tool == "trace" else torch.jit.script(model)
    torch.testing.assert_close(
        with_gradients(traced, [x], example), with_gradients(model, [x], example)
    )


def test_fx_traces_a_call_whose_input_is_a_constant():
    constant, residual = torch.randn(2, 4, 8)
    traced = torch.fx.symbolic_trace(lambda residual: rms_norm(constant, 8, residual=residual))
    assert torch.equal(traced(residual), rms_norm(constant + residual, 8))


def test_the_profiler_sees_the_kernels(backend):
    with torch.profiler.profile() as profile:
        layer_norm(leaf(4, 8), 8).sum().backward()
    names = {event.name for event in profile.events()}
    assert {"jumar::_layer_norm_forward", "jumar::_layer_norm_backward"} <= names

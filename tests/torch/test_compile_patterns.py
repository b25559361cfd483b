"""The gated products, rotary embeddings, losses and gated norms that `backend="jumar"` finds."""

import pytest
import torch
from torch import nn
from torch.nn.functional import cross_entropy, gelu, pad, silu
from torch.utils.checkpoint import checkpoint
from transformers import AutoModelForCausalLM
from transformers.models.cohere.modeling_cohere import rotate_half as rotate_pairs
from transformers.models.llama.modeling_llama import rotate_half

import jumar
from jumar.torch._compile.fusing import fuse
from tests.support.calls import with_gradients
from tests.torch.test_compile_backend import Fusing
from tiny_models import build

SHAPE = (2, 4, 4, 16)
COS, SIN = torch.randn(2, *SHAPE[2:], generator=torch.Generator().manual_seed(0))
WEIGHT = torch.linspace(0.5, 1.5, 16)
LABELS = torch.arange(32) % 16
SOME_IGNORED = LABELS.masked_fill(LABELS % 3 == 0, -100)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def pass_alone(module, _):
    fuse(module)
    return module


def launched(function, *tensors, compiler=pass_alone, backend="sim", **options):
    """Also checks results and gradients. On "sim", as on an NPU, nothing is left to Inductor."""
    example = function(*(tensor.clone() for tensor in tensors))
    dys = torch.utils._pytree.tree_map(torch.randn_like, example)
    expected = with_gradients(function, tensors, dys)
    compiled = torch.compile(function, backend=compiler, fullgraph=True, **options)
    with jumar.backend(backend), jumar.record() as launches:
        results = with_gradients(compiled, tensors, dys)
    for ours, theirs in zip(results, expected, strict=True):
        tolerance = 1e-4 if theirs.dtype == torch.float32 else 4e-2
        torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
    assert results[0].stride() == expected[0].stride()
    return [launch.op for launch in launches if not launch.op.endswith("_backward")]


def turn(x, rotate=rotate_half, cos=COS, sin=SIN):
    return x * cos + rotate(x) * sin


def by_chunks(x):
    first, second = x.chunk(2, dim=-1)
    return torch.cat([-second, first], dim=3)


def by_unbinding(x):
    real, imaginary = x.reshape(*x.shape[:-1], -1, 2).unbind(-1)
    return torch.stack([-imaginary, real], dim=-1).flatten(3)


def packed(x):
    up, gate = x.chunk(2, dim=-1)
    return up * silu(gate)


def rms(x):
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


def gate_last(x, gate):
    return (WEIGHT.to(x.dtype) * rms(x.float()).to(x.dtype) * silu(gate.float())).to(x.dtype)


def gate_first(x, gate):
    return WEIGHT.to(x.dtype) * rms(x.float() * silu(gate.float())).to(x.dtype)


def shifted_loss(x):
    logits, labels = x.float(), pad(LABELS, (0, 1), value=-100)[1:]
    return nn.CrossEntropyLoss()(logits.view(-1, 16), labels)


def loss(x, labels=SOME_IGNORED, **options):
    return cross_entropy(x.view(-1, 16), labels, **options)


FOUND = {
    "silu": ("swiglu", lambda gate, up: silu(gate) * up),
    "packed": ("swiglu", packed),
    "widened gate": ("swiglu", lambda gate, up: silu(gate.float()).to(up.dtype) * up),
    "float32 product": ("swiglu", lambda gate, up: silu(gate.float()) * up.float()),
    "erf": ("geglu", lambda gate, up: up * gelu(gate)),
    "tanh": ("geglu", lambda gate, up: gelu(gate, approximate="tanh") * up),
    "halves": ("rotary", lambda x: turn(x.transpose(1, 2), cos=COS.to(x), sin=SIN.to(x))),
    "float32 tables": ("rotary", lambda x: turn(x.float(), by_chunks)),
    "neighbours": ("rotary", lambda x: turn(x.float(), rotate_pairs).to(x.dtype)),
    "unbound": ("rotary", lambda x: turn(x, by_unbinding).to(x.dtype)),
    "part of a head": ("rotary", lambda x: turn(x[..., :8], cos=COS[:, :8], sin=SIN[:, :8])),
    "mean": ("cross_entropy", loss),
    "shifted": ("cross_entropy", shifted_loss),
    "sum": ("cross_entropy", lambda x: loss(x, LABELS, ignore_index=3, reduction="sum")),
    "smoothed": ("cross_entropy", lambda x: loss(x, label_smoothing=0.2, reduction="none")),
    "gate last": ("gated_rms_norm", gate_last),
    "gate first": ("gated_rms_norm", gate_first),
}


def tensors_for(function, dtype=torch.float32, shape=SHAPE):
    count = function.__code__.co_argcount - len(function.__defaults__ or ())
    return [torch.randn(shape).to(dtype) for _ in range(count)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("name", FOUND)
def test_a_pattern_is_found(name, dtype):
    op, function = FOUND[name]
    assert launched(function, *tensors_for(function, dtype)) == [op]


@pytest.mark.parametrize("name", ["silu", "halves", "shifted", "gate last"])
def test_with_dynamic_shapes(name):
    op, function = FOUND[name]
    assert launched(function, *tensors_for(function), compiler=Fusing(), dynamic=True) == [op]


def test_in_a_checkpoint():
    def function(x):
        return checkpoint(packed, x, use_reentrant=False)

    assert launched(function, torch.randn(SHAPE), compiler=Fusing()) == ["swiglu"]


def activation_needed(gate, up):
    return (activation := silu(gate)) * up, activation


def gate_changed(gate, up):
    activation = silu(own := gate.detach() * 2)
    own.add_(1)
    return activation * up + gate


def logits_changed(x):
    return loss(own := x * 2), own.add_(1)


def joined(first, second, dim=-1):
    return lambda x: torch.cat((-x[..., first], x[..., second]), dim)


LOW, HIGH = slice(None, 8), slice(8, None)
MISSES = {
    "a broadcast value": lambda gate, up: silu(gate) * up[:1],
    "an activation with another reader": activation_needed,
    "a rounded activation": lambda gate, up: silu(gate).bfloat16() * up,
    "a gate of another dtype": lambda gate, up: silu(gate.bfloat16()) * up,
    "a gate changed in place": gate_changed,
    "a transposed product": lambda gate, up: silu(gate.mT) * up.mT,
    "halves that keep their places": lambda x: turn(x, joined(LOW, HIGH)),
    "uneven halves": lambda x: turn(x, joined(slice(6, None), slice(None, 6))),
    "neighbours written as halves": lambda x: turn(x, joined(slice(1, None, 2), slice(0, None, 2))),
    "halves of another axis": lambda x: turn(x, lambda x: torch.cat((-x[:, 2:], x[:, :2]), 1)),
    "another tensor turned": lambda x, other: x * COS + rotate_half(other) * SIN,
    "the opposite turn": lambda x: x * COS - rotate_half(x) * SIN,
    "one angle for a row": lambda x: turn(x, cos=COS[:, :1], sin=SIN[:, :1]),
    "tables that widen x": lambda x: turn(x[:, :, :1]),
    "learned tables": lambda x, cos, sin: turn(x, cos=cos, sin=sin),
    "class weights": lambda x: loss(x, weight=WEIGHT),
    "probabilities": lambda x, target: loss(x, target.view(-1, 16).softmax(-1)),
    "classes on the second axis": lambda x: cross_entropy(x.view(2, 16, 16), LABELS.view(2, 16)),
    "logits changed in place": logits_changed,
}


@pytest.mark.parametrize("name", MISSES)
def test_a_near_miss_is_left(name):
    assert launched(MISSES[name], *tensors_for(MISSES[name])) == []


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda x, gate: rms(x) * gelu(gate), ["rms_norm", "geglu"]),
        (lambda x, gate: rms(x) * silu(gate[:1]), ["rms_norm"]),
        (lambda x, gate: rms(x).bfloat16() * silu(gate), ["rms_norm"]),
        (lambda x, gate: (rms(y := x * silu(gate)), y), ["swiglu", "rms_norm"]),
    ],
    ids=["gelu", "a broadcast gate", "a rounded norm", "a product with another reader"],
)
def test_what_is_not_a_gated_norm(function, expected):
    assert launched(function, *tensors_for(function)) == expected


def test_a_widening_of_the_logits_is_spared():
    graphs = []

    def compiler(module, inputs):
        graphs.append(pass_alone(module, inputs).graph)
        return module

    launched(shifted_loss, torch.randn(SHAPE).bfloat16(), compiler=compiler)
    assert "float" not in [node.target for node in graphs[0].nodes]


LARGE = (512, 512)
LARGE_TABLES = dict(zip(("cos", "sin"), torch.ones(2, 512), strict=True))
LARGE_LABELS = torch.arange(512)
ON_THE_CPU = {
    "silu": (["swiglu"], torch.bfloat16, LARGE, FOUND["silu"][1]),
    "silu in float32": ([], torch.float32, LARGE, FOUND["silu"][1]),
    "gelu": (["geglu"], torch.float32, LARGE, FOUND["tanh"][1]),
    "a small gelu": ([], torch.float32, SHAPE, FOUND["tanh"][1]),
    "pointwise work before": ([], torch.float32, LARGE, lambda gate, up: gelu(gate + 1) * up),
    "pointwise work after": ([], torch.float32, LARGE, lambda gate, up: gelu(gate) * up + 1),
    "halves": ([], torch.float32, LARGE, lambda x: turn(x, **LARGE_TABLES)),
    "pairs": (["rotary"], torch.float32, LARGE, lambda x: turn(x, rotate_pairs, **LARGE_TABLES)),
    "loss": (["cross_entropy"], torch.float32, LARGE, lambda x: cross_entropy(x, LARGE_LABELS)),
    "a small loss": ([], torch.float32, SHAPE, loss),
    "a gated norm": ([], torch.float32, LARGE, lambda x, gate: (rms(x) * silu(gate)) + 1),
}


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_the_cpu_leaves_to_inductor_what_it_does_as_fast(name):
    expected, dtype, shape, function = ON_THE_CPU[name]
    assert launched(function, *tensors_for(function, dtype, shape), backend="auto") == expected


def test_a_training_step_of_a_swapped_llama():
    """Swapped layers run their original code under Dynamo, so this is the unswapped graph too."""
    model, inputs = build("llama", AutoModelForCausalLM)
    tokens = inputs["input_ids"][:2, :6]

    def step(function):
        loss = function(input_ids=tokens, labels=tokens).loss
        return loss, torch.autograd.grad(loss, list(model.parameters()))

    expected = step(model)
    assert jumar.swap(model).swapped
    with jumar.backend("sim"), jumar.record() as launches:
        results = step(torch.compile(model, backend=pass_alone, fullgraph=True))
    torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-5)
    ops = [launch.op for launch in launches]
    for op, count in {"swiglu": 2, "rotary": 4, "cross_entropy": 1}.items():
        assert (ops.count(op), ops.count(f"{op}_backward")) == (count, count)

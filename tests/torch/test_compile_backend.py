"""`torch.compile(backend="jumar")`, and swapped layers under Inductor."""

import copy
import re
from collections import Counter

import pytest
import torch
from torch import nn
from torch._inductor.utils import run_and_get_code
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM
from transformers.models.llama.modeling_llama import LlamaRMSNorm

import checkpoints
import jumar
from jumar.torch import _compat
from jumar.torch._compile.fusing import fuse
from tests.support.calls import with_gradients
from tests.support.environments import python
from tests.swap.test_swap_recognition import DIALECTS, IMPOSTORS, WIDTH, Custom, dialect, rms
from tiny_models import build


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


class Fusing:
    """The back end's pass alone, which spares most tests Inductor's C++ compiler."""

    def __init__(self):
        self.calls = Counter()

    def __call__(self, module, inputs):
        fuse(module)
        # This raises if Dynamo must trace again, so the counting comes after it.
        compiled = torch._dynamo.lookup_backend("aot_eager")(module, inputs)
        graphs = [part.graph for part in module.modules() if isinstance(part, torch.fx.GraphModule)]
        for node in (node for graph in graphs for node in graph.nodes):
            if str(node.target).startswith("jumar."):
                self.calls[str(node.target).split(".")[1] + "+" * ("residual" in node.kwargs)] += 1
        return compiled


ONE_KERNEL = [name for name in DIALECTS if name != "rms with a bias"]


def fused_calls(function, *tensors, **options):
    """Also checks the results and gradients. A "+" marks a norm that takes a residual."""
    fusing = Fusing()
    compiled = torch.compile(function, backend=fusing, fullgraph=True, **options)
    with torch.no_grad():
        example = function(*(tensor.clone() for tensor in tensors))
    dys = torch.utils._pytree.tree_map(torch.randn_like, example)
    results, expected = (with_gradients(f, tensors, dys) for f in (compiled, function))
    torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-4)
    assert results[0].stride() == expected[0].stride()
    return dict(fusing.calls)


def square():
    return torch.randn(WIDTH, WIDTH) / 4


@pytest.mark.sampled
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", ONE_KERNEL)
def test_a_dialect_is_found(name, dynamic):
    layer, matrix = dialect(name), square()
    calls = fused_calls(
        lambda x: layer(x) @ matrix, torch.randn(2, WIDTH, 3, WIDTH), dynamic=dynamic
    )
    assert calls == {DIALECTS[name][1]: 1}


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_a_dialect_keeps_its_roundings(name):
    layer, x = dialect(name).bfloat16(), torch.randn(2, WIDTH, WIDTH, WIDTH).bfloat16()
    with jumar.record() as launches:
        y = torch.compile(layer, backend=Fusing())(x)
    assert (len(launches), y.dtype) == (1, layer(x).dtype)
    assert torch.isclose(y, layer(x), rtol=1e-5, atol=1e-6).float().mean() > 0.995


@pytest.mark.parametrize("name", ["unbiased", "eps outside the root", "only the scale", "detached"])
def test_an_impostor_is_not(name):
    assert fused_calls(Custom(IMPOSTORS[name][0]), torch.randn(3, WIDTH)) == {}


def norm(x):
    return functional.layer_norm(x, (WIDTH,), eps=1e-12)


def pre_norm(x, r):
    return norm(total := x + r), total


def sum_used_early(x, r):
    total = x + r
    return total * 2, norm(total)


def sum_changed_first(x, r):
    total = x + r
    total.mul_(2)
    return norm(total)


def addend_changed_later(x, r):
    own = r * 2
    total = x + own
    own.add_(1)
    return norm(total), own


def norm_needed_beside_gelu(x, r):
    return functional.gelu(y := norm(x * r)), y


SITES = {
    "post-norm": (lambda x, r: norm(x + r), {"layer_norm+": 1}),
    "pre-norm": (pre_norm, {"add_layer_norm": 1}),
    "two in a row": (lambda x, r: norm(norm(x + r) + x), {"layer_norm+": 2}),
    "a sum used before the norm": (sum_used_early, {"add_layer_norm": 1}),
    "a broadcast add": (lambda x, r: norm(x + r[:1]), {"layer_norm": 1}),
    "a scaled add": (lambda x, r: norm(torch.add(x, r, alpha=2)), {"layer_norm": 1}),
    "a sum changed in place": (sum_changed_first, {}),
    "an addend changed in place": (addend_changed_later, {"layer_norm": 1}),
    "gelu": (lambda x, r: functional.gelu(norm(x * r), approximate="tanh"), {"layer_norm_gelu": 1}),
    "gelu, transposed": (lambda x, r: functional.gelu(norm((x * r).mT).mT), {"layer_norm_gelu": 1}),
    "a norm needed beside its gelu": (norm_needed_beside_gelu, {"layer_norm": 1}),
    "checkpointed": (
        lambda *xs: checkpoint(pre_norm, *xs, use_reentrant=False),
        {"add_layer_norm": 1},
    ),
    "one line": (lambda x, r: norm(x[0, :1] + r[0, :1]), {}),
    "pointwise work follows": (lambda x, r: norm(x) * (1 + r) + r, {}),
}


@pytest.mark.parametrize("name", SITES)
def test_what_is_fused(name):
    function, expected = SITES[name]
    assert fused_calls(function, *torch.randn(2, 3, WIDTH, WIDTH)) == expected


def test_a_frozen_sum_stays_frozen():
    layer, x = nn.LayerNorm(WIDTH), torch.randn(3, WIDTH)
    compiled = torch.compile(lambda x: (layer(total := x + x), total), backend=(fusing := Fusing()))
    assert [tensor.requires_grad for tensor in compiled(x)] == [True, False]
    assert fusing.calls == {"add_layer_norm": 1}


def test_forward_mode_keeps_its_tangents():
    def tangent(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(norm(forward_ad.make_dual(x, x * x))).tangent

    x = torch.randn(3, WIDTH)
    torch.testing.assert_close(torch.compile(tangent, backend=Fusing())(x), tangent(x))


def test_equal_blocks_share_one_compilation():
    def block():
        listed = Custom(lambda s, x: rms(x, dim=s.dims))
        listed.dims, listed.unused = [-1], object()
        return nn.Sequential(nn.Sequential(nn.LayerNorm(WIDTH), nn.GELU()), listed)

    first, x = block(), torch.randn(3, WIDTH)
    blocks = nn.ModuleList([first, block(), block()])
    for each in blocks:
        each[1].formula = first[1].formula
    assert len(jumar.swap(blocks).swapped) == 6
    compiled = torch.compile(lambda each: each(x), backend="aot_eager", fullgraph=True)
    for each in blocks:
        stance = torch.compiler.set_stance("default" if each is first else "fail_on_recompile")
        with stance, jumar.record() as launches:
            compiled(each)
        assert [launch.op for launch in launches] == ["layer_norm_gelu", "rms_norm"]


def model_calls(architecture, *auto_class):
    model, inputs = build(architecture, *auto_class)
    fusing = Fusing()
    with torch.no_grad():
        results = torch.compile(model, backend=fusing)(**inputs)
        torch.testing.assert_close(results[0], model(**inputs)[0], rtol=1e-4, atol=1e-5)
    return fusing.calls


def test_gpt2():
    assert model_calls("gpt2", AutoModelForCausalLM) == {
        "add_layer_norm": 3,
        "layer_norm+": 1,
        "layer_norm": 1,
    }


def test_bert():
    assert model_calls("bert", AutoModelForMaskedLM) == {"layer_norm+": 4, "layer_norm": 2}


@pytest.mark.parametrize("architecture", ["llama", "qwen3"])
def test_every_residual_add_of_a_decoder_is_fused(architecture):
    calls = model_calls(architecture, AutoModelForCausalLM)
    assert calls == {"add_rms_norm": 3, "rms_norm+": 1, "rms_norm": 1}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sites"),
    [
        ("openai-community/gpt2", 25),
        ("google-bert/bert-base-uncased", 25),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", 60),
    ],
)
def test_every_add_before_a_norm_in_a_real_model(name, sites):
    model, fusing, tokens = checkpoints.load(name), Fusing(), torch.randint(1000, (1, 12))
    with torch.no_grad():
        logits = torch.compile(model, backend=fusing)(tokens).logits
        torch.testing.assert_close(logits, model(tokens).logits, rtol=1e-4, atol=1e-3)
    assert sum(n for op, n in fusing.calls.items() if "add" in op or "+" in op) == sites


@pytest.mark.parametrize(("architecture", "sites"), [("sam", 3), ("wav2vec2", 3)])
def test_the_models_with_layer_norm_gelu(architecture, sites):
    assert model_calls(architecture)["layer_norm_gelu"] == sites


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.norm = LlamaRMSNorm(WIDTH)
        self.head = nn.Sequential(nn.LayerNorm(WIDTH, 1e-12, bias=False), nn.GELU())

    def forward(self, x):
        x = x + self.first(x)
        return self.head(x * self.second(self.norm(x)))


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("compiler", "swaps"), [("jumar", False), ("jumar", True), ("inductor", True)]
)
def test_training_through_inductor(backend, compiler, swaps):
    plain, forward = Block(), ["add_rms_norm", "layer_norm_gelu"]
    model = copy.deepcopy(plain)
    if swaps:
        jumar.swap(model)
    compiled = torch.compile(model, backend=compiler, fullgraph=True, dynamic=True)
    for batch in (2, 3):
        x = torch.randn(batch, 5, WIDTH)
        stance = torch.compiler.set_stance("default" if batch == 2 else "fail_on_recompile")
        with stance, jumar.record() as launches:
            compiled(x).pow(3).sum().backward()
        plain(x).pow(3).sum().backward()
        assert [each.op for each in launches] == forward + [
            f"{op}_backward" for op in forward[::-1]
        ]
        gradients = ([p.grad for p in each.parameters()] for each in (model, plain))
        torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-3)


def test_a_swap_does_not_hide_a_norm_that_inductor_fuses():
    layer, (x, scale) = nn.LayerNorm(WIDTH), torch.randn(2, 4, WIDTH)
    expected = layer(x) * (1 + scale)
    jumar.swap(layer)
    with jumar.record() as launches, torch.no_grad():
        torch.testing.assert_close(torch.compile(lambda: layer(x) * (1 + scale))(), expected)
    assert launches == []


def test_inductors_code_calls_the_kernels_directly():
    compiled, x = (
        torch.compile(pre_norm, backend="jumar"),
        torch.randn(4, WIDTH, requires_grad=True),
    )
    _, modules = run_and_get_code(lambda: compiled(x, x)[0].sum().backward())
    calls = re.findall(r"= torch\.ops\.jumar\.([\w.]+)\(", "".join(modules))
    # An older Inductor may lack the hook, and then goes through the dispatcher.
    is_direct = torch.__version__ >= "2.13" or _compat.inductor_can_call_attributes()
    suffix = ".directly" * is_direct
    assert calls == [f"_add_layer_norm_{way}.default{suffix}" for way in ("forward", "backward")]


def test_the_chosen_back_end_is_followed():
    compiled, x = torch.compile(pre_norm, backend="jumar"), torch.randn(4, WIDTH)
    for choice, expected in [("auto", ["cpu"]), ("sim", ["sim"]), ("reference", [])] * 2:
        with jumar.backend(choice), jumar.record() as launches:
            torch.testing.assert_close(compiled(x, x), pre_norm(x, x))
        assert [launch.backend for launch in launches] == expected


def test_the_back_end_needs_no_import():
    script = """
import torch
with torch.profiler.profile() as profile:
    torch.compile(lambda x: torch.layer_norm(x, [8]), backend="jumar")(torch.ones(2, 8))
print("jumar::_layer_norm_forward" in {event.name for event in profile.events()})
"""
    result = python("-c", script)
    assert result.stdout == "True\n", result.stderr

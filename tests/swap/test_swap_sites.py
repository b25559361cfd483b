"""Swapped gated products, rotary calls and gated norms give what the layer's own code gives."""

import copy
import functools
import pickle
import sys
from collections import Counter
from functools import partial

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint
from transformers.models.cohere import modeling_cohere as cohere
from transformers.models.deepseek_v3 import modeling_deepseek_v3 as deepseek
from transformers.models.glm4 import modeling_glm4 as glm4
from transformers.models.gpt_neox import modeling_gpt_neox as neox
from transformers.models.gpt_oss import modeling_gpt_oss as gpt_oss
from transformers.models.llama import modeling_llama as llama
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.olmo2 import modeling_olmo2 as olmo2
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

import jumar
from tiny_models import build

VOCABULARY = 40
SIZES = {
    **{"vocab_size": VOCABULARY, "hidden_size": 16, "intermediate_size": 24, "head_dim": 8},
    **{"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1},
    **{"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2, "initializer_range": 0.3},
}


def causal(architecture="llama", **settings):
    """The weights are large, so that every step of the model shows in its results."""
    config = transformers.AutoConfig.for_model(architecture, **SIZES | settings)
    ids = torch.randint(3, VOCABULARY, (2, 5))
    return transformers.AutoModelForCausalLM.from_config(config), ids


def swapped(model, **options):
    twin = copy.deepcopy(model)
    jumar.swap(twin, **options)
    return twin


def kernels(launches):
    return Counter(launch.op for launch in launches if launch.backend != "reference")


def assert_agree(found, expected):
    """Compares by the L2 norm, to a few roundings of the dtype."""
    assert [value is None for value in found] == [value is None for value in expected]
    for a, b in zip(found, expected, strict=True):
        if b is not None:
            assert (a.shape, a.dtype) == (b.shape, b.dtype)
            tolerance = 2e-5 if b.dtype == torch.float32 else 4 * torch.finfo(b.dtype).eps
            assert (a.double() - b.double()).norm() <= tolerance * b.double().norm()


def assert_as_accurate(found, expected, exact):
    """In 16 bits the two models round differently, so each is measured against float32."""
    assert [value.dtype for value in found] == [value.dtype for value in expected]
    ours, theirs = (
        sum((a.float() - b).norm() / b.norm() for a, b in zip(values, exact, strict=True))
        for values in (found, expected)
    )
    assert ours <= 2 * theirs


def results(model, *inputs, call=None):
    model.zero_grad()
    inputs = [x.detach().requires_grad_(x.requires_grad) for x in inputs]
    outputs = (model if call is None else call)(*inputs)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    sum((y.flatten() * torch.arange(y.numel()).cos()).sum() for y in outputs).backward()
    return [*outputs, *(leaf.grad for leaf in (*inputs, *model.parameters()))]


def trained(model, ids, **arguments):
    model.zero_grad()
    output = model(ids, **{"labels": ids, "use_cache": False} | arguments)
    output.loss.backward()
    return [output.loss, output.logits, *(parameter.grad for parameter in model.parameters())]


def compare(model, twin, *inputs, run=results):
    """Returns how often each of our kernels ran."""
    with jumar.record() as launches:
        found = run(twin, *inputs)
    assert_agree(found, run(model, *inputs))
    return kernels(launches)


def leaf(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


class Gated(nn.Module):
    def __init__(self, act=None):
        super().__init__()
        self.gate, self.up, self.act = nn.Linear(8, 8), nn.Linear(8, 8), act or nn.SiLU()

    def forward(self, x):
        return self.act(self.gate(x)) * self.up(x)


class PackedGateSecond(Gated):
    def forward(self, x):
        up, gate = self.up(x).chunk(2, -1)
        return up * functional.gelu(gate, approximate="tanh")


class ByVariable(Gated):
    def forward(self, x):
        hidden = functional.silu(self.gate(x))
        up = self.up(x)
        hidden = hidden * up
        return hidden


class ByMethod(Gated):
    def product(self, x):
        return self.act(self.gate(x)) * self.up(x)

    def forward(self, x):
        return self.product(x)


class UsedTwice(Gated):
    def forward(self, x):
        hidden = self.act(self.gate(x))
        product = hidden * self.up(x)
        return product + hidden


class Broadcast(Gated):
    def forward(self, x):
        return self.act(self.gate(x)) * self.up(x)[:1]


class ChangesItsGate(Gated):
    def forward(self, x):
        gate = self.gate(x)
        return self.act(gate) * gate.neg_()


class PermutedUp(Gated):
    def forward(self, x):
        up = self.up(x).T.contiguous().T
        return (up * self.act(self.gate(x))).T.view(-1)


class ClampedSiLU(nn.Module):
    def forward(self, x):
        return functional.silu(x.clamp(max=50))


GLUS = {
    "silu": (Gated, "swiglu"),
    "erf": (lambda: Gated(nn.GELU()), "geglu"),
    "spelt-out tanh": (lambda: Gated(transformers.activations.NewGELUActivation()), "geglu"),
    "packed": (PackedGateSecond, "geglu"),
    "variable": (ByVariable, "swiglu"),
    "method": (ByMethod, "swiglu"),
}
NOT_GLUS = {
    "relu": lambda: Gated(nn.ReLU()),
    "quick gelu": lambda: Gated(transformers.activations.QuickGELUActivation()),
    "clamped": lambda: Gated(ClampedSiLU()),
    "parameters": lambda: Gated(nn.PReLU()),
    "used twice": UsedTwice,
    "broadcast": Broadcast,
    "permuted": PermutedUp,
}


@pytest.mark.parametrize("form", GLUS)
def test_a_gated_product_is_one_kernel(backend, form):
    make, op = GLUS[form]
    model = make()
    assert compare(model, swapped(model), leaf(3, 8)) == {op: 1, f"{op}_backward": 1}


@pytest.mark.parametrize("form", NOT_GLUS)
def test_another_product_keeps_its_code(form):
    model = NOT_GLUS[form]()
    assert not compare(model, swapped(model), leaf(3, 8))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_a_gate_may_change_between_the_activation_and_the_product(mode):
    model, x = ChangesItsGate(), torch.randn(3, 8)
    twin = swapped(model)
    with mode():
        assert_agree([twin(x)], [model(x)])


@pytest.mark.parametrize(
    ("architecture", "settings", "op"),
    [
        ("phi3", {}, "swiglu"),
        ("gemma", {}, "geglu"),
        ("mixtral", {"num_local_experts": 2, "experts_implementation": "eager"}, "swiglu"),
        ("mixtral", {"num_local_experts": 2, "experts_implementation": "batched_mm"}, "swiglu"),
    ],
    ids=["packed", "two projections", "looped experts", "batched experts"],
)
def test_the_gated_products_of_transformers(backend, architecture, settings, op):
    model, ids = causal(architecture, **settings)
    ran = compare(model, swapped(model), ids, run=trained)
    assert ran[op] == ran[f"{op}_backward"] > 0


def turn(x, cos, sin):
    return x * cos + llama.rotate_half(x) * sin


def turn_both(q, k, cos, sin):
    return turn(q, cos[:, None], sin[:, None]), turn(k, cos[:, None], sin[:, None])


def widened(q, k, cos, sin):
    return turn_both(q.float(), k.float(), cos.float(), sin.float())


def backwards(q, k, cos, sin):
    return turn_both(q, k, cos, -sin)


def only_queries(q, k, cos, sin):
    return turn_both(q, k, cos, sin)[0], k * 1


def scaled(q, k, cos, sin):
    return turn_both(q * 1.001, k, cos, sin)


def narrowed_tables(q, k, cos, sin):
    return turn_both(q, k, cos.bfloat16(), sin.bfloat16())


def only_when_short(q, k, cos, sin):
    return turn_both(q, k, cos, sin if q.shape[2] < 30 else -sin)


def only_the_first_tokens(q, k, cos, sin):
    first = turn_both(q[:, :, :30], k[:, :, :30], cos[:, :30], sin[:, :30])
    return torch.cat((first[0], q[:, :, 30:]), 2), torch.cat((first[1], k[:, :, 30:]), 2)


def attention(rotate):
    class Attention(nn.Module):
        def forward(self, *arguments, **keywords):
            return rotate(*arguments, **keywords)

    return Attention()


def rotary_inputs(width=8, dtype=torch.float32, table_dtype=None):
    q, k = (leaf(2, 33, heads, 8, dtype=dtype).transpose(1, 2) for heads in (4, 2))
    return q, k, *torch.randn(2, 2, 33, width, dtype=table_dtype or dtype)


DIALECTS = {
    "halves": (llama.apply_rotary_pos_emb, 8),
    "neighbours": (cohere.apply_rotary_pos_emb, 8),
    "neighbours with a table of halves": (glm4.apply_rotary_pos_emb, 4),
    "a part of the head": (neox.apply_rotary_pos_emb, 4),
    "each angle once": (gpt_oss.apply_rotary_pos_emb, 4),
    "neighbours into halves": (deepseek.apply_rotary_pos_emb_interleave, 8),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_rotary_dialects(backend, dialect):
    function, width = DIALECTS[dialect]
    model, inputs = attention(function), rotary_inputs(width)
    twin = swapped(model)
    assert compare(model, twin, *inputs) == {"rotary": 2, "rotary_backward": 2}
    for ours, theirs in zip(twin(*inputs), model(*inputs), strict=True):
        assert ours.is_contiguous() == theirs.is_contiguous()


@pytest.mark.parametrize(
    ("function", "table_dtype"),
    [
        (turn_both, torch.bfloat16),
        (olmo2.apply_rotary_pos_emb, torch.float32),
        (widened, torch.bfloat16),
    ],
    ids=["narrow", "wide tables", "wide result"],
)
def test_rotary_keeps_the_dtypes_of_its_function(backend, function, table_dtype):
    model, inputs = attention(function), rotary_inputs(8, torch.bfloat16, table_dtype)
    assert compare(model, swapped(model), *inputs)["rotary"] == 2


@pytest.mark.parametrize(
    "function",
    [backwards, only_queries, scaled, narrowed_tables, only_when_short, only_the_first_tokens],
)
def test_what_is_nearly_rotary_keeps_its_code(function):
    model = attention(function)
    assert not compare(model, swapped(model), *rotary_inputs())


def test_tables_that_learn_get_their_gradients():
    model, inputs = attention(turn_both), rotary_inputs()
    compare(model, swapped(model), *(x.detach().requires_grad_() for x in inputs))


def test_a_patch_of_what_the_rotary_function_calls_is_followed(monkeypatch):
    model, inputs = attention(turn_both), rotary_inputs()
    twin = swapped(model)
    assert compare(model, twin, *inputs)["rotary"] == 2
    with monkeypatch.context() as patches:
        patches.setattr(sys.modules[__name__], "turn", lambda x, cos, sin: x * cos + x * sin)
        assert not compare(model, twin, *inputs)
    assert compare(model, twin, *inputs)["rotary"] == 2


GATED_NORMS = {
    "gate first": lambda: Mamba2RMSNormGated(16, 16),
    "gate last": lambda: Qwen3NextRMSNormGated(16),
}


def randomised(norm):
    nn.init.normal_(norm.weight)
    return norm


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("order", GATED_NORMS)
def test_a_gated_norm_is_one_kernel(backend, order, dtype):
    norm = randomised(GATED_NORMS[order]()).to(dtype)
    ran = compare(norm, swapped(norm), leaf(2, 3, 16, dtype=dtype), leaf(2, 3, 16, dtype=dtype))
    assert ran == {"gated_rms_norm": 1, "gated_rms_norm_backward": 1}


@pytest.mark.parametrize("order", GATED_NORMS)
def test_a_gated_norm_under_autocast_after_copying(order):
    norm = randomised(GATED_NORMS[order]())
    twin = pickle.loads(pickle.dumps(swapped(norm)))
    x, gate = leaf(3, 16, dtype=torch.bfloat16), leaf(3, 16, dtype=torch.bfloat16)
    with torch.autocast("cpu"), jumar.record() as launches:
        found, expected = twin(x, gate=gate), norm(x, gate=gate)
    assert found.dtype == expected.dtype
    assert_agree([found.bfloat16()], [expected.bfloat16()])
    assert kernels(launches) == {"gated_rms_norm": 1}


def test_a_gated_norm_runs_its_own_code_where_ours_would_differ():
    norm = randomised(Mamba2RMSNormGated(16, 16))
    twin = swapped(norm)
    assert not compare(norm, twin, leaf(3, 16))
    assert not compare(norm, twin, leaf(3, 16), leaf(1, 16))
    norm.group_size = twin.group_size = 4
    assert not compare(norm, twin, leaf(3, 16), leaf(3, 16))
    assert list(jumar.swap(norm).skipped) == [""]


def test_a_gated_norm_follows_its_activation_and_eps():
    for name, value in (("activation", "sigmoid"), ("variance_epsilon", 0.5)):
        norm = randomised(Qwen3NextRMSNormGated(16))
        twin = swapped(norm)
        setattr(norm, name, value)
        setattr(twin, name, value)
        compare(norm, twin, leaf(3, 16), leaf(3, 16))


@pytest.mark.parametrize("architecture", ["mamba2", "qwen3_next"])
def test_the_gated_norms_of_transformers(architecture):
    model, inputs = build(architecture, transformers.AutoModelForCausalLM)
    twin, ids = swapped(model), inputs["input_ids"][:1, :8]
    with jumar.record() as launches:
        found = trained(twin, ids)
    torch.testing.assert_close(found, trained(model, ids))
    count = sum("Gated" in type(m).__name__ and not list(m.children()) for m in model.modules())
    ran = kernels(launches)
    assert ran["gated_rms_norm"] == ran["gated_rms_norm_backward"] == count > 0


def double(layer, inputs, output):
    return 2 * output


def wrap_forward(layer):
    forward = layer.forward
    layer.forward = lambda x: forward(x) + 1


CHANGES = {
    "a hook on a projection": (lambda m: m.gate.register_forward_hook(double), 1),
    "a hook on the layer": (lambda m: m.register_forward_hook(double), 1),
    "a hook on the activation": (lambda m: m.act.register_forward_hook(double), 0),
    "a wrapped projection": (lambda m: wrap_forward(m.up), 1),
    "a wrapped activation": (lambda m: wrap_forward(m.act), 0),
    "another activation": (lambda m: setattr(m, "act", nn.Tanh()), 0),
    "an activation in place": (lambda m: setattr(m.act, "inplace", True), 0),
}


@pytest.mark.parametrize("swaps_first", [True, False])
@pytest.mark.parametrize("name", CHANGES)
def test_a_change_of_a_layer_takes_effect(name, swaps_first):
    (change, count), model = CHANGES[name], Gated()
    twin = swapped(model) if swaps_first else copy.deepcopy(model)
    change(model)
    change(twin)
    if not swaps_first:
        jumar.swap(twin)
    assert compare(model, twin, leaf(3, 8))["swiglu"] == count


@pytest.mark.parametrize("through_the_swapped_class", [False, True])
@pytest.mark.parametrize(("cls", "name"), [(Gated, "forward"), (ByMethod, "product")])
def test_a_patch_of_the_class_takes_effect_until_it_is_undone(
    monkeypatch, cls, name, through_the_swapped_class
):
    model, x = cls(), leaf(3, 8)
    twin, before, original = swapped(model), model(x), vars(cls)[name]
    monkeypatch.setattr(cls, name, original)
    target = type(twin) if through_the_swapped_class else cls
    found = getattr(target, name)
    setattr(target, name, lambda self, x: found(self, x) + 1)
    assert_agree([twin(x), model(x)], [before + 1] * 2)
    setattr(target, name, found)
    assert vars(cls)[name] is original
    assert compare(model, twin, x)["swiglu"] == 1


def test_a_method_may_become_static(monkeypatch):
    model = ByMethod()
    twin = swapped(model)
    monkeypatch.setattr(ByMethod, "product", staticmethod(torch.sin))
    assert not compare(model, twin, leaf(3, 8))


SITES = {"swiglu": 1, "rotary": 2, "cross_entropy": 1}


def sites_run(model, twin, ids, run=trained):
    ran = compare(model, twin, ids, run=run)
    return {op: ran[op] for op in SITES if ran[op]}


def test_other_models_are_untouched_and_restore_undoes_all():
    model, ids = causal()
    twin, classes = swapped(model, fuse_loss=True), [type(m) for m in model.modules()]
    assert sites_run(model, twin, ids) == SITES
    jumar.restore(twin)
    assert [type(m) for m in twin.modules()] == classes
    with jumar.record() as launches:
        torch.testing.assert_close(trained(twin, ids), trained(model, ids), rtol=0, atol=0)
    assert not launches


@pytest.mark.parametrize(
    ("exclude", "op"),
    [("*.mlp", "swiglu"), ("*.act_fn", "swiglu"), (llama.LlamaAttention, "rotary")],
)
def test_an_excluded_layer_keeps_its_code(exclude, op):
    model, ids = causal()
    expected = {name: count for name, count in SITES.items() if name != op}
    assert sites_run(model, swapped(model, exclude=[exclude]), ids) == expected


def test_the_report_says_what_was_found_and_what_was_left():
    model, ids = causal(num_hidden_layers=2)
    model.model.layers[1].mlp.act_fn = nn.ReLU()
    report = jumar.swap(model, example_inputs={"input_ids": ids, "labels": ids})
    assert report.glus == ("model.layers.0.mlp",)
    assert report.rotaries == ("model.layers.0.self_attn", "model.layers.1.self_attn")
    assert (report.losses, report.fused_losses) == (("",), ())
    assert list(report.left) == ["model.layers.1.mlp"]
    assert report.left["model.layers.1.mlp"].startswith("its act_fn ")
    assert "did not run" not in str(report)
    assert "1 GLU, 2 rotary, 1 loss, 1 left" in str(report)
    jumar.restore(model)
    assert "did not run  1  LlamaForCausalLM" in str(jumar.swap(model, example_inputs=ids))


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))], ids=["copy", "pickle"]
)
@pytest.mark.parametrize("fuse_loss", [False, True])
def test_a_copy_is_swapped_as_its_original_is(duplicate, fuse_loss):
    model, ids = causal()
    twin = duplicate(swapped(model, fuse_loss=fuse_loss))
    ran = compare(model, twin, ids, run=trained)
    assert {op: ran[op] for op in SITES} == SITES
    assert ran["linear_cross_entropy"] == fuse_loss
    assert vars(twin).keys() == vars(model).keys()


@pytest.mark.slow
def test_a_swapped_layer_compiles_into_one_graph():
    model, x = ByMethod(), leaf(3, 8)
    twin = swapped(model)
    compiled = torch.compile(twin, backend="aot_eager", fullgraph=True)
    assert_agree(results(twin, x, call=compiled), results(model, x))


@pytest.mark.slow
def test_a_swapped_model_compiles_into_one_graph():
    model, ids = causal()
    compiled = torch.compile(swapped(model, fuse_loss=True), backend="aot_eager", fullgraph=True)
    assert compare(model, compiled, ids, run=trained)["rms_norm"] == 3


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_checkpointed_layers_recompute_on_our_kernels(backend, use_reentrant):
    model, ids = causal()
    twin = swapped(model)
    twin.gradient_checkpointing_enable({"use_reentrant": use_reentrant})
    assert sites_run(model, twin, ids) == {"swiglu": 2, "rotary": 4, "cross_entropy": 1}


def test_a_checkpoint_outlasts_restore():
    model, x = Gated(), leaf(3, 8)
    twin = swapped(model)

    def call(x):
        y = checkpoint(twin, x, use_reentrant=False)
        jumar.restore(twin)
        return y

    assert_agree(results(twin, x, call=call), results(model, x))


def under_autocast(dtype, model, ids):
    model.zero_grad()
    with torch.autocast("cpu", dtype):
        output = model(ids, labels=ids)
    output.loss.backward()
    return [output.loss, output.logits, *(parameter.grad for parameter in model.parameters())]


def test_autocast_gives_the_same_dtypes_and_accuracy(backend):
    model, ids = causal()
    run = partial(under_autocast, torch.bfloat16)
    with jumar.record() as launches:
        found = run(swapped(model), ids)
    assert_as_accurate(found, run(model, ids), trained(model, ids))
    assert {op: kernels(launches)[op] for op in SITES} == SITES


@functools.wraps(torch.arange)
def wrapped_arange(*args):
    """torch_npu's transfer_to_npu wraps torch's functions so, and they have no signature."""
    return torch.arange(*args)


class CallsAWrappedBuiltin(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.silu(x) * (x + wrapped_arange(0, 4, 1))


def test_a_function_that_cannot_be_examined_is_left_alone():
    assert jumar.swap(CallsAWrappedBuiltin()).glus == ("",)

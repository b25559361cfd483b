"""Swapped sites follow changes to the model, and survive copies, compilation and checkpoints."""

import copy
import functools
import pickle
from functools import partial

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformers.models.llama import modeling_llama as llama

import jumar
from tests.swap.sites import (
    ByMethod,
    Gated,
    assert_agree,
    assert_as_accurate,
    causal,
    compare,
    double,
    kernels,
    leaf,
    results,
    swapped,
    trained,
    under_autocast,
    wrap_forward,
)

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
    twin = swapped(model, exclude=[exclude])
    for each in (twin, copy.deepcopy(twin), pickle.loads(pickle.dumps(twin))):
        assert sites_run(model, each, ids) == expected


def test_a_copy_does_not_fuse_a_head_that_was_excluded():
    model, ids = causal()
    twin = copy.deepcopy(swapped(model, exclude=["lm_head"], fuse_loss=True))
    assert compare(model, twin, ids, run=trained)["linear_cross_entropy"] == 0
    assert vars(twin).keys() == vars(model).keys()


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

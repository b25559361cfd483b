"""Tiny models of diffusers keep their results when they are swapped and when they are compiled."""

import copy

import pytest
import torch
from torch import nn

import diffusion_models
import jumar
import whole_models
from tests.swap.sites import kernels
from tests.torch.test_compile_patterns import pass_alone

pytest.importorskip("diffusers")

MODELS = {name: getattr(diffusion_models, name) for name in ("vae", "unet", "dit", "flux")}
# These count the GroupNorms, those of them that a SiLU follows, and the modulated norms.
SITES = {"vae": (24, 22, 0), "unet": (21, 17, 0), "dit": (0, 0, 5), "flux": (0, 0, 6)}


def built(name):
    model, inputs = MODELS[name]()
    for layer in model.modules():
        if isinstance(layer, nn.GroupNorm):
            nn.init.normal_(layer.weight, 1, 0.3), nn.init.normal_(layer.bias, 0, 0.3)
    return model, inputs


def trained(model, inputs, call=None):
    y = (model if call is None else call)(**inputs)[0]
    loss = (y.flatten() * torch.arange(y.numel(), device=y.device).cos()).sum()
    gradients = torch.autograd.grad(loss, list(model.parameters()), materialize_grads=True)
    return [y.detach().cpu(), *(gradient.cpu() for gradient in gradients)]


def assert_kept(found, expected):
    """A bias before a norm has no gradient but rounding, so the largest gradient sets a floor."""
    floor = 1e-6 * max(gradient.norm() for gradient in expected[1:])
    assert found[0].stride() == expected[0].stride()
    assert (found[0] - expected[0]).norm() <= 1e-5 * expected[0].norm()
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm() + floor


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize("name", MODELS)
def test_a_swap_puts_every_group_norm_on_a_kernel(name, layout):
    model, inputs = built(name)
    twin = copy.deepcopy(model.to(memory_format=layout))
    assert jumar.swap(twin).swapped
    with jumar.record() as launches:
        found = trained(twin, inputs)
    assert_kept(found, trained(model, inputs))
    ran, count = kernels(launches), sum(isinstance(m, nn.GroupNorm) for m in model.modules())
    assert ran["group_norm"] == ran["group_norm_backward"] == count == SITES[name][0]
    assert {launch.backend for launch in launches} == {"cpu"}


def check_compiled(name, backend, device="cpu"):
    """Runs our pass on Dynamo's graph, and then the graph as it is, as happens on an NPU."""
    model, inputs = built(name)
    expected, activations = trained(model, inputs), []

    def compiler(module, examples):
        nodes = pass_alone(module, examples).graph.nodes
        activations.extend(n.kwargs["activation"] for n in nodes if "group_norm." in str(n.target))
        return module

    torch.compiler.reset()
    model, inputs = model.to(device), {key: value.to(device) for key, value in inputs.items()}
    with jumar.backend(backend), jumar.record() as launches:
        found = trained(model, inputs, torch.compile(model, backend=compiler))
    assert_kept(found, expected)
    ran = kernels(launches)
    assert (ran["group_norm"], activations.count("silu"), ran["adaptive_layer_norm"]) == SITES[name]
    assert {launch.backend for launch in launches} == {backend}


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_compiled_for_ascend_every_site_is_fused(name):
    check_compiled(name, "sim")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "calls"), [("vae", 14), ("dit", 5)])
def test_the_whole_model_benchmark(name, calls, monkeypatch, capsys):
    def make():
        model, inputs = MODELS[name]()
        return (
            (model.decoder, {"sample": torch.randn(1, 4, 4, 4)})
            if name == "vae"
            else (model, inputs)
        )

    key = next(key for key in whole_models.DIFFUSION_MODELS if name in key.lower())
    monkeypatch.setitem(whole_models.DIFFUSION_MODELS, key, ("image", make))
    for constant, value in {"SECONDS": 0, "LEAST_ROUNDS": 2}.items():
        monkeypatch.setattr(whole_models, constant, value)
    whole_models.main(["--model", key, "--mode", "eager", "--dtype", "float32"])
    (row,) = capsys.readouterr().out.splitlines()[2:]
    assert int(row.split(" | ")[4]) == calls

"""Which torch layers `swap` takes for norms, and that a swapped one computes what it did."""

import copy
import itertools
import random
import re
import warnings
from collections import deque
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm

import jumar
from tests.support.calls import TORCH_DTYPES

WIDTH = 16


class Custom(nn.Module):
    """Neither its name nor its attributes' names say anything."""

    def __init__(self, formula, *names, shape=(WIDTH,)):
        super().__init__()
        self.formula = formula
        for name in names:
            self.register_parameter(name, nn.Parameter(torch.randn(shape)))

    def forward(self, x):
        return self.formula(self, x)


class CustomNorm(Custom):
    pass


def rms(x, eps=1e-6, dim=-1):
    wide = x.float()
    return wide * torch.rsqrt(wide.square().mean(dim, keepdim=True) + eps)


def centred(x, eps=1e-6, dim=-1):
    return rms(x.float() - x.float().mean(dim, keepdim=True), eps, dim)


def planes(parameter):
    return parameter[:, None, None]


# The parameters' names, the operator, and the formula.
DIALECTS = {
    "rounds twice": ("w", "rms_norm", lambda s, x: s.w * rms(x).to(x.dtype)),
    "rounds once": ("w", "rms_norm", lambda s, x: (s.w * rms(x)).to(x.dtype)),
    "offset": ("w", "rms_norm", lambda s, x: (rms(x) * (1 + s.w.float())).type_as(x)),
    "float32 result": ("w", "rms_norm", lambda s, x: rms(x) * s.w),
    "large eps": ("w", "rms_norm", lambda s, x: (s.w * rms(x, 0.25)).to(x.dtype)),
    "no eps": ("", "rms_norm", lambda s, x: rms(x, 0).to(x.dtype)),
    "rms with a bias": ("wb", "rms_norm", lambda s, x: (rms(x) * s.w + s.b).to(x.dtype)),
    "no parameters": ("", "layer_norm", lambda s, x: centred(x, 1e-5).to(x.dtype)),
    "bias first": ("bw", "layer_norm", lambda s, x: (centred(x, 1e-12) * s.w + s.b).to(x.dtype)),
    "only a bias": ("b", "layer_norm", lambda s, x: (centred(x) + s.b).to(x.dtype)),
    "channels first": (
        "wb",
        "layer_norm",
        lambda s, x: (centred(x, dim=1) * planes(s.w) + planes(s.b)).to(x.dtype),
    ),
    "permuted": (
        "wb",
        "layer_norm",
        lambda s, x: functional.layer_norm(
            x.permute(0, 2, 3, 1), (WIDTH,), s.w.to(x.dtype), s.b.to(x.dtype)
        ).permute(0, 3, 1, 2),
    ),
}


def dialect(name):
    parameters, _, formula = DIALECTS[name]
    return Custom(formula, *parameters)


def swapped_copy(layer):
    twin = copy.deepcopy(layer)
    assert jumar.swap(twin).swapped == ("",)
    return twin


def gradients(layer, x, dy):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(layer(x), [x, *layer.parameters()], dy)


@pytest.mark.parametrize("name", DIALECTS)
def test_a_dialect_keeps_its_values_and_gradients(backend, name):
    layer, (x, dy) = dialect(name), torch.randn(2, 2, WIDTH, WIDTH, WIDTH)
    twin = swapped_copy(layer)
    for scale in (1e-6, 1e-3, 1.0):
        with jumar.record() as launches:
            torch.testing.assert_close(twin(x * scale), layer(x * scale), rtol=1e-5, atol=1e-5)
        assert [launch.op for launch in launches] == [DIALECTS[name][1]]
    torch.testing.assert_close(
        gradients(twin, x, dy), gradients(layer, x, dy), rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("name", DIALECTS)
def test_a_dialect_keeps_its_roundings_in_every_pair_of_dtypes(backend, name):
    layer, x = dialect(name), torch.randn(2, WIDTH, WIDTH, WIDTH)
    twin = swapped_copy(layer)
    for x_dtype, dtype in itertools.product(TORCH_DTYPES[1:], TORCH_DTYPES):
        if name == "permuted" and dtype != x_dtype:  # it rounds its parameters
            continue
        ours, theirs = (copy.deepcopy(each).to(dtype)(x.to(x_dtype)) for each in (twin, layer))
        assert ours.dtype == theirs.dtype
        assert torch.isclose(ours, theirs, rtol=1e-5, atol=1e-6).float().mean() > 0.995


@pytest.mark.parametrize("name", [*DIALECTS, "LayerNorm", "RMSNorm"])
@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2), (1, 0, 2, 3)], ids=str)
def test_the_result_keeps_its_strides(name, order):
    layer = dialect(name) if name in DIALECTS else getattr(nn, name)(WIDTH)
    x = torch.randn([WIDTH] * 4).permute(order)
    assert swapped_copy(layer)(x).stride() == layer(x).stride()


@pytest.mark.parametrize("name", [*DIALECTS, "LayerNorm", "RMSNorm"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_autocast_keeps_the_dtype(name, dtype):
    layer = dialect(name) if name in DIALECTS else getattr(nn, name)(WIDTH)
    x, twin = torch.randn(2, WIDTH, 3, WIDTH).to(dtype), swapped_copy(layer)
    with torch.autocast("cpu"), jumar.record() as launches:
        torch.testing.assert_close(twin(x), layer(x), rtol=0.02, atol=0.02)
    assert [launch.backend for launch in launches] == ["cpu"]


def test_statistics_for_each_head(backend):
    layer = Custom(lambda s, x: centred(x) * s.w + s.b, "w", "b", shape=(3, WIDTH))
    twin, (x, dy) = swapped_copy(layer), torch.randn(2, 5, 3, WIDTH)
    torch.testing.assert_close(
        [twin(x), *gradients(twin, x, dy)], [layer(x), *gradients(layer, x, dy)]
    )


def test_gemmas_weight_of_zeros(backend):
    y = swapped_copy(GemmaRMSNorm(2))(torch.tensor([3.0, 4.0]))
    assert y.tolist() == pytest.approx([0.8485, 1.1314], abs=1e-4)


def count_calls(layer, x):
    layer.calls = getattr(layer, "calls", 0) + 1
    return rms(x)


def unbiased(_, x):
    return (x - x.mean(-1, keepdim=True)) / (x.var(-1, keepdim=True) + 1e-6).sqrt()


def eps_outside(_, x):
    return x / (x.square().mean(-1, keepdim=True).sqrt() + 1e-6)


IMPOSTORS = {
    "unbiased": (unbiased, "differs from layer_norm|computes no"),
    "eps outside the root": (eps_outside, "differs from rms_norm"),
    "only the scale": (lambda s, x: x.square().mean(-1, keepdim=True).rsqrt(), "computes no"),
    "slightly scaled": (lambda s, x: rms(x) * 1.0001, "differs from rms_norm"),
    "with an activation": (lambda s, x: functional.gelu(centred(x)), "computes no"),
    "clipped far out": (lambda s, x: rms(x).clamp(-50, 50), "calls clamp"),
    "dropout": (lambda s, x: functional.dropout(rms(x), 1e-9, s.training), "calls dropout"),
    "scaled in training": (lambda s, x: rms(x) * (1 + s.training), "in training"),
    "detached": (lambda s, x: x / x.detach().square().mean(-1, True).sqrt(), "calls detach"),
    "branches on a value": (lambda s, x: x if x.sum() > 1e30 else rms(x), "calls gt"),
    "branches on a size": (lambda s, x: x if x.shape[0] > 999 else rms(x), "branches on"),
    "in place": (lambda s, x: x.mul_(x.square().mean(-1, True).rsqrt()), "in place"),
    "counts its calls": (count_calls, "keeps state"),
    "returns a pair": (lambda s, x: (rms(x), x), "returns a tuple"),
    "Python's generator": (lambda s, x: rms(x) + 0 * random.random(), "calls random"),
    "NumPy's generator": (lambda s, x: rms(x) + 0 * np.random.rand(), "calls rand"),
    "torch's generator": (lambda s, x: rms(x) + 0 * torch.randn(1), "calls randn"),
    "over two axes": (lambda s, x: rms(x, dim=(-2, -1)), "differs from rms_norm|computes no"),
    "an instance norm": (lambda s, x: centred(x, dim=(2, 3)), "computes no"),
    "only with gradients": (lambda s, x: rms(x) * (1 + torch.is_grad_enabled()), "other gradients"),
    "raises": (lambda s, x: s.missing, "could not be probed: AttributeError"),
}


def random_states():
    return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()


@pytest.mark.parametrize("name", IMPOSTORS)
def test_an_impostor_is_left_alone_with_the_reason(name):
    formula, reason = IMPOSTORS[name]
    layer, states = CustomNorm(formula), random_states()
    attributes = dict(vars(layer))
    report = jumar.swap(layer)
    assert report.swapped == ()
    assert any(words in report.skipped[""] for words in reason.split("|"))
    assert (type(layer), vars(layer), random_states()) == (CustomNorm, attributes, states)


def test_a_second_input_is_a_reason():
    class GatedNorm(nn.LayerNorm):
        def forward(self, x, gate=None):
            return super().forward(x if gate is None else x * gate)

    assert jumar.swap(GatedNorm(4)).skipped == {"": "takes more than one input"}


@pytest.mark.parametrize("state", [[], deque(), {"x": []}, SimpleNamespace(x=[])], ids=repr)
def test_state_is_neither_trusted_nor_touched(state):
    def formula(layer, x):
        held = getattr(layer.state, "x", layer.state)
        (held["x"] if isinstance(held, dict) else held).append(1)
        return rms(x)

    layer, before = CustomNorm(formula), repr(state)
    layer.state = state
    assert re.search("keeps state|could change unnoticed", jumar.swap(layer).skipped[""])
    assert repr(state) == before


def test_layers_that_cannot_be_probed_do_not_stop_the_swap():
    class Static(nn.Module):
        forward = staticmethod(torch.relu)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Newer releases of torch deprecate TorchScript.
        scripted = torch.jit.script(nn.GELU())
    for layer in (nn.LazyLinear(4), scripted, Static()):
        report = jumar.swap(nn.Sequential(nn.LayerNorm(8), layer))
        assert (report.swapped, report.fused) == (("0",), ())
    with pytest.raises(ValueError, match="lazy layer"):
        jumar.swap(nn.LazyBatchNorm1d(), example_inputs=torch.ones(2, 8))


def gradients_through_a_sum(layer, x, in_place):
    """Returns None if autograd refuses, because the sum overwrote an input that the layer saved."""
    hidden = x * 2
    y = layer(hidden)
    total = hidden.add_(y) if in_place else hidden + y
    leaves = [leaf for leaf in (x, *layer.parameters()) if leaf.requires_grad]
    try:
        return torch.autograd.grad(total.float().square().sum(), leaves)
    except RuntimeError as error:
        if "modified by an inplace operation" not in str(error):
            raise
        return None


def assert_trains_in_place(swapped, plain, x):
    found = gradients_through_a_sum(swapped, x, in_place=True)
    assert found is not None
    tolerance = 1e-4 if x.dtype == torch.float32 else 3e-2
    for result, value in zip(found, gradients_through_a_sum(plain, x, False), strict=True):
        assert (result - value).norm() < tolerance * value.norm()


@pytest.mark.parametrize("name", [*DIALECTS, "LayerNorm", "RMSNorm"])
@pytest.mark.parametrize("dtype", TORCH_DTYPES[::2], ids=str)
def test_the_input_may_be_changed_later_wherever_it_could_be(name, dtype):
    layer = (dialect(name) if name in DIALECTS else getattr(nn, name)(WIDTH)).to(dtype)
    twin, x = swapped_copy(layer), torch.randn(2, WIDTH, 3, WIDTH).to(dtype)
    with jumar.record() as launches:
        if list(layer.parameters()):
            assert_trains_in_place(twin, layer, x)
        could_be = gradients_through_a_sum(layer, x.requires_grad_(), in_place=True) is not None
        if could_be:
            assert_trains_in_place(twin, layer, x)
        else:
            assert gradients_through_a_sum(twin, x, in_place=True) is None
    assert {launch.backend for launch in launches} == {"cpu"}
    if name in DIALECTS:
        # A layer does not save its input if it first converts or centres it.
        first_copies = dtype != torch.float32 or DIALECTS[name][1] == "layer_norm"
        assert could_be == (first_copies and name != "permuted")


def test_a_list_an_added_attribute_and_pruning_are_followed():
    def formula(layer, x):
        return rms(x, dim=layer.dims) * layer.w * getattr(layer, "gain", 1)

    plain = Custom(formula, "w", shape=(1, WIDTH, 1))
    plain.dims = [1]
    for change, width in [
        (lambda layer: layer.dims.append(2), WIDTH),
        (lambda layer: setattr(layer, "gain", 2), WIDTH),
        (lambda layer: setattr(layer, "w", nn.Parameter(layer.w[:, :3])), 3),
    ]:
        x, layers = torch.randn(2, width, 5), (swapped_copy(plain), copy.deepcopy(plain))
        for layer in layers:
            change(layer)
        torch.testing.assert_close(*(layer(x) for layer in layers))


def test_only_what_looks_like_a_norm_is_reported():
    model = nn.Sequential(Custom(eps_outside), Custom(lambda s, x: x * 2), nn.BatchNorm1d(4))
    assert list(jumar.swap(model).skipped) == ["0", "2"]


def test_probing_leaves_no_trace():
    layer, calls = dialect("bias first"), []
    layer.register_forward_hook(lambda *_: calls.append(1))
    values, states = copy.deepcopy(layer.state_dict()), random_states()
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        assert jumar.swap(layer).swapped == ("",)
    torch.testing.assert_close(layer.state_dict(), values, rtol=0, atol=0)
    assert (calls, random_states(), layer.w.grad, layer.w._version) == ([], states, None, 0)


def test_a_model_on_the_meta_device():
    layer, x = dialect("offset"), torch.randn(3, WIDTH)
    twin = swapped_copy(copy.deepcopy(layer).to("meta"))
    assert twin(x.to("meta")).shape == x.shape
    twin.load_state_dict(layer.state_dict(), assign=True)
    with jumar.record() as launches:
        torch.testing.assert_close(twin(x), layer(x))
    assert [launch.backend for launch in launches] == ["cpu"]


def test_a_call_that_was_not_probed_takes_the_layers_own_code():
    layer = Custom(lambda s, x: rms(x) * s.w if x.ndim == 3 else x, "w")
    twin = swapped_copy(layer)
    for x, expected in [
        (torch.randn(2, 3, WIDTH), "cpu"),
        (torch.randn(3, WIDTH), "reference"),
        (torch.randn(2, 3, WIDTH).double(), "reference"),
        (torch.randn(2, 3, 1), "reference"),
    ]:
        with jumar.record() as launches:
            torch.testing.assert_close(twin(x), layer(x))
        assert [launch.backend for launch in launches] == [expected]


def test_later_changes_to_a_layer_are_followed():
    plain = nn.Sequential(nn.LayerNorm(WIDTH), dialect("rounds once"))
    model, x = copy.deepcopy(plain), torch.randn(3, WIDTH)
    jumar.swap(model)
    for each in (plain, model):
        each[0].eps, each[1].formula = 0.5, DIALECTS["offset"][2]
    with jumar.record() as launches:
        torch.testing.assert_close(model(x), plain(x))
    assert len(launches) == 2
    model[1].formula = plain[1].formula = lambda s, x: x + 1
    torch.testing.assert_close(model(x), plain(x))
    with jumar.record() as launches:
        model(x)
    assert [launch.backend for launch in launches] == ["cpu", "reference"]


@pytest.mark.parametrize("name", ["weight", "bias"])
def test_a_parameter_that_is_added_or_removed_later(name):
    x = torch.randn(3, WIDTH)
    for has_it in (True, False):
        plain = nn.LayerNorm(WIDTH, elementwise_affine=has_it)
        layer, value = swapped_copy(plain), None if has_it else nn.Parameter(torch.randn(WIDTH))
        for each in (plain, layer):
            setattr(each, name, value)
        torch.testing.assert_close(layer(x), plain(x))

"""A swapped torch model computes what the unswapped one would, whatever is done to its code."""

import contextlib
import copy
import logging
import os
import sys
import time
import types
from unittest import mock

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import jumar
from tests.swap.test_swap_recognition import Custom, CustomNorm, rms, swapped_copy

EPS = 1e-6
CONFIG = {"eps": 1e-6}
LOG = logging.getLogger(__name__)
switches = types.ModuleType("switches")
switches.gain = 1


def backends(model, x):
    with jumar.record() as launches:
        model(x)
    return [launch.backend for launch in launches]


def helper(x):
    return x.pow(2).mean(-1, keepdim=True)


def new_class():
    shift = 0.0

    class Base(nn.Module):
        def finish(self, y):
            return y

    class Norm(Base):
        gain = 1

        def scale(self, x):
            return torch.rsqrt(helper(x) + EPS + shift)

        def finish(self, y):
            return super().finish(y) * type(self).gain * switches.gain

        def forward(self, x):
            return self.finish(x * self.scale(x))

    return Norm


@contextlib.contextmanager
def assigned(target, name, value):
    """`patch` would delete the attribute afterwards."""
    before = getattr(target, name)
    setattr(target, name, value)
    yield
    setattr(target, name, before)


here = sys.modules[__name__]
patch = mock.patch.object
CHANGES = {
    "a global": lambda layer, cls: patch(here, "EPS", 1.0),
    "a helper function": lambda layer, cls: patch(here, "helper", lambda x: x.abs().mean(-1, True)),
    "a function's code": lambda layer, cls: assigned(
        helper, "__code__", (lambda x: x * x).__code__
    ),
    "a closure": lambda layer, cls: assigned(cls.scale.__closure__[0], "cell_contents", 2.0),
    "another module's switch": lambda layer, cls: patch(switches, "gain", 3),
    "a class attribute": lambda layer, cls: patch(cls, "gain", 2),
    "a method, on the instance": lambda layer, cls: patch(layer, "scale", lambda x: 0.5),
    "a method, on the class": lambda layer, cls: patch(cls, "scale", lambda self, x: 0.5),
    "a method, on its present class": lambda layer, cls: patch(
        type(layer), "finish", lambda s, y: -y
    ),
    "a base class's method": lambda layer, cls: patch(cls.__base__, "finish", lambda s, y: y + 1),
    "forward": lambda layer, cls: patch(cls, "forward", lambda self, x: x * 0.5),
    "one of torch's functions": lambda layer, cls: patch(torch, "rsqrt", torch.reciprocal),
    "a method of Tensor": lambda layer, cls: patch(torch.Tensor, "pow", lambda x, n: x.abs()),
}


@pytest.mark.parametrize("name", CHANGES)
def test_code_that_is_changed_after_the_swap(name):
    cls, x = new_class(), torch.randn(3, 8)
    plain, swapped = cls(), cls()
    assert jumar.swap(swapped).swapped
    before = plain(x)
    with CHANGES[name](plain, cls):
        expected = plain(x)
    with CHANGES[name](swapped, cls):
        torch.testing.assert_close(swapped(x), expected)
    assert not torch.allclose(expected, before)
    torch.testing.assert_close(swapped(x), before)
    assert backends(swapped, x) == ["cpu"]


@pytest.mark.parametrize("name", ["a global", "a class attribute", "a base class's method"])
def test_a_compiled_model_follows_such_a_change_as_far_as_dynamo_does(name):
    torch.compiler.reset()
    cls, x = new_class(), torch.randn(3, 8)
    plain, swapped = nn.Sequential(cls()), nn.Sequential(cls())
    jumar.swap(swapped)
    theirs, ours = (torch.compile(m, backend="aot_eager", fullgraph=True) for m in (plain, swapped))
    before = theirs(x)
    assert backends(ours, x) == ["cpu"]
    with CHANGES[name](None, cls):
        torch.testing.assert_close(ours(x), theirs(x))
        assert name != "a global" or not torch.allclose(ours(x), before)


def test_the_own_code_that_dynamo_is_shown_does_not_run():
    torch.compiler.reset()
    compiled, x = torch.compile(swapped_copy(new_class()()), backend="aot_eager"), torch.randn(3, 8)
    compiled(x)
    with torch.profiler.profile() as profile:
        compiled(x)
    names = {event.name for event in profile.events()}
    assert ("jumar::_rms_norm_forward" in names, "aten::rsqrt" in names) == (True, False)


def test_a_probe_is_not_reused_once_its_assumptions_fail():
    cls, x = new_class(), torch.ones(2, 8)
    jumar.swap(layer := cls())
    with patch(here, "EPS", 1.0):
        jumar.restore(layer)
        for each in (layer, cls()):
            assert jumar.swap(each).swapped
            assert each(x)[0, 0].item() == pytest.approx(0.5**0.5)


class Plain(nn.Module):
    def __init__(self, eps=1.0):
        super().__init__()
        self.eps, self.weight = eps, nn.Parameter(torch.rand(8) + 1)
        self.root = self.own_root

    def own_root(self, x):
        return torch.rsqrt(helper(x) + self.eps)

    def forward(self, x):
        return x * self.root(x) * self.weight


def swapped_plain():
    layer = Plain()
    assert jumar.swap(layer).swapped
    return layer, torch.randn(3, 8)


def test_an_eps_that_becomes_an_equal_tensor_gets_its_gradient():
    layer, x = swapped_plain()
    layer.eps = torch.tensor(1.0, requires_grad=True)
    layer(x).sum().backward()
    assert layer.eps.grad is not None


def test_a_method_that_is_taken_from_another_layer_reads_that_layer():
    (layer, x), other = swapped_plain(), Plain(eps=9.0)
    layer.root = other.own_root
    torch.testing.assert_close(layer(x), x * other.own_root(x) * layer.weight)


class Shifted(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.rand(8) + 1), nn.Parameter(torch.rand(8))

    def forward(self, x):
        return functional.layer_norm(x, [8]) * self.weight + self.bias


# The operator would run with either of two parameters, so there only the guard can notice.
@pytest.mark.parametrize(
    ("cls", "name"), [(Plain, "weight"), (Shifted, "weight"), (Shifted, "bias")]
)
def test_a_parameter_that_is_removed_fails_as_it_does_without_the_swap(cls, name):
    layer, x = cls(), torch.randn(3, 8)
    assert jumar.swap(layer).swapped
    assert backends(layer, x) == ["cpu"]
    setattr(layer, name, None)
    with pytest.raises(TypeError, match="NoneType"):
        layer(x)


STOCK = nn.LayerNorm.forward, functional.layer_norm
LIBRARY_PATCHES = {
    "forward": (nn.LayerNorm, "forward", lambda self, x: STOCK[0](self, x) + 1),
    "functional": (functional, "layer_norm", lambda x, *args: torch.layer_norm(x, *args) * 2),
    "weight": (nn.LayerNorm, "weight", property(lambda self: torch.full((2,), 3.0))),
}


@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize("name", LIBRARY_PATCHES)
def test_torchs_own_layer_is_not_trusted_when_patched(name, is_before):
    plain, x = nn.Sequential(nn.LayerNorm(2), nn.GELU()), torch.tensor([[-3.0, 3.0]])
    model, unpatched = copy.deepcopy(plain), plain(x)
    if not is_before:
        jumar.swap(model)
    with patch(*LIBRARY_PATCHES[name], create=True):
        jumar.swap(model)
        torch.testing.assert_close(model(x), plain(x))
        assert not torch.allclose(plain(x), unpatched)


def test_a_library_may_rebind_the_name_layernorm():
    with patch(nn, "LayerNorm", new_class()):
        assert backends(swapped_copy(nn.LayerNorm()), torch.randn(3, 8)) == ["cpu"]


class Doubled(nn.LayerNorm):
    def __call__(self, x):
        return 2 * super().__call__(x)


@pytest.mark.parametrize(
    "change",
    [
        lambda model: patch(type(model[0]), "__call__", lambda s, x: 2 * x),
        lambda model: patch(nn.GELU, "__call__", lambda s, x: 2 * x),
        lambda model: patch(nn.GELU, "forward", lambda s, x: 2 * x),
        lambda model: patch(functional, "gelu", lambda x, approximate: 2 * x),
        lambda model: patch(model[1], "approximate", "tanh"),
        lambda model: patch(type(model[0]), "forward", lambda s, x: 2 * x),
        lambda model: patch(nn.Sequential, "forward", lambda s, x: s[0](x)),
    ],
)
def test_a_fusion_gives_way_to_other_code(change):
    plain, x = nn.Sequential(nn.LayerNorm(8), nn.GELU()), torch.randn(64, 8)
    model = copy.deepcopy(plain)
    assert jumar.swap(model).fused
    with change(plain):
        expected = plain(x)
    with change(model):
        torch.testing.assert_close(model(x), expected)
    assert not torch.allclose(expected, plain(x), atol=1e-5)


def test_a_fusion_does_not_skip_an_overridden_call():
    model, x = nn.Sequential(Doubled(2), nn.GELU()), torch.tensor([[-3.0, 3.0]])
    expected = model(x)
    assert jumar.swap(model).fused == ()
    torch.testing.assert_close(model(x), expected)


def swallows_the_refusal(layer, x):
    try:
        return rms(x, layer.config["eps"])
    except Exception:
        return rms(x)


@pytest.mark.parametrize(
    "formula",
    [
        lambda s, x: rms(x, CONFIG["eps"]),
        lambda s, x: rms(x, float(os.environ.get("EPS", "1e-6"))),
        lambda s, x: rms(x, float(os.getenv("EPS", "1e-6"))),
        lambda s, x: rms(x) * (time.time() > 0),
        lambda s, x: rms(x) * (1 + len(s._forward_hooks)),
        lambda s, x: rms(x, vars(s).get("eps", 1e-6)),
        lambda s, x: rms(x).to(torch.get_default_dtype()),
        swallows_the_refusal,
    ],
)
def test_code_that_reads_what_no_guard_can_check_is_left_alone(formula):
    layer = CustomNorm(formula)
    layer.config = {"eps": 1e-6}
    assert "could change unnoticed" in jumar.swap(layer).skipped[""]


def test_logging_is_no_reason_to_leave_a_layer():
    assert jumar.swap(Custom(lambda s, x: LOG.debug("x") if x.ndim > 9 else rms(x))).swapped


def test_a_layer_that_asks_about_autocast_runs_its_own_code_there():
    layer = Custom(lambda s, x: rms(x, 1.0 if torch.is_autocast_enabled("cpu") else 1e-6))
    twin, x = swapped_copy(layer), torch.randn(3, 8)
    with torch.autocast("cpu"):
        torch.testing.assert_close(twin(x), layer(x))


class DoubleFunctions(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **kwargs or {})
        return result * 2 if func is functional.layer_norm else result


class Harmless(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return func(*args, **kwargs or {})


class DoubleOperators(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        results = func(*args, **kwargs or {})
        return (results[0] * 2, *results[1:]) if "native_layer_norm" in str(func) else results


@pytest.mark.parametrize("mode", [DoubleFunctions, DoubleOperators])
def test_a_users_mode_sees_the_layers_own_operators(mode):
    layer, x = swapped_copy(nn.LayerNorm(8)), torch.randn(3, 8)
    with mode():
        y = layer(x)
    torch.testing.assert_close(y, 2 * functional.layer_norm(x, [8]))
    with torch.device("cpu"), FlopCounterMode(display=False):
        assert backends(layer, x) == ["cpu"]

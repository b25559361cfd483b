"""What other code does with the class of a swapped torch layer, and what probing must not do."""

import copy
import functools
import gc
import pickle
import types
import weakref
from unittest import mock

import pytest
import torch
from torch import nn

import jumar
from jumar._swap import probing
from tests.support.environments import python
from tests.swap.test_swap_changes import backends, new_class
from tests.swap.test_swap_recognition import Custom, CustomNorm, rms, swapped_copy


def plus_one(forward):
    return lambda self, x: forward(self, x) + 1


def test_a_patch_through_type_reaches_every_layer_of_the_class():
    class Norm(nn.LayerNorm):
        pass

    narrow, wide, plain, x = swapped_copy(Norm(4)), swapped_copy(Norm(8)), Norm(8), torch.randn(8)
    before = plain(x)
    with mock.patch.object(type(narrow), "forward", plus_one(type(narrow).forward)):
        torch.testing.assert_close([wide(x), plain(x), copy.deepcopy(wide)(x)], [before + 1] * 3)
    torch.testing.assert_close([wide(x), plain(x)], [before] * 2)
    assert backends(narrow, x[:4]) == backends(wide, x) == ["cpu"]
    for layer in (wide, wide, narrow):
        type(layer).forward = plus_one(type(layer).forward)
    torch.testing.assert_close(wide(x), before + 3)
    jumar.restore(wide)
    torch.testing.assert_close(wide(x), before + 3)


def test_a_patch_of_the_layers_own_class_may_wrap_our_forward():
    cls, x = new_class(), torch.randn(3, 8)
    layer = swapped_copy(cls())
    before = layer(x)
    cls.forward = plus_one(type(layer).forward)
    torch.testing.assert_close(layer(x), before + 1)


def test_a_pickle_of_the_class_holds_the_layers_own():
    assert pickle.loads(pickle.dumps(type(swapped_copy(nn.LayerNorm(8))))) is nn.LayerNorm


def test_a_wrapper_on_the_instance_keeps_the_code_that_it_found():
    cls, x = new_class(), torch.randn(3, 8)
    layers = cls(), swapped_copy(cls())
    for layer in layers:
        layer.forward = functools.partial(layer.forward)
    cls.forward = lambda self, x: rms(x, 1.0)
    torch.testing.assert_close(*(layer(x) for layer in layers))


def test_a_copy_keeps_a_class_that_was_derived_from_ours():
    layer, x = swapped_copy(nn.LayerNorm(8)), torch.randn(3, 8)
    layer.__class__ = type("Shifted", (type(layer),), {"forward": plus_one(type(layer).forward)})
    torch.testing.assert_close(copy.deepcopy(layer)(x), torch.layer_norm(x, [8]) + 1)


def test_a_registry_of_subclasses_does_not_see_ours():
    registry = []

    class Registered(nn.LayerNorm):
        def __init_subclass__(cls, *, key):
            registry.append(key)

    class Norm(Registered, key="norm"):
        def forward(self, x):
            return rms(x) * self.weight + self.bias

    assert (jumar.swap(Norm(8)).swapped, registry) == (("",), ["norm"])


@pytest.mark.parametrize("holder", ["weight", "input"])
def test_an_attribute_of_a_tensor(holder):
    def formula(layer, x):
        flags = getattr(layer.w, "centred", 0), getattr(x, "centred", 0)
        return rms(x) * (layer.w + flags[0] + flags[1])

    layer, x = Custom(formula, "w"), torch.randn(3, 16)
    twin = swapped_copy(layer)
    assert backends(twin, x) == ["cpu"]
    for tensor in [x] if holder == "input" else [layer.w, twin.w]:
        tensor.centred = 1
    torch.testing.assert_close(twin(x), layer(x))


def test_a_functions_defaults_and_attributes():
    def scaled(x, gain=1, *, eps=1e-6):
        return rms(x, eps) * gain * scaled.factor

    scaled.factor = 1
    layer, x = Custom(lambda s, x: scaled(x)), torch.randn(3, 16)
    twin = swapped_copy(layer)
    for target, name, value in [
        (vars(scaled), "factor", 2),
        (scaled.__kwdefaults__, "eps", 1.0),
    ]:
        with mock.patch.dict(target, {name: value}):
            torch.testing.assert_close(twin(x), layer(x))
    scaled.__defaults__ = (3,)
    torch.testing.assert_close(twin(x), layer(x))


@functools.cache
def shared_config():
    return types.SimpleNamespace(eps=1e-6)


@functools.cache
def is_available():
    return True


class Tap:
    last = None


def taps(layer, x):
    Tap.last = y = rms(x)
    return y


@pytest.mark.parametrize(
    ("formula", "reason"),
    [
        (lambda s, x: rms(x, shared_config().eps), "could change unnoticed"),
        (taps, "keeps state"),
        (lambda s, x: print("called") or rms(x), "calls print"),
        (lambda s, x: torch.manual_seed(1) and rms(x), "calls manual_seed"),
        (lambda s, x: rms(x, 1e-4 if s.training else 1e-6), "in training"),
    ],
)
def test_such_code_is_left_alone_and_leaves_no_trace(formula, reason, capsys):
    state = torch.get_rng_state()
    assert reason in jumar.swap(CustomNorm(formula)).skipped[""]
    assert (capsys.readouterr().out, Tap.last) == ("", None)
    assert torch.equal(state, torch.get_rng_state())


def test_a_cached_constant_is_no_reason_to_leave_a_layer():
    assert jumar.swap(Custom(lambda s, x: rms(x) if is_available() else x)).swapped


@pytest.mark.parametrize(
    "formula",
    [
        lambda s, x: rms(x) if s.training else rms(x).to(x.dtype),
        lambda s, x: rms(x, 1e-7 if x.dtype == torch.float32 else 1e-6).to(x.dtype),
    ],
)
def test_a_branch_that_only_float16_takes(formula):
    layer, x = Custom(formula), (torch.randn(3, 16) * 1e-3).half()
    torch.testing.assert_close(swapped_copy(layer)(x), layer(x))


def test_a_decorator_of_torchs_is_not_taken_for_its_stock_code():
    class Norm(nn.LayerNorm):
        forward = torch.amp.custom_fwd(
            nn.LayerNorm.forward, device_type="cpu", cast_inputs=torch.float32
        )

    jumar.swap(layer := Norm(8))
    with torch.autocast("cpu"):
        assert layer(torch.randn(3, 8).bfloat16()).dtype == torch.float32


def test_a_layer_that_keeps_changing_is_not_probed_for_ever(monkeypatch):
    monkeypatch.setattr(probing, "_MOST_PROBES", 2)
    layer, x, reached = swapped_copy(nn.LayerNorm(8)), torch.randn(3, 8), []
    for eps in (0.11, 0.12, 0.13, 0.11):
        layer.eps = eps
        torch.testing.assert_close(layer(x), torch.layer_norm(x, [8], eps=eps))
        reached += backends(layer, x)
    assert reached == ["cpu", "cpu", "reference", "cpu"]


def test_a_refused_layer_does_not_keep_its_model_alive():
    def make():
        model = nn.Module()
        model.inner = Custom(lambda s, x: x * model.gain)
        jumar.swap(model)
        return weakref.ref(model)

    reference = make()
    gc.collect()
    assert reference() is None


def test_a_layer_that_cannot_be_examined_does_not_stop_the_swap():
    traced = torch.fx.symbolic_trace(lambda x: x + 1)
    assert jumar.swap(nn.Sequential(traced, nn.LayerNorm(8))).swapped == ("1",)


def test_a_swap_while_the_layers_module_is_being_imported(tmp_path):
    (tmp_path / "network.py").write_text("""
import torch, jumar
class Norm(torch.nn.Module):
    def forward(self, x):
        import network
        return x
print(jumar.swap(Norm()).skipped)
""")
    assert "still being imported" in python("-c", "import network", cwd=tmp_path).stdout

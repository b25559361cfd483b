"""A swapped Cell computes what the unswapped one would, whatever is done to it."""

import collections
import copy
import sys
from unittest import mock

import mindspore
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops

import jumar
from jumar.mindspore._swap.probing import pynative
from tests.support.mindspore_calls import every_mode, in_mode
from tests.swap.test_mindspore_swap import Llama, activated, assert_close, ops_of, randn
from tests.swap.twins import Twins, run_sequences

pytestmark = pytest.mark.usefixtures("mindspore_directory")

EPS = 1e-6
CONFIG = {"eps": 1e-6}
STOCK, GELU, RMS = 0, 1, 2


class Rms(nn.Cell):
    offset = 0

    def __init__(self):
        super().__init__()
        self.weight = Parameter(randn(16, seed=2), name="weight")

    def scale(self, x):
        return ops.rsqrt((x * x).mean(-1, keep_dims=True) + EPS)

    def construct(self, x):
        return x * self.scale(x) * (self.offset + self.weight)


def other_scale(self, x):
    return ops.rsqrt((x * x).mean(-1, keep_dims=True) + 2)


def doubled(self, x):
    return x * 2


def halve(x):
    return 0.5


def double_output(cell, inputs, y):
    return y * 2


PATCHES = {
    "global": (sys.modules[__name__], "EPS", 0.5),
    "class attribute": (Rms, "offset", 1),
    "method": (Rms, "scale", other_scale),
    "construct": (Rms, "construct", doubled),
    "MindSpore's construct": (nn.LayerNorm, "construct", doubled),
    "MindSpore's activation": (nn.GELU, "construct", doubled),
}


@pytest.mark.sampled
@every_mode
@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize("name", PATCHES)
def test_patched_code(name, is_before, mode):
    plain, model, x = activated(second=Rms), activated(second=Rms), randn(5, 16)
    unpatched = plain(x).asnumpy()
    if not is_before:
        assert jumar.swap(model).fused
    with mock.patch.object(*PATCHES[name]):
        jumar.swap(model)
        expected = plain(x)
        with in_mode(mode, model) as cell:
            assert_close([cell(x)], [expected])
    assert not np.allclose(expected.asnumpy(), unpatched, atol=1e-3)


@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda cell: setattr(cell, "epsilon", 9.0),
        lambda cell: setattr(cell, "layer_norm", ops.LayerNorm(-1, -1, 9.0)),
        lambda cell: setattr(cell.layer_norm, "epsilon", 9.0),
    ],
    ids=["the attribute that it ignores", "the primitive", "the primitive's argument"],
)
def test_the_eps_of_mindspores_layer_is_its_primitives(change, is_before):
    plain, cell, x = nn.LayerNorm((16,)), nn.LayerNorm((16,)), randn(3, 16)
    if not is_before:
        jumar.swap(cell)
    for each in (plain, cell):
        change(each)
    jumar.swap(cell)
    assert_close([cell(x)], [plain(x)])


def test_a_fusion_does_not_skip_an_overridden_call():
    class Doubled(nn.LayerNorm):
        def __call__(self, x):
            return 2 * super().__call__(x)

    model, x = nn.SequentialCell([Doubled((16,)), nn.GELU()]), randn(3, 16)
    expected = model(x)
    assert jumar.swap(model).fused == ()
    assert_close([model(x)], [expected])


def test_a_patch_through_type_reaches_every_cell_of_the_class():
    plain, first, second, x = Rms(), Rms(), Rms(), randn(3, 16)
    jumar.swap(nn.CellList([first, second]))
    before, found = plain(x), type(first).construct
    with mock.patch.object(type(first), "construct", lambda self, x: found(self, x) + 1):
        assert_close([first(x), second(x), plain(x)], [before + 1] * 3)
    assert_close([first(x), plain(x)], [before] * 2)
    assert ops_of(first, x) == ["rms_norm"]


def test_a_cell_that_draws_random_numbers_is_not_run():
    class NoisyNorm(nn.Cell):
        def construct(self, x):
            return x + ops.standard_normal(x.shape)

    assert "calls standard_normal" in jumar.swap(NoisyNorm()).skipped[""]


def test_a_cell_that_may_branch_on_a_size_is_left_alone():
    class DecodeNorm(Rms):
        def construct(self, x):
            return x if x.shape[0] == 99 else super().construct(x)

    assert "may branch" in jumar.swap(DecodeNorm()).skipped[""]


def test_a_weight_that_is_a_property():
    class ZeroCentred(nn.LayerNorm):
        def __init__(self):
            super().__init__((16,))
            self.delta = Parameter(randn(16), name="delta")

    cell, x = ZeroCentred(), randn(3, 16)
    jumar.swap(cell)
    ZeroCentred.gamma = property(lambda self: 1 + self.delta)
    normalised = nn.LayerNorm((16,))(x)
    assert_close([cell(x)], [normalised * (1 + cell.delta)])


def test_what_no_guard_can_check_is_left_alone():
    class ConfiguredNorm(nn.Cell):
        def construct(self, x):
            return x * ops.rsqrt((x * x).mean(-1, keep_dims=True) + CONFIG["eps"])

    assert "could change unnoticed" in jumar.swap(ConfiguredNorm()).skipped[""]


def test_a_probe_is_not_reused_once_its_assumptions_fail():
    cell, x = Rms(), randn(3, 16)
    jumar.swap(cell)
    with mock.patch.object(*PATCHES["global"]):
        jumar.restore(cell)
        jumar.swap(cell)
        assert ops_of(cell, x) == ["rms_norm"]
        assert_close([cell(x)], [Rms()(x)])


@pytest.mark.skipif(not hasattr(mindspore, "saved_tensors_hooks"), reason="this release has none")
def test_a_recomputation_does_not_depend_on_the_swap():
    def gradient(model):
        def loss(x):
            y = mindspore.recompute(model, x, use_reentrant=False)
            jumar.restore(model)
            return (y * y * y).sum()

        return mindspore.grad(loss)(randn(16, 16))

    jumar.swap(model := activated())
    assert_close([gradient(model)], [gradient(activated())])


def test_an_example_leaves_no_state():
    class Stateful(nn.Cell):
        def __init__(self):
            super().__init__()
            self.norm, self.step = Llama(), Tensor(0.0)
            self.recent, self.calls = collections.deque(), collections.defaultdict(int)

        def construct(self, x):
            self.step += 1
            self.recent.append(len(x))
            self.calls["construct"] += 1
            self.added = True
            return self.norm(x) * self.step

    model = Stateful()
    assert jumar.swap(model, example_inputs=randn(2, 16)).ran == ("norm",)
    assert not any([float(model.step), model.recent, model.calls, hasattr(model, "added")])


def test_exclude():
    report = jumar.swap(activated(), exclude=[Llama, "1"])
    assert (report.swapped, report.fused) == (("0",), ())


def test_a_probe_that_fails_leaves_no_error_for_a_later_operator():
    """An operator fails on MindSpore's own thread, so the error outlives only some of the calls."""
    x, too_wide = randn(2, 3), randn(16)
    for _ in range(100):
        with pytest.raises(ValueError, match="broadcast"), pynative():
            (x * x * too_wide).asnumpy()
        np.testing.assert_array_equal((x * x).asnumpy(), x.asnumpy() ** 2)


class MindSporeTwins(Twins):
    changes = (
        *[("swap",), ("restore",), ("swap_with_example",), ("swap_excluding",), ("compare",)],
        *[("duplicate",), ("cast", "float16"), ("cast", "float32"), ("train",), ("recompute",)],
        *[(action, name) for action in ("patch", "unpatch") for name in PATCHES],
        *[("set", STOCK, "epsilon", 9.0), ("set", GELU, "approximate", "none")],
        *[("set", RMS, "scale", halve), ("set", RMS, "offset", 2)],
        *[("replace", STOCK, "gamma"), ("replace", RMS, "weight"), ("freeze", RMS)],
        *[("hook", STOCK), ("hook", GELU), ("unhook",), ("edit",)],
    )

    def __init__(self):
        super().__init__(self.new_model(), self.new_model(), PATCHES)
        self.x, self.dy = randn(6, 16), randn(6, 16, seed=5)
        self.tolerance, self.is_recomputed = 1e-4, False

    @staticmethod
    def new_model():
        norm = nn.LayerNorm((16,), gamma_init=randn(16), beta_init=randn(16, seed=1))
        return nn.SequentialCell([norm, nn.GELU(), Rms()])

    def swap_with_example(self):
        jumar.swap(self.model, example_inputs=self.x)

    def swap_excluding(self):
        jumar.swap(self.model, exclude=Rms)

    def duplicate(self):
        if not self.hooks and not self.is_recomputed:
            self.model, self.twin = copy.deepcopy(self.model), copy.deepcopy(self.twin)

    def cast(self, dtype):
        for model in (self.model, self.twin):
            model.to_float(getattr(mindspore, dtype))
        self.tolerance = 3e-2

    def train(self):
        for model in (self.model, self.twin):
            model.set_train()

    def recompute(self):
        self.is_recomputed = True

    def replace(self, index, name):
        for cell in self.both(index):
            setattr(cell, name, Parameter(randn(16, seed=7), name=f"new_{name}"))

    def freeze(self, index):
        for cell in self.both(index):
            cell.weight.requires_grad = False

    def hook(self, index):
        self.hooks += [cell.register_forward_hook(double_output) for cell in self.both(index)]

    def edit(self):
        for model in (self.model, self.twin):
            model[GELU] = nn.GELU(False)

    def results(self, model):
        def loss(x):
            y = mindspore.recompute(model, x) if self.is_recomputed else model(x)
            return (y.float() * self.dy).sum(), y

        gradients_of = mindspore.value_and_grad(loss, 0, model.trainable_params(), has_aux=True)
        (_, y), (dx, weights) = gradients_of(self.x)
        return [tensor.asnumpy() for tensor in (y, dx, *weights)]

    def compare(self):
        self.agree(self.results(self.model), self.results(self.twin), self.tolerance)


def test_a_swapped_model_stays_in_step_with_its_twin():
    run_sequences(MindSporeTwins, 60)

"""Hand-written Cells, and fusion in a SequentialCell."""

import copy

import mindspore
import numpy as np
import pytest
from mindspore import Parameter, Tensor, nn, ops
from mindspore.rewrite.common.namespace import is_third_party
from mindspore.rewrite.parsers import assign_parser

import jumar
from tests.support.mindspore_calls import (
    every_mode,
    in_mode,
    pynative_and_slow_graph,
    to_numpy,
    with_gradients,
)

pytestmark = [pytest.mark.usefixtures("mindspore_directory"), pytest.mark.sampled]


def randn(*shape, seed=0):
    return Tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


class Llama(nn.Cell):
    def __init__(self):
        super().__init__()
        self.scale, self.variance_epsilon = Parameter(randn(16, seed=1), name="scale"), 1e-5

    def construct(self, hidden):
        wide = hidden.astype(mindspore.float32)
        wide = wide * ops.rsqrt(wide.pow(2).mean(-1, keep_dims=True) + self.variance_epsilon)
        return self.scale * wide.astype(hidden.dtype)


class WithPrimitives(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = Parameter(randn(16, seed=2), name="weight")
        self.square, self.mean, self.rsqrt = ops.Square(), ops.ReduceMean(True), ops.Rsqrt()

    def construct(self, x):
        return x * self.rsqrt(self.mean(self.square(x), -1) + 1e-6) * (1 + self.weight)


class ChannelsFirst(nn.Cell):
    def __init__(self):
        super().__init__()
        self.weight = Parameter(randn(16, 1, seed=3), name="weight")
        self.bias = Parameter(randn(16, 1, seed=4), name="bias")

    def construct(self, x):
        x = x - x.mean(1, keep_dims=True)
        return x / ops.sqrt((x * x).mean(1, keep_dims=True) + 1e-6) * self.weight + self.bias


class ShiftedNorm(nn.LayerNorm):
    def construct(self, x):
        return super().construct(x) + 1


class ClippedNorm(Llama):
    def construct(self, hidden):
        return ops.clamp(super().construct(hidden), -100, 100)


class Derived(Llama):
    def construct(self, hidden):
        return super().construct(hidden)


def ops_of(cell, x):
    with jumar.record() as launches:
        cell(x)
    return [launch.op for launch in launches]


def assert_close(results, expected):
    for result, value in zip(results, expected, strict=True):
        assert result.dtype == value.dtype
        np.testing.assert_allclose(result.asnumpy(), value.asnumpy(), rtol=1e-4, atol=1e-4)


def results_of(cell, x):
    weights = mindspore.grad(cell, None, cell.trainable_params())(x)
    return *with_gradients(cell, [x], x * x), *weights


@every_mode
@pytest.mark.parametrize(
    ("cls", "op"),
    [(Llama, "rms_norm"), (WithPrimitives, "rms_norm"), (ChannelsFirst, "layer_norm")],
)
def test_a_hand_written_norm(backend, mode, cls, op):
    model, x = nn.SequentialCell([cls()]), randn(2, 16, 16)
    expected, names = results_of(model, x), list(model.parameters_dict())
    assert jumar.swap(model, example_inputs=x).ran == ("0",)
    assert isinstance(model[0], cls)
    assert list(model.parameters_dict()) == names
    with in_mode(mode, model) as cell:
        assert ops_of(cell, x) == [op]
        assert_close(results_of(cell, x), expected)


@every_mode
@pytest.mark.parametrize("cls", [Llama, Derived])
def test_a_norm_that_is_the_model_and_has_run(mode, cls):
    x = randn(3, 16)
    with in_mode(mode, cls()) as cell:
        expected = cell(x)
        jumar.swap(cell)
        assert ops_of(cell, x) == ["rms_norm"]
        assert_close([cell(x)], [expected])
        jumar.restore(cell)
        assert ops_of(cell, x) == []


@every_mode
@pytest.mark.parametrize(
    "make", [WithPrimitives, lambda: nn.LayerNorm((16,)), lambda: jumar.mindspore.RMSNorm(16)]
)
def test_to_float(mode, make):
    model = make()
    jumar.swap(model)
    with in_mode(mode, model.to_float(mindspore.float16)) as cell:
        assert cell(randn(3, 16)).dtype == mindspore.float16


def test_dynamic_shapes(backend):
    plain, swapped = Llama(), Llama()
    jumar.swap(swapped)
    swapped.set_inputs(Tensor(shape=[None, 16], dtype=mindspore.float32))
    with in_mode("graph", swapped) as cell:
        for x in (randn(3, 16), randn(5, 16)):
            assert_close([cell(x)], [plain(x)])


def test_the_roundings_are_kept(backend):
    cell, x = Llama(), randn(64, 16).astype(mindspore.float16)
    expected = to_numpy(cell(x))
    jumar.swap(cell)
    result = to_numpy(cell(x))
    assert result.dtype == np.float32
    assert np.mean(result == expected) > 0.995


@every_mode
@pytest.mark.parametrize("cls", [Llama, Derived])
def test_a_call_that_was_not_probed_takes_the_cells_own_code(mode, cls):
    plain, swapped = cls(), cls()
    jumar.swap(swapped)
    with in_mode(mode, swapped) as cell:
        for x in (randn(3, 16).astype(mindspore.float64), randn(3, 1)):
            assert ops_of(cell, x) == []
            assert_close([cell(x)], [plain(x)])
    plain.variance_epsilon = swapped.variance_epsilon = 0.5
    assert_close([swapped(randn(3, 16))], [plain(randn(3, 16))])


def test_what_computes_something_else_is_left_alone():
    others = [ShiftedNorm((4,)), jumar.mindspore.LayerNorm((4,)), ClippedNorm(), nn.Dropout(p=0.5)]
    model = nn.SequentialCell(others)
    report = jumar.swap(model)
    assert (report.swapped, list(report.skipped)) == ((), ["0", "1", "2"])


def activated(approximate=True, second=Llama):
    norm = nn.LayerNorm((16,), gamma_init=randn(16), beta_init=randn(16, seed=1))
    gelu = nn.GELU(approximate)
    return nn.SequentialCell([norm, gelu, second(), gelu])


@every_mode
@pytest.mark.parametrize("approximate", [True, False])
def test_a_gelu_is_fused_and_still_serves_elsewhere(mode, approximate):
    model, x = activated(approximate), randn(5, 16)
    expected, names, text = results_of(model, x), list(model.parameters_dict()), repr(model)
    assert jumar.swap(model).fused == ("0",)
    assert (list(model.parameters_dict()), repr(model), jumar.swap(model).fused) == (
        names,
        text,
        (),
    )
    with in_mode(mode, model) as cell:
        assert ops_of(cell, x) == ["layer_norm_gelu", "rms_norm"]
        assert_close(results_of(cell, x), expected)
        jumar.restore(cell)
        assert ops_of(cell, x) == []


def test_fusion_gives_way_to_a_hook(backend):
    model, x, seen = activated(), randn(5, 16), []
    jumar.swap(model)
    model[0].register_forward_hook(lambda cell, inputs, y: seen.append(y))
    assert ops_of(model, x) == ["layer_norm", "rms_norm"]
    assert len(seen) == 1


def test_a_copy_stays_swapped_and_has_its_own_parameters(backend):
    model, x = activated(), randn(5, 16)
    jumar.swap(model)
    twin, expected = copy.deepcopy(model), model(x)
    model[0].gamma.set_data(model[0].gamma * 2)
    assert ops_of(twin, x) == ["layer_norm_gelu", "rms_norm"]
    assert_close([twin(x)], [expected])


def test_checkpoints_load_both_ways(tmp_path):
    plain, swapped, x = activated(), activated(), randn(5, 16)
    jumar.swap(swapped)
    for source, target in ((plain, swapped), (swapped, plain)):
        for parameter in source.trainable_params():
            parameter.set_data(parameter + 1)
        mindspore.save_checkpoint(source, path := str(tmp_path / "model.ckpt"))
        assert not any(mindspore.load_param_into_net(target, mindspore.load_checkpoint(path), True))
        assert_close([target(x)], [source(x)])


class Network(nn.Cell):
    def __init__(self):
        super().__init__()
        self.dense = nn.Dense(16, 16, randn(16, 16), "zeros")
        self.layers, self.norm = activated(second=WithPrimitives), WithPrimitives()

    def construct(self, x):
        return self.norm(self.layers(self.dense(x)))


@pynative_and_slow_graph
@pytest.mark.parametrize("swaps_first", [True, pytest.param(False, marks=pytest.mark.slow)])
@pytest.mark.parametrize("level", ["O1", "O2", "O3", "auto"])
def test_mixed_precision(level, swaps_first, mode, monkeypatch):
    # O1 rewrites the source of every function outside site-packages, as ours are in a checkout.
    monkeypatch.setattr(
        assign_parser, "is_third_party", lambda f: "jumar" in f.__module__ or is_third_party(f)
    )
    model, x = Network(), randn(32, 16)
    truth = model(x).asnumpy()
    with in_mode(mode, mindspore.amp.auto_mixed_precision(Network(), level)) as cell:
        unswapped = cell(x).asnumpy()
    if swaps_first:
        jumar.swap(model)
    model = mindspore.amp.auto_mixed_precision(model, level)
    if not swaps_first:
        jumar.swap(model, example_inputs=x)
    with in_mode(mode, model) as cell:
        assert len(ops_of(cell, x)) == 3
        assert np.linalg.norm(cell(x).asnumpy() - truth) < 2 * np.linalg.norm(unswapped - truth)


def test_a_mismatch_is_rolled_back():
    class Fussy(nn.Cell):
        def __init__(self):
            super().__init__()
            self.layers = activated()

        def construct(self, x):
            return self.layers(x) * (1 if type(self.layers[2]) is Llama else 2)

    model = Fussy()
    with pytest.raises(RuntimeError, match="rolled back"):
        jumar.swap(model, example_inputs=randn(5, 16))
    assert ops_of(model, randn(5, 16)) == []

"""The Cells, and swap and restore on MindSpore models."""

import copy

import mindspore
import numpy as np
import pytest
from mindspore import Tensor, mint, nn, ops
from mindspore.rewrite.common.namespace import is_third_party
from mindspore.rewrite.parsers import assign_parser

import jumar
from jumar.mindspore import LayerNorm, LayerNormGELU, layer_norm_gelu, reduce_sum
from tests.support.mindspore_calls import every_mode, in_mode

pytestmark = [pytest.mark.usefixtures("mindspore_directory"), pytest.mark.sampled]


def randn(*shape, seed=0):
    return Tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


def randomised(cell):
    for seed, parameter in enumerate(cell.trainable_params(), 1):
        parameter.set_data(randn(*parameter.shape, seed=seed) * 0.3)
    return cell


def network():
    inner = nn.SequentialCell([nn.LayerNorm((3, 16), 1, 1)])
    return randomised(nn.SequentialCell([nn.Dense(8, 16), nn.LayerNorm((16,)), inner]))


def count_launches(cell, x):
    with jumar.record() as launches:
        cell(x)
    return len(launches)


def assert_close(result, expected):
    np.testing.assert_allclose(result.asnumpy(), expected.asnumpy(), atol=1e-5)


def test_defaults_are_those_of_mindspore(backend):
    x, swapped = Tensor([[0, 0.001]]), nn.LayerNorm((2,))
    jumar.swap(swapped)
    for layer in (LayerNorm((2,)), swapped):
        assert layer(x).asnumpy()[0] == pytest.approx([-0.8452, 0.8452], abs=1e-4)
    for options, expected in (({}, -0.004050), ({"approximate": "tanh"}, -0.003637)):
        layer = LayerNormGELU((2,), gamma_init="zeros", beta_init=Tensor([-3.0, -3.0]), **options)
        assert layer(x).asnumpy()[0] == pytest.approx([expected] * 2, abs=1e-6)


@every_mode
@pytest.mark.parametrize(
    ("norm_axis", "parameter_axis"), [(-1, -1), (1, 1), (2, -1), (1, 2), (2, 1)]
)
def test_the_two_axes(backend, norm_axis, parameter_axis, mode):
    x = randn(2, 3, 8)
    arguments = x.shape[parameter_axis:], norm_axis, parameter_axis
    gamma, beta = (p.asnumpy() for p in randomised(nn.LayerNorm(*arguments)).trainable_params())
    expected = Tensor(
        jumar.reference.layer_norm(x.asnumpy(), x.shape[norm_axis:], eps=1e-7) * gamma + beta
    )
    with in_mode(mode, randomised(LayerNorm(*arguments))) as cell:
        assert_close(cell(x), expected)
    with in_mode(mode, randomised(LayerNormGELU(*arguments))) as cell:
        assert_close(cell(x), ops.gelu(expected))


def test_parameters_that_do_not_fit_the_axes_are_refused():
    """MindSpore's own layer refuses this too, so it must not be normalised over other axes."""
    with pytest.raises(ValueError, match="must have normalized_shape"):
        LayerNorm((8,), 1, 1)(randn(2, 3, 8))


@every_mode
def test_swap_and_restore_even_after_compiling(backend, mode):
    model, x = network(), randn(2, 3, 8)
    names = list(model.parameters_dict())
    with in_mode(mode, model) as cell:
        expected = cell(x)
        assert len(jumar.swap(cell).swapped) == 2
        assert count_launches(cell, x) == 2
        assert_close(cell(x), expected)
        assert list(model.parameters_dict()) == names
        assert jumar.swap(cell).swapped == ()
        jumar.restore(cell)
        assert count_launches(cell, x) == 0
    assert type(model[1]) is nn.LayerNorm


@pytest.mark.parametrize("options", [{}, {"bias": False}, {"elementwise_affine": False}])
def test_mint_layers(backend, options):
    layer, x = randomised(mint.nn.LayerNorm(8, **options)), randn(3, 8)
    jumar.swap(layer)
    parameters = [None if p is None else p.asnumpy() for p in (layer.weight, layer.bias)]
    assert_close(layer(x), Tensor(jumar.reference.layer_norm(x.asnumpy(), 8, *parameters)))
    assert isinstance(layer, mint.nn.LayerNorm)


def test_deepcopy(backend):
    model, x = network(), randn(2, 3, 8)
    jumar.swap(model)
    expected = model(x)
    twin = copy.deepcopy(model)
    assert count_launches(twin, x) == 2
    assert_close(twin(x), expected)


def test_checkpoints_load_both_ways(backend, tmp_path):
    plain, swapped, x = network(), network(), randn(2, 3, 8)
    jumar.swap(swapped)
    for source, target in ((plain, swapped), (swapped, plain)):
        source[1].gamma.set_data(source[1].gamma * 2)
        mindspore.save_checkpoint(source, path := str(tmp_path / "model.ckpt"))
        assert mindspore.load_param_into_net(target, mindspore.load_checkpoint(path), True) == (
            [],
            [],
        )
        assert_close(target(x), source(x))


class Functional(nn.Cell):
    def __init__(self):
        super().__init__()
        self.layers, self.weight = network(), mindspore.Parameter(randn(16), name="weight")

    def construct(self, x):
        return reduce_sum(layer_norm_gelu(self.layers(x), 16, self.weight), 1)


@pytest.mark.parametrize("mode", ["pynative", "graph"])
@pytest.mark.parametrize("level", ["O1", "O2", "O3", "auto"])
def test_mixed_precision(backend, level, mode, monkeypatch):
    # O1 rewrites the source of every function outside site-packages, as ours are in a checkout.
    monkeypatch.setattr(
        assign_parser, "is_third_party", lambda f: "jumar" in f.__module__ or is_third_party(f)
    )

    def results(cell):
        gradients = mindspore.grad(cell, None, cell.trainable_params())(x)
        return [t.asnumpy() for t in (cell(x), *gradients)]

    model, x = Functional(), randn(2, 3, 8)
    jumar.swap(model)
    expected = results(model)
    with in_mode(mode, mindspore.amp.auto_mixed_precision(model, level)) as cell:
        for result, value in zip(results(cell), expected, strict=True):
            assert result.dtype == np.float32
            assert np.linalg.norm(result - value) < 0.01 * np.linalg.norm(value)
        assert count_launches(cell, x) == 4


class Regression(nn.Cell):
    def __init__(self, fused):
        super().__init__()
        plain = nn.SequentialCell([nn.LayerNorm((32,)), nn.GELU(approximate=True)])
        activated = LayerNormGELU((32,), approximate="tanh") if fused else plain
        self.layers = nn.SequentialCell(
            [nn.Dense(8, 32), activated, nn.Dense(32, 32), nn.LayerNorm((32,)), nn.Dense(32, 1)]
        )
        self.fused = fused

    def construct(self, x, target):
        squares = (self.layers(x) - target) ** 2
        return (reduce_sum(squares) if self.fused else squares.sum()) / 64


@every_mode
def test_training_follows_the_built_in_layers(backend, mode):
    def losses(fused):
        model = randomised(Regression(fused))
        if fused:
            jumar.swap(model)
        step = nn.TrainOneStepCell(model, nn.Momentum(model.trainable_params(), 0.05, 0.9))
        with in_mode(mode, step) as cell:
            return [float(cell(randn(64, 8), randn(64, 1, seed=99))) for _ in range(40)]

    expected = losses(fused=False)
    assert expected[-1] < expected[0] / 2
    assert losses(fused=True) == pytest.approx(expected, rel=1e-3)

"""Inputs on which other libraries' norms and sums have gone wrong."""

from math import inf, nan

import numpy as np
import pytest
import torch

import jumar
from jumar import _core
from jumar.torch import cross_entropy, gelu, layer_norm, layer_norm_gelu, reduce_sum
from tests.support.calls import (
    NORMS,
    TORCH_DTYPES,
    assert_all_equal,
    forms_of,
    norm,
    repeated,
    through_columns,
    to_numpy,
    with_gradients,
)
from tests.support.strategy_cases import EVERY_NORM_STRATEGY

pytestmark = pytest.mark.usefixtures("small_machine")
SHAPES = EVERY_NORM_STRATEGY
FORMS = forms_of("layer_norm")
every_strategy = pytest.mark.parametrize("shape", SHAPES, ids=str)
every_form = pytest.mark.parametrize("layer_norm", FORMS.values(), ids=FORMS)
every_dtype = pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)


@every_dtype
def test_the_shapes_reach_every_strategy(backend, dtype):
    with jumar.record() as launches:
        for shape in SHAPES:
            x = torch.ones(shape, dtype=dtype)
            with_gradients(lambda x: layer_norm(x, x.shape[1]), [x], x)
    rows = {"multi_row", "single_row", "long_row", "split_row"}
    expected = {
        "cpu": ({"rows", "split_rows"}, {"rows", "columns"}),
        "cuda": [{"registers", "long_row", "split_row"}] * 2,
    }.get(backend, (rows, rows))
    for direction, strategies in zip((launches[::2], launches[1::2]), expected, strict=True):
        assert {launch.variant.split("/")[0] for launch in direction} == strategies


@pytest.mark.parametrize("shape", [(1, 4), *SHAPES], ids=str)
@every_form
def test_a_large_mean_does_not_cancel_the_variance(backend, layer_norm, shape):
    y = layer_norm(repeated([40000, 40001, 40002, 40003], shape), shape[1])
    expected = repeated([-1.341635, -0.447212, 0.447212, 1.341635], shape)
    torch.testing.assert_close(y, expected, rtol=0, atol=1e-6)


@every_strategy
@pytest.mark.parametrize("dtype", TORCH_DTYPES[1:], ids=str)
@every_form
def test_a_float32_result_of_16_bit_rows_is_as_fine(backend, layer_norm, shape, dtype):
    x = (1000 + 4 * torch.randn(shape)).to(dtype)
    y = layer_norm(x, shape[1], out_dtype=torch.float32).numpy()
    exact = jumar.reference.layer_norm(x.double().numpy(), shape[1])
    assert np.linalg.norm(y - exact) < 2**-21 * np.linalg.norm(exact)


@every_strategy
@pytest.mark.parametrize("kind", ["offset", "outlier first", "ramp", "two levels"])
@every_form
def test_awkward_rows_stay_within_a_few_ulp(backend, layer_norm, shape, kind):
    x = torch.randn(shape)
    if kind == "offset":
        x += 1e5
    elif kind == "outlier first":
        x[:, 0] = 1e4
    elif kind == "ramp":
        x += torch.arange(shape[1])
    else:
        x[:, : shape[1] // 50] += 300
    exact = jumar.reference.layer_norm(x.double().numpy(), shape[1])
    assert np.linalg.norm(layer_norm(x, shape[1]).numpy() - exact) < 2**-21 * np.linalg.norm(exact)


@every_dtype
@pytest.mark.parametrize("shape", [(1, 256), (1, 768), (2, 8191), *SHAPES], ids=str)
@pytest.mark.parametrize(("value", "eps"), [(1234.0, 1e-5), (0.1, 1e-12), (-2047.0, 1e-12)])
@every_form
def test_a_constant_row_gives_exactly_the_bias(backend, layer_norm, shape, dtype, value, eps):
    weight, bias = torch.randn(2, shape[1]).to(dtype)
    y = layer_norm(torch.full(shape, value, dtype=dtype), shape[1], weight, bias, eps)
    assert torch.equal(y, bias.expand(shape))


@pytest.mark.parametrize("width", [8199, 9001, 12001])
def test_a_constant_float16_row_whose_sum_outgrows_float32s_digits(backend, width):
    _core.set_simulated_chip(48, 188160)  # such a row would fit a tile here
    x = torch.full((2, width), 2047.0, dtype=torch.float16)
    assert not layer_norm(x, width, eps=1e-12).any()


@pytest.mark.parametrize("shape", [(1, 2), *SHAPES], ids=str)
@pytest.mark.parametrize(
    ("value", "dtype"),
    [(60000, torch.float16), (1e30, torch.float32), (1e30, torch.bfloat16), (1e34, torch.float32)],
)
@every_form
def test_squares_do_not_overflow(backend, layer_norm, shape, dtype, value):
    x = repeated([value, -value], shape, dtype)
    y, dx = with_gradients(lambda x: layer_norm(x, shape[1]), [x], torch.randn_like(x))
    torch.testing.assert_close(y, repeated([1, -1], shape, dtype), rtol=3e-7, atol=0)
    assert dx.isfinite().all()


@every_strategy
@every_form
def test_halves_that_are_far_apart_do_not_overflow(backend, layer_norm, shape):
    signs = torch.tensor([1.0, -1.0]).repeat_interleave(shape[1] // 2).expand(shape)
    torch.testing.assert_close(layer_norm(signs * 1e30, shape[1]), signs, rtol=3e-7, atol=0)


@every_dtype
@pytest.mark.parametrize("shape", SHAPES[:-1], ids=str)
@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("intruder", [inf, -inf, nan])
def test_inf_and_nan_stay_in_their_row(backend, shape, dtype, flavour, intruder):
    x, dy = torch.randn(2, *shape).to(dtype)
    clean = with_gradients(lambda x: norm(flavour)(x, shape[1]), [x], dy)
    x[1, -1] = intruder
    dirty = with_gradients(lambda x: norm(flavour)(x, shape[1]), [x], dy)
    others = torch.arange(shape[0]) != 1
    for before, after in zip(clean, dirty, strict=True):
        assert after[1].isnan().all()
        assert torch.equal(after[others], before[others])


@every_dtype
@pytest.mark.parametrize("shape", [(700, 24), (70, 1200)], ids=str)
@pytest.mark.parametrize("function", [layer_norm, layer_norm_gelu, jumar.torch.rms_norm])
def test_a_column_leaves_its_neighbours_alone(backend, shape, function, dtype):
    x, dy = torch.randn(2, *shape).to(dtype)

    def results():
        return with_gradients(lambda x: through_columns(function)(x, shape[1]), [x], dy)

    clean = results()
    x[0, -1], x[1, 0], x[2] = nan, inf, x[2] + 3e4
    x[3] *= torch.finfo(dtype).max ** 0.8
    for before, after in zip(clean, results(), strict=True):
        assert after[0].isnan().all()
        assert after[1, 0].isnan()
        assert after[2:].isfinite().all()
        assert torch.equal(after[4:], before[4:])


@every_dtype
@pytest.mark.parametrize("shape", [(1100, 24), (80, 1200), (70, 9000)], ids=str)
@pytest.mark.parametrize("flavour", ["layer_norm", "erf"])
def test_a_row_leaves_nothing_behind_for_later_rows_on_its_core(backend, shape, flavour, dtype):
    x, dy = torch.randn(2, *shape).to(dtype)
    clean = with_gradients(lambda x: norm(flavour)(x, shape[1]), [x], dy)
    x[0], x[1] = nan, x[1] + 3e4
    x[2] *= torch.finfo(dtype).max ** 0.8
    dirty = with_gradients(lambda x: norm(flavour)(x, shape[1]), [x], dy)
    for before, after in zip(clean, dirty, strict=True):
        assert torch.equal(after[3:], before[3:])


@every_dtype
@pytest.mark.parametrize("dim", [0, 1])
def test_inf_and_nan_stay_in_their_sum(backend, dtype, dim):
    x = torch.ones(70, 70, dtype=dtype)
    x[0, 0], x[1, 1], x[69, 69], x[2, 2], x[2, 3] = inf, nan, -inf, inf, -inf
    torch.testing.assert_close(reduce_sum(x, dim), x.sum(dim), rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("shape", [(4096, 2), (1024, 1200), (320, 4100), (3, 9000)], ids=str)
@every_form
def test_parameter_gradients_are_summed_in_float32(backend, layer_norm, shape):
    """A bfloat16 running sum would stall at 256, and lose the small rows here."""
    x = repeated([1, -1], shape, torch.bfloat16)
    dy = torch.ones_like(x)
    if shape[0] == 3:
        dy[0] = 256
    parameters = torch.ones(2, shape[1], dtype=torch.bfloat16)
    results = with_gradients(lambda x, w, b: layer_norm(x, shape[1], w, b, 0), [x, *parameters], dy)
    total = dy[:, 0].float().sum().item()
    assert results[2].tolist() == [total, -total] * (shape[1] // 2)
    assert results[3].tolist() == [total] * shape[1]


def test_outer_and_strided_sums_keep_their_accuracy(backend):
    x = torch.ones(10, 13, 3, 3, dtype=torch.bfloat16).transpose(2, 3)
    assert reduce_sum(x, (0, 1, 2)).tolist() == [390] * 3
    assert reduce_sum(torch.ones(2**25, 2), 0).tolist() == [2**25] * 2


@pytest.mark.parametrize("shape", [(1_000_003,), (100_003, 3), (10_007, 40)], ids=str)
def test_a_long_sum_of_equal_terms_does_not_drift(backend, shape):
    y = reduce_sum(torch.full(shape, 0.1), 0).double()
    assert ((y / (shape[0] * float(np.float32(0.1))) - 1).abs() < 2**-21).all()


@every_dtype
@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_is_right_far_out_and_at_the_infinities(backend, dtype, approximate):
    def function(x, weight, bias):
        return layer_norm_gelu(x, 2, weight, bias, 0, approximate)

    x, ones = torch.tensor([-1, 1], dtype=dtype), torch.ones(2, dtype=dtype)
    for weight, bias, expected in [
        ([14, 11], [0, 0], [0, 11]),
        ([1, 1], [-inf, inf], [0, inf]),
        ([60000, 60000], [0, 0], [0, 60000]),
    ]:
        parameters = torch.tensor([weight, bias], dtype=dtype)
        y, _, _, dbias = with_gradients(function, [x, *parameters], ones)
        assert torch.equal(y, torch.tensor(expected, dtype=dtype))
        assert dbias.tolist() == [0, 1]
    y, _, _, dbias = with_gradients(function, [x, ones, torch.tensor([nan, 0])], ones)
    assert y.isnan().tolist() == dbias.isnan().tolist() == [True, False]


@every_dtype
@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_alone_is_right_far_out_too(backend, dtype, approximate):
    x = torch.tensor([-inf, -60000, -14, 0, 11, 60000, inf, nan], dtype=dtype)
    y, dx = with_gradients(lambda x: gelu(x, approximate), [x], torch.ones_like(x))
    expected = x.clamp(min=0), torch.tensor([0, 0, 0, 0.5, 1, 1, 1, nan], dtype=dtype)
    torch.testing.assert_close((y, dx), expected, rtol=0, atol=1e-7, equal_nan=True)


def gelu_and_slope(v, approximate):
    """A zero weight leaves GELU of the bias, and the bias's gradient is GELU's slope."""
    y, _, _, slope = with_gradients(
        lambda x, w, b: layer_norm_gelu(x, len(v), w, b, 1e-5, approximate),
        [torch.randn_like(v), torch.zeros_like(v), v],
        torch.ones_like(v),
    )
    return y, slope


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_over_its_whole_range(backend, simd_level, approximate):
    v = torch.linspace(-25, 25, 100_001)
    wide = v.double().requires_grad_()
    exact = torch.nn.functional.gelu(wide, approximate=approximate)
    exact.sum().backward()
    y, slope = gelu_and_slope(v, approximate)
    alone = with_gradients(lambda v: gelu(v, approximate), [v], torch.ones_like(v))
    assert_all_equal(alone, (y, slope))
    torch.testing.assert_close(y.double(), exact.detach(), rtol=8e-6, atol=5e-10)
    assert ((y - exact).abs() <= 2**-22 * v.abs()).all()
    torch.testing.assert_close(slope.double(), wide.grad, rtol=0, atol=2e-7)


def test_the_two_flavours_of_gelu_differ(backend):
    v = torch.tensor([-3.0, 0.0])
    assert gelu_and_slope(v, "none")[0].tolist() == pytest.approx([-0.004050, 0], abs=1e-6)
    assert gelu_and_slope(v, "tanh")[0].tolist() == pytest.approx([-0.003637, 0], abs=1e-6)


@pytest.mark.parametrize("dtype", TORCH_DTYPES[1:], ids=str)
def test_conversions_are_exact_and_round_to_nearest_even(backend, simd_level, dtype):
    every_value = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    widened = reduce_sum(every_value[None], 0, dtype=torch.float32)
    torch.testing.assert_close(widened, every_value.float(), rtol=0, atol=0, equal_nan=True)

    ties = (widened.double() + widened.double().roll(1)).div(2).float()
    payloads = torch.tensor([0x7FFFFFFF, -1, 0x7F800001], dtype=torch.int32).view(torch.float32)
    around = [ties.nextafter(torch.tensor(direction)) for direction in (inf, -inf)]
    bias = torch.cat([payloads, ties, *around, torch.tensor([65520.0, 3.4e38, -3.4e38])])
    y = layer_norm(torch.zeros(len(bias), dtype=dtype), len(bias), None, bias)
    np.testing.assert_array_equal(to_numpy(y.float()), to_numpy(bias.to(dtype).float()))


def test_defaults_are_those_of_torch(backend):
    y = jumar.torch.LayerNorm(2)(torch.tensor([0, 0.001]))
    assert y.tolist() == pytest.approx([-0.1562, 0.1562], abs=1e-4)


@pytest.mark.parametrize("label", [7, 8, -1, 2**40])
def test_a_label_out_of_range_raises_on_the_cpu_and_elsewhere_spoils_only_its_row(backend, label):
    logits, dy = torch.randn(3, 7), torch.ones(3)

    def results(labels):
        given = torch.tensor(labels)
        return with_gradients(lambda x: cross_entropy(x, given, reduction="none"), [logits], dy)

    right = results([0, 1, 6])
    if backend == "cpu":
        with pytest.raises(IndexError, match="labels must be from 0 to 6"):
            results([0, label, 6])
        return
    for result, expected in zip(results([0, label, 6]), right, strict=True):
        assert result[1].isnan().all()
        assert torch.equal(result[::2], expected[::2])

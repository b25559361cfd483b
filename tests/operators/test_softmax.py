"""Softmax on masked, huge and broken lines, through every strategy."""

from math import inf, nan

import pytest
import torch

import jumar
from jumar.torch import softmax
from tests.support.calls import TORCH_DTYPES, with_gradients

pytestmark = pytest.mark.usefixtures("small_machine")
# A line's length, and whether the lines are columns.
LINES = [(2, False), (5, False), (1801, False), (65537, False), (5, True), (4099, True)]
every_strategy = pytest.mark.parametrize(("length", "columns"), LINES)
every_dtype = pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)


def along(x, columns):
    return softmax(x.T.contiguous(), 0).T if columns else softmax(x)


@every_dtype
@every_strategy
def test_masked_lines_follow_torch(backend, simd_level, length, columns, dtype):
    x = torch.full((6, length), -inf, dtype=dtype)
    x[0, 0] = x[1, -1] = x[2, length // 2] = 0
    x[3, [0, -1]] = torch.finfo(dtype).min
    x[4] = torch.finfo(dtype).min
    for rows in (x, x[1:2].expand(1 + columns, -1)):
        expected = torch.softmax(rows.double(), 1).to(dtype)
        torch.testing.assert_close(
            along(rows, columns), expected, rtol=2e-7, atol=0, equal_nan=True
        )
    assert expected[0, -1] == 1


@every_dtype
@every_strategy
@pytest.mark.parametrize("intruders", [(inf,), (nan,), (inf, nan), (nan, inf)], ids=str)
def test_inf_or_nan_spoils_its_whole_line_and_no_other(backend, intruders, length, columns, dtype):
    x, dy = torch.randn(2, 4, length).to(dtype)
    clean = with_gradients(lambda x: along(x, columns), [x], dy)
    x[1, : len(intruders)] = x[2, -len(intruders) :] = torch.tensor(intruders)
    dirty = with_gradients(lambda x: along(x, columns), [x], dy)
    for before, after in zip(clean, dirty, strict=True):
        assert after[1:3].isnan().all()
        assert torch.equal(after[::3], before[::3])


@every_strategy
@pytest.mark.parametrize("level", [-1e5, 0.0, 1e5, 3e38])
def test_equal_values_share_equally(backend, length, columns, level):
    y = along(torch.full((1 + columns, length), level), columns)
    torch.testing.assert_close(y, torch.full_like(y, 1 / length), rtol=2e-7, atol=0)


@pytest.mark.parametrize("length", [5, 64, 100])
def test_many_short_rows_far_below_zero(backend, length):
    x = torch.randn(2000, length) - 1000
    torch.testing.assert_close(softmax(x).double(), torch.softmax(x.double(), 1), rtol=2e-6, atol=0)


@every_strategy
@pytest.mark.parametrize("slope", [-1, 1])
def test_a_wide_range_keeps_its_small_results(backend, length, columns, slope):
    x = torch.linspace(-40, 40, length) * slope + torch.randn(3, length)
    exact = torch.softmax(x.double(), 1)
    torch.testing.assert_close(along(x, columns).double(), exact, rtol=2e-5, atol=0)
    assert (along(x, columns) - exact).norm() < 2**-21 * exact.norm()


@pytest.mark.parametrize(("length", "columns"), [(2**21, False), (2**18, True)])
def test_a_maximum_that_keeps_rising_does_not_pile_up_error(backend, length, columns):
    x = torch.linspace(0, 5, length).expand(1 + columns, -1)
    exact = torch.softmax(x.double(), 1)
    assert (along(x, columns) - exact).norm() < 2**-21 * exact.norm()


def test_a_very_wide_row_takes_its_own_strategy(backend):
    with jumar.record() as launches:
        y = softmax(torch.zeros(1, 65537))
        softmax(torch.zeros(3, 300_000))
    torch.testing.assert_close(y, torch.full_like(y, 1 / 65537), rtol=2e-7, atol=0)
    variants = {launch.variant.split("/")[0] for launch in launches}
    assert variants == {"split_rows" if backend == "cpu" else "split_row"}

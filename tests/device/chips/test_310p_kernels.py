"""The forward kernels on a simulated 310P, whose copies move only whole blocks.

The simulator stops at a race, at a stale cache line, and at any byte outside an allocation.
"""

import math

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import jumar
import jumar.numpy as jnp
from jumar._operators import OPERATORS
from jumar._toolchains.ascend import pool
from jumar._toolchains.ascend.arrays import launcher
from jumar._toolchains.ascend.npu import Npu
from jumar._verify.cases import Case, checked_options, oriented
from jumar._verify.checks import check
from jumar._verify.runners import runner_of
from tests.numpy.test_numpy import OPERATIONS, PAIRS, broadcastable, check_arithmetic

widths = st.integers(1, 70) | st.builds(
    lambda power, step: 2**power + step, st.integers(6, 11), st.integers(-17, 17)
)
dtypes = st.sampled_from(["float16", "float32"])


@pytest.fixture(scope="module", autouse=True)
def run():
    """Allocates exactly the bytes of each tensor, so that one more is a fault."""
    npu = Npu(0)
    jnp.ones(1) + 1  # A build that fails its check should fail here, and only once.

    def launch(operator, kernel, inputs):
        return launcher(npu, wanted=(1 << operator.returned) - 1)(operator, kernel, inputs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "rounded", lambda size: max(size, 1))
        yield runner_of(launch)


def assert_accurate(run, operator, shape, dtype, options):
    case = Case(operator, oriented(operator, shape, options), dtype, options)
    (row,) = check(case, [("ascend", run)], forward_only=True)
    assert row.faults == [], str(case)


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
@settings(max_examples=30)
@given(st.integers(1, 40) | st.integers(41, 400), widths, dtypes, st.integers(0, 9))
@example(3, 20001, "float16", 0)
@example(1, 70003, "float32", 0)
@example(300, 16 + 3, "float16", 0)
@example(1301, 77, "float16", 1)
def test_ragged_widths(run, operator, rows, width, dtype, variant):
    options = checked_options(operator)
    rows = min(rows, max(1, 110_000 // width))
    assert_accurate(run, operator, (rows, width), dtype, options[variant % len(options)])


@settings(max_examples=60)
@given(st.sampled_from(list(OPERATIONS)), st.sampled_from(PAIRS), broadcastable())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_arithmetic_gives_numpys_bits(name, dtypes, shapes):
    check_arithmetic(name, dtypes, shapes)


@pytest.mark.parametrize("size", [5, 37, 100_003, 200_009])
def test_a_ragged_array_that_is_changed_in_place(size):
    a = np.arange(size, dtype="float32")
    x = jnp.asarray(a)
    x += x
    np.testing.assert_array_equal(x.numpy(), 2 * a)


def test_padding_is_cleared_in_more_rows_than_an_instruction_repeats():
    """A float16 term widens the pitch, so the float32 rows have padding that no load fills."""
    a, b = np.arange(8191 * 3, dtype="float32").reshape(-1, 3), np.float16([1, 2, 3])
    np.testing.assert_array_equal((jnp.asarray(b) + jnp.asarray(a)).numpy(), b + a)


def test_launches_may_use_every_ai_core():
    """The chip also has 7 vector cores, on which no kernel of ours runs."""
    assert Npu(0)._cores == 8


def test_a_rising_row_keeps_its_accuracy():
    """Other chips round the running maximum up, so that it seldom rises."""
    a = np.linspace(0, 3, 8 * 60_000, dtype="float32").reshape(8, -1)
    with jumar.record() as launches:
        y = jnp.softmax(jnp.asarray(a)).numpy()
    assert [launch.backend for launch in launches] == ["ascend"]
    assert all(math.isclose(total, 1, rel_tol=1e-6) for total in y.sum(1, "float64"))

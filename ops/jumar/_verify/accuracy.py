"""The accuracy policy. Truth is the formula in float64, on the already rounded inputs.

`judge_bound` is the policy: each element must be in the range that reference/_bounded.py derives.
`judge_acceptance` asks only whether a build is broken.

`judge` compares a result's rounding error with that of a baseline, which is the same computation by
other means. That is stricter in float32, but chance can decide it, so it is only for fixed inputs.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jumar.reference._arrays import Array, cast
from jumar.reference._truth import Truth

BASELINE_FACTOR = 1.5
FLOAT32_FLOOR = 4 * 2.0**-23
FLOAT16_CEILING = 1e-3
# A device's Exp, Div and Sqrt have no documented bound, so a build gets room for many roundings.
_BUILD_BASELINE_FACTOR = 4
_BUILD_FLOORS = {"float32": 2.0**-12, "float16": 2.0**-9, "bfloat16": 2.0**-6}
# One wrong element in a long row hardly shows in the norm. This is a share of the largest value.
_BUILD_STRAY = 2.0**-5


class _Standard(NamedTuple):
    """The elementwise standard of CANN's cann-bench (docs/spec/benchmark_spec.md, section 4.4)."""

    threshold: float
    small: float
    small_tolerance: float
    cancellation: float


_STANDARDS = {
    "float32": _Standard(2.0**-13, 2.0**-14, 2.0**-30, 2.0**-8),
    "float16": _Standard(2.0**-10, 2.0**-11, 2.0**-16, 2.0**-5),
    "bfloat16": _Standard(2.0**-7, 2.0**-8, 2.0**-16, 2.0**-3),
}


@dataclass(frozen=True)
class Verdict:
    error: float  # relative, in the L2 norm
    fault: str | None


def relative_error(result: Array, exact: Array) -> float:
    difference = float(np.linalg.norm(result.astype(np.float64) - exact))
    size = float(np.linalg.norm(exact))
    return difference / size if size else np.inf if difference else 0.0


def _outliers(result: Array, expected: Array, standard: _Standard) -> Array:
    """How many small values, cancellations and other values are out of tolerance."""
    size, difference = np.abs(expected), np.abs(result - expected)
    wrong = difference / (size + 1e-7) >= 10 * standard.threshold
    small = size < standard.small
    cancelled = ~small & (size < standard.cancellation) & (np.abs(result) < standard.cancellation)
    regions = small & (difference > standard.small_tolerance), cancelled & wrong
    return np.array([*map(np.sum, regions), np.sum(~small & ~cancelled & wrong)])


def _meets_standard(result: Array, expected: Array, baseline: Array, standard: _Standard) -> bool:
    relative = np.abs(result - expected) / (np.abs(expected) + 1e-7)
    if relative.mean() < standard.threshold and relative.max() < 10 * standard.threshold:
        return True
    allowed = 2 * np.maximum(_outliers(baseline, expected, standard), [1, 1, 0])
    return bool(np.all(_outliers(result, expected, standard) <= allowed))


def _finely(dtype: str, result: Array, exact: Array, expected: Array, baseline: Array) -> Verdict:
    limit = max(BASELINE_FACTOR * relative_error(baseline, exact), FLOAT32_FLOOR)
    if dtype == "float16":
        # Subnormal results cannot be that close, even when they are correctly rounded.
        limit = min(limit, max(FLOAT16_CEILING, BASELINE_FACTOR * relative_error(expected, exact)))
    error = relative_error(result, exact)
    if not error <= limit:
        return Verdict(error, f"has relative error {error:.2e}, above {limit:.2e}")
    if not _meets_standard(result, expected, baseline, _STANDARDS[dtype]):
        return Verdict(error, "has too many elements out of tolerance")
    return Verdict(error, None)


def _coarsely(dtype: str, result: Array, exact: Array, _: Array, baseline: Array) -> Verdict:
    limit = max(_BUILD_BASELINE_FACTOR * relative_error(baseline, exact), _BUILD_FLOORS[dtype])
    error = relative_error(result, exact)
    if not error <= limit:
        return Verdict(error, f"has relative error {error:.2e}, above {limit:.2e}")
    if np.abs(result - exact).max() > max(_BUILD_STRAY, limit) * np.abs(exact).max():
        return Verdict(error, "has an element that is far off")
    return Verdict(error, None)


def _judge(
    result: Array, exact: Array, baseline: Array, measure: Callable[..., Verdict]
) -> Verdict:
    """`measure` gets the elements whose right value is finite, in float64."""
    if result.shape != exact.shape:
        return Verdict(np.inf, f"has shape {result.shape}, not {exact.shape}")
    dtype = result.dtype.name
    if dtype == "int32":
        return Verdict(
            relative_error(result, exact), None if (result == exact).all() else "is wrong"
        )
    with np.errstate(all="ignore"):
        expected = exact.astype(result.dtype).astype(np.float64)
        result, baseline = result.astype(np.float64), baseline.astype(np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(result[~finite], expected[~finite], equal_nan=True):
        return Verdict(np.inf, "has a number where inf or NaN is right, or the wrong one")
    if not finite.any():
        return Verdict(0, None)
    # Where the baseline is broken, it excuses nothing.
    baseline = np.where(np.isfinite(baseline), baseline, expected)
    return measure(dtype, *(a[finite] for a in (result, exact, expected, baseline)))


def judge(result: Array, exact: Array, baseline: Array) -> Verdict:
    return _judge(result, exact, baseline, _finely)


def judge_build(result: Array, exact: Array, baseline: Array) -> Verdict:
    """A refusal locks a user out, so this passes whatever a device's rounding may cause."""
    return _judge(result, exact, baseline, _coarsely)


def judge_bound(result: Array, truth: Truth) -> Verdict:
    if result.shape != truth.value.shape:
        return Verdict(np.inf, f"has shape {result.shape}, not {truth.value.shape}")
    # Both hold every value of a narrower type, and NumPy compares them faster.
    wide = "float64" if result.dtype.name == "int32" else "float32"
    found, low, high = (cast(array, wide) for array in (result, truth.low, truth.high))
    with np.errstate(all="ignore"):
        may_be_nan = np.isnan(low) | ((low == -np.inf) & (high == np.inf))
        wrong = ~(((low <= found) & (found <= high)) | (np.isnan(found) & may_be_nan))
        finite = np.isfinite(truth.value.astype(truth.low.dtype).astype(wide))
        error = relative_error(found[finite], truth.value[finite])
    if not wrong.any():
        return Verdict(error, None)
    first = np.unravel_index(wrong.argmax(), wrong.shape)
    return Verdict(
        error,
        f"has relative error {error:.2e}, and {wrong.sum()} of {wrong.size} elements out of "
        f"tolerance: {list(map(int, first))} is {found[first]:.9g}, "
        f"not from {low[first]:.9g} to {high[first]:.9g}",
    )


def judge_acceptance(result: Array, truth: Truth) -> Verdict:
    """What the policy passes, and also what is near enough for `judge_build`."""
    verdict = judge_bound(result, truth)
    return judge_build(result, truth.value, truth.high) if verdict.fault else verdict

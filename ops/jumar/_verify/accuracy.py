"""The accuracy policy. Truth is the formula in float64, on the already rounded inputs.

`judge_bound` is the policy: each element must be in the range that reference/_bounded.py derives.
`judge_acceptance` asks only whether a build is broken.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jumar.reference._arrays import Array, cast
from jumar.reference._truth import Truth

# A device's Exp, Div and Sqrt have no documented bound, so a build gets room for many roundings.
_BUILD_BASELINE_FACTOR = 4
_BUILD_FLOORS = {"float32": 2.0**-12, "float16": 2.0**-9, "bfloat16": 2.0**-6}
# One wrong element in a long row hardly shows in the norm. This is a share of the largest value.
_BUILD_STRAY = 2.0**-5


@dataclass(frozen=True)
class Verdict:
    error: float  # It is relative, in the L2 norm.
    fault: str | None


def relative_error(result: Array, exact: Array) -> float:
    difference = float(np.linalg.norm(result.astype(np.float64) - exact))
    size = float(np.linalg.norm(exact))
    return difference / size if size else np.inf if difference else 0.0


def _coarsely(dtype: str, result: Array, exact: Array, _: Array, baseline: Array) -> Verdict:
    limit = max(_BUILD_BASELINE_FACTOR * relative_error(baseline, exact), _BUILD_FLOORS[dtype])
    error = relative_error(result, exact)
    if not error <= limit:
        return Verdict(error, f"has relative error {error:.2e}, above {limit:.2e}")
    if np.abs(result - exact).max() > max(_BUILD_STRAY, limit) * np.abs(exact).max():
        return Verdict(error, "has an element that is far off")
    return Verdict(error, None)


def judge_beside_baseline(
    result: Array, exact: Array, baseline: Array, measure: Callable[..., Verdict]
) -> Verdict:
    """`measure` gets the elements whose right value is finite, in float64."""
    if result.shape != exact.shape:
        return Verdict(np.inf, f"has shape {result.shape}, not {exact.shape}")
    dtype = result.dtype.name
    if result.dtype.kind == "i":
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


def judge_build(result: Array, exact: Array, baseline: Array) -> Verdict:
    """A refusal locks a user out, so this passes whatever a device's rounding may cause."""
    return judge_beside_baseline(result, exact, baseline, _coarsely)


def judge_bound(result: Array, truth: Truth) -> Verdict:
    if result.shape != truth.value.shape:
        return Verdict(np.inf, f"has shape {result.shape}, not {truth.value.shape}")
    # Both hold every value of a narrower type, and NumPy compares them faster.
    wide = "int64" if result.dtype.kind == "i" else "float32"
    found, low, high = (cast(array, wide) for array in (result, truth.low, truth.high))
    with np.errstate(all="ignore"):
        may_be_nan = np.isnan(low) | ((low == -np.inf) & (high == np.inf))
        wrong = ~(((low <= found) & (found <= high)) | (np.isnan(found) & may_be_nan))
        finite = np.isfinite(truth.value.astype(truth.low.dtype).astype(wide))
        error = relative_error(found[finite], truth.value[finite])
    if not wrong.any():
        return Verdict(error, None)
    first = np.unravel_index(wrong.argmax(), wrong.shape)
    least, most = (f"{limit[first]:.9g}" for limit in (low, high))
    return Verdict(
        error,
        f"has relative error {error:.2e}, and {wrong.sum()} of {wrong.size} elements out of "
        f"tolerance: {list(map(int, first))} is {found[first]:.9g}, "
        f"not {least if least == most else f'from {least} to {most}'}",
    )


def judge_acceptance(result: Array, truth: Truth) -> Verdict:
    """Passes what the policy does, and also what is near enough for `judge_build`."""
    verdict = judge_bound(result, truth)
    if not verdict.fault:
        return verdict
    if result.dtype.kind != "i":
        return judge_build(result, truth.value, truth.high)
    # Integers have a range only if they were rounded, and a device may then be one further off.
    if result.shape != truth.value.shape or (truth.low == truth.high).all():
        return verdict
    nearest = np.clip(result, truth.low, truth.high).astype(np.float64)
    return Verdict(verdict.error, None) if np.abs(nearest - result).max() <= 1 else verdict

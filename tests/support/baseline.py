"""Compares a result's rounding error with that of a baseline, which computes it by other means.

In float32 that is stricter than the accuracy policy. Chance can decide it, so it suits only fixed
inputs.
"""

from typing import NamedTuple

import numpy as np

from jumar._verify.accuracy import Verdict, judge_beside_baseline, relative_error

BASELINE_FACTOR = 1.5
FLOAT32_FLOOR = 4 * 2.0**-23
FLOAT16_CEILING = 1e-3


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


def _outliers(result, expected, standard):
    """Counts how many small values, cancellations and other values are out of tolerance."""
    size, difference = np.abs(expected), np.abs(result - expected)
    wrong = difference / (size + 1e-7) >= 10 * standard.threshold
    small = size < standard.small
    cancelled = ~small & (size < standard.cancellation) & (np.abs(result) < standard.cancellation)
    regions = small & (difference > standard.small_tolerance), cancelled & wrong
    return np.array([*map(np.sum, regions), np.sum(~small & ~cancelled & wrong)])


def _meets_standard(result, expected, baseline, standard):
    relative = np.abs(result - expected) / (np.abs(expected) + 1e-7)
    if relative.mean() < standard.threshold and relative.max() < 10 * standard.threshold:
        return True
    allowed = 2 * np.maximum(_outliers(baseline, expected, standard), [1, 1, 0])
    return bool(np.all(_outliers(result, expected, standard) <= allowed))


def _finely(dtype, result, exact, expected, baseline):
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


def judge(result, exact, baseline):
    return judge_beside_baseline(result, exact, baseline, _finely)

"""The extreme values that `jumar check` gives a user's operator."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jumar.reference._arrays import Array, cast
from jumar.reference._truth import Truth

# A kernel whose exponential overflows gives 0 for a quotient that is about this small.
_NEGLIGIBLE = 1e-30


class Extreme(NamedTuple):
    # It takes normal values in float64, and the largest number of the tensor's dtype.
    make: Callable[[Array, float], Array]
    # Few kernels are written for the others, so a wrong result there is only a warning.
    is_required: bool = True
    is_finite: bool = True


def _with_non_finite(normal: Array, _: float) -> Array:
    values = normal.copy()
    values.flat[:3] = (np.nan, np.inf, -np.inf)[: values.size]
    return values


def _with_zeros(normal: Array, _: float) -> Array:
    """The first half is zero, so some rows are, and some are not."""
    values = normal.copy()
    values.flat[: (values.size + 1) // 2] = 0
    return values


EXTREMES = {
    # An exponential overflows float32 at 89, and a square overflows float16 at 256.
    "values near 100": Extreme(lambda normal, _: normal * 100),
    "values near 10000": Extreme(lambda normal, _: np.clip(normal * 1e4, -6e4, 6e4)),
    "values below -100": Extreme(lambda normal, _: -100 - 30 * np.abs(normal)),
    "values near 1e-6": Extreme(lambda normal, _: normal * 1e-6),
    "zeros": Extreme(_with_zeros),
    "the largest values": Extreme(
        lambda normal, largest: np.clip(normal / 4, -1, 1) * largest, is_required=False
    ),
    "inf and NaN": Extreme(_with_non_finite, is_required=False, is_finite=False),
}


def widened(truth: Truth, extreme: Extreme) -> Truth:
    """Where finite inputs overflow even float64, or give 0 / 0, the formula says nothing."""
    if truth.low.dtype.kind == "i":
        return truth
    unknown = ~np.isfinite(truth.value) & extreme.is_finite
    low = np.where(unknown, -np.inf, cast(truth.low, "float64") - _NEGLIGIBLE)
    high = np.where(unknown, np.inf, cast(truth.high, "float64") + _NEGLIGIBLE)
    return Truth(truth.value, low, high).converted(truth.low.dtype.name)

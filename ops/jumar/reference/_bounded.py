"""A running error analysis: arrays that know how far float32 arithmetic can take each element.

A formula that is given `BoundedArrays` computes its float64 value as usual. Each operation also
passes on the worst that its operands' errors can do, and adds its own. The constants below are all
that is assumed of a kernel, and docs/reference/accuracy.md lists them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from jumar.reference import _arrays
from jumar.reference._arrays import Array

# This is the largest relative error of one rounding to float32, which is half a ULP.
_ROUNDING = 2.0**-24
# This is twice what IEEE 754 allows, so that a kernel may arrange its arithmetic differently.
_BASIC = 2 * _ROUNDING
# A device's Div and Sqrt may be a ULP beside the nearest float, and CUDA's quick division is 2 off.
_INEXACT = 4 * _ROUNDING
_EXP, _SIXTEEN_BIT_EXP = 8 * _ROUNDING, 4e-6
# A kernel may flush a subnormal product, quotient or power to zero.
_UNDERFLOW = 2.0**-125
# Kernels add in trees, whose leaves are runs of about 64 terms. Even if all its terms are equal,
# so that the roundings agree, such a run loses no more than this many roundings of its total.
_RUN_ROUNDINGS = 16
# These are the errors of kernels/gelu_fit.h in float32. They are doubled, as erfc is 2 T.
_ERFC_MOST, _ERFC_LEAST = 4.8e-7, 4e-8
_ERFC_OF_TAIL, _SIXTEEN_BIT_ERFC_OF_TAIL = 1.6e-5, 1.2e-4


def stored(value: Array, dtype: str) -> Array:
    """Rounds a value as a kernel stores it, which is by way of float32."""
    return _arrays.cast(_arrays.cast(value, "float32"), dtype)


class Bounded:
    """A right float32 computation gives something within `error` of `value`."""

    __array_ufunc__ = None  # NumPy then leaves `array * bounded` to this class.

    def __init__(self, value: Any, error: Any = 0.0, *, is_nearest: bool = False) -> None:
        self.value: Array = np.asarray(value, np.float64)
        self.error: Array = np.asarray(error, np.float64)
        # One operation on exact operands has only one right result: the nearest float32.
        self.is_nearest = is_nearest
        if not self.is_exact and not np.isfinite(self.error).all():
            # An inf or NaN is exact. A number whose error is NaN could be anything.
            known = np.where(np.isnan(self.error), np.inf, self.error)
            self.error = np.where(np.isfinite(self.value), known, 0.0)

    @property
    def is_exact(self) -> bool:
        return self.error.ndim == 0 and bool(self.error == 0)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.value.shape

    @property
    def ndim(self) -> int:
        return self.value.ndim

    def ends(self, dtype: str) -> tuple[Array, Array]:
        """Returns the least and the greatest that a kernel may store. Rounding keeps the order."""
        error = 0.0 if self.is_nearest else self.error
        return stored(self.value - error, dtype), stored(self.value + error, dtype)

    def nearest_integers(self, by_way_of_half: bool = False) -> tuple[Array, Array]:
        """Returns the least and the greatest that a kernel may round to. A tie goes either way."""
        low, high = self.value - self.error, self.value + self.error
        if by_way_of_half:
            low = np.minimum(low, _arrays.rounded(low, "float16"))
            high = np.maximum(high, _arrays.rounded(high, "float16"))
        return np.ceil(low - 0.5), np.floor(high + 0.5)

    def error_if_stored(self, dtype: str, centre: Array) -> Array:
        low, high = (end.astype(np.float64) for end in self.ends(dtype))
        return np.asarray(np.maximum(high - centre, centre - low))

    def moved(self, move: Callable[[Array], Array]) -> "Bounded":
        """`move` rearranges elements, and computes nothing."""
        error = 0.0 if self.is_exact else move(np.broadcast_to(self.error, self.shape))
        return Bounded(move(self.value), error, is_nearest=self.is_nearest)

    def reshape(self, *shape: Any) -> "Bounded":
        return self.moved(lambda array: array.reshape(*shape))

    def __getitem__(self, index: Any) -> "Bounded":
        return self.moved(lambda array: array[index])

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("the error analysis cannot follow this operation")

    __array__ = __bool__ = __iter__ = _refuse

    def __neg__(self) -> "Bounded":
        return Bounded(-self.value, self.error, is_nearest=self.is_nearest)

    def __abs__(self) -> "Bounded":
        return Bounded(np.abs(self.value), self.error, is_nearest=self.is_nearest)

    def __add__(self, operand: Any) -> "Bounded":
        other = _bounded(operand)
        is_nearest = self.is_exact and other.is_exact
        return _result(self.value + other.value, self.error + other.error, _BASIC, is_nearest)

    def __sub__(self, operand: Any) -> "Bounded":
        return self + -_bounded(operand)

    def __rsub__(self, operand: Any) -> "Bounded":
        return _bounded(operand) - self

    def __mul__(self, operand: Any) -> "Bounded":
        other, error = _bounded(operand), np.asarray(_UNDERFLOW)
        if not self.is_exact:
            error = error + self.error * (np.abs(other.value) + other.error)
        if not other.is_exact:
            error = error + other.error * np.abs(self.value)
        return _result(self.value * other.value, error, _BASIC)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, operand: Any) -> "Bounded":
        other = _bounded(operand)
        if not other.error.any() and (other.value == 1).all():
            return self.moved(lambda array: array / other.value)
        value = self.value / other.value
        least_divisor = np.maximum(np.abs(other.value) - other.error, 0)
        error = (self.error + np.abs(value) * other.error) / least_divisor
        return _result(value, error + _UNDERFLOW, _INEXACT)

    def __rtruediv__(self, operand: Any) -> "Bounded":
        return _bounded(operand) / self

    def __pow__(self, power: float) -> "Bounded":
        size = _monotonic(lambda v: np.maximum(v, 0) ** float(power), abs(self))
        # A kernel may take the exponential of a multiple of the logarithm.
        exponent = np.abs(np.log(np.maximum(size.value, _UNDERFLOW)))
        added = _EXP + _BASIC * abs(power) + 2 * _INEXACT * exponent
        return _result(self.value**power, size.error + _UNDERFLOW, added)

    def _compare(self, operand: Any, relation: Callable[[Array, Array], Array]) -> "Bounded":
        """A condition is 0 or 1, and has an error of 1 where it may come out either way."""
        other = _bounded(operand)
        reach = self.error + other.error
        in_doubt = (reach > 0) & (np.abs(self.value - other.value) <= reach)
        return Bounded(relation(self.value, other.value), in_doubt)

    def __lt__(self, operand: Any) -> "Bounded":
        return self._compare(operand, np.less)

    def __le__(self, operand: Any) -> "Bounded":
        return self._compare(operand, np.less_equal)

    def __gt__(self, operand: Any) -> "Bounded":
        return self._compare(operand, np.greater)

    def __ge__(self, operand: Any) -> "Bounded":
        return self._compare(operand, np.greater_equal)

    def __eq__(self, operand: Any) -> "Bounded":  # type: ignore[override]
        return self._compare(operand, np.equal)

    def __ne__(self, operand: Any) -> "Bounded":  # type: ignore[override]
        return self._compare(operand, np.not_equal)

    def __invert__(self) -> "Bounded":
        return Bounded(1 - self.value, self.error)

    def __and__(self, other: "Bounded") -> "Bounded":
        return Bounded(self.value * other.value, np.maximum(self.error, other.error))

    def __or__(self, other: "Bounded") -> "Bounded":
        return ~(~self & ~other)


def _bounded(operand: Any) -> Bounded:
    """A kernel has a formula's numbers in float32."""
    if isinstance(operand, Bounded):
        return operand
    value = np.asarray(operand, np.float64)
    return Bounded(value, np.abs(value.astype(np.float32) - value))


def _result(value: Array, inherited: Any, added: Any, is_nearest: bool = False) -> Bounded:
    """`added` is the operation's relative error, on what it may have been given."""
    error = np.abs(value) + inherited
    error *= added
    error += inherited
    return Bounded(value, error, is_nearest=is_nearest)


def _monotonic(function: Callable[[Array], Array], x: Bounded) -> Bounded:
    """Such a function is furthest from its value at one end of its argument's range."""
    value = function(x.value)
    if x.is_exact:
        return Bounded(value)
    below, above = (np.abs(function(end) - value) for end in (x.value - x.error, x.value + x.error))
    return Bounded(value, np.maximum(below, above))


@dataclass(frozen=True)
class BoundedArrays:
    """The `Arrays` protocol on `Bounded`."""

    # For a 16-bit result, a kernel may use shorter polynomials.
    coarse_fits: bool
    # Such a kernel may also take a mean only once, and a backward pass reads the saved one.
    coarse_means: bool
    standard: None = None

    def cast(self, x: Any, dtype: str) -> Bounded:
        return _bounded(x) if dtype == "float64" else self.rounded(x, dtype)

    def rounded(self, x: Any, dtype: str) -> Bounded:
        """It removes the error, unless that may decide between two neighbours."""
        x = _bounded(x)
        value = _arrays.rounded(x.value, dtype)
        return Bounded(value, x.error_if_stored(dtype, value))

    def round(self, x: Any) -> Bounded:
        x = _bounded(x)
        value, (low, high) = np.rint(x.value), x.nearest_integers()
        return Bounded(value, np.maximum(high - value, value - low))

    def as_integers(self, x: Any, dtype: str) -> Bounded:
        limits = np.iinfo(dtype)
        return self.at_most(self.at_least(self.round(x), limits.min), limits.max)

    def constant(self, x: Bounded) -> Bounded:
        """This marks a shift or a scale that cancels, so most of its error cancels too."""
        if self.coarse_means:
            return Bounded(x.value, np.minimum(x.error, _INEXACT * np.abs(x.value)))
        return Bounded(x.value, x.error * 2 * _RUN_ROUNDINGS * _ROUNDING)

    def largest(self, x: Bounded, axes: tuple[int, ...]) -> Bounded:
        return _monotonic(lambda array: _arrays.largest(array, axes), x)

    def total(self, x: Bounded, axes: tuple[int, ...], keepdim: bool) -> Bounded:
        """Each level of additions rounds partial sums that hold all the terms between them."""
        count = max(1, math.prod(x.shape[axis] for axis in axes))
        depth = min(count - 1, math.log2(count) + _RUN_ROUNDINGS)
        inherited = x.moved(lambda array: _arrays.total(array, axes, keepdim))
        magnitudes = _arrays.total(np.abs(x.value), axes, keepdim) + inherited.error
        return Bounded(inherited.value, inherited.error + depth * _ROUNDING * magnitudes)

    def mean(self, x: Bounded, axes: tuple[int, ...]) -> Bounded:
        total = self.total(x, axes, True)
        count = math.prod(x.shape[axis] for axis in axes)
        return _result(total.value / count, total.error / count + _UNDERFLOW, _INEXACT)

    def spread(self, x: Bounded, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Bounded:
        return x.moved(lambda array: _arrays.spread(array, new_axes, shape))

    def at_least(self, x: Bounded, bound: float) -> Bounded:
        limit = _bounded(bound)
        value = np.maximum(x.value, limit.value)
        if x.is_exact:
            return Bounded(value, limit.error)
        is_cut = x.value + x.error <= limit.value
        return Bounded(value, np.where(is_cut, 0.0, x.error) + limit.error)

    def at_most(self, x: Bounded, bound: float) -> Bounded:
        return -self.at_least(-x, -bound)

    def magnitude(self, x: Bounded) -> Bounded:
        return abs(x)

    def where(self, condition: Any, x: Any, otherwise: Any) -> Bounded:
        condition, x, otherwise = map(_bounded, (condition, x, otherwise))
        either = np.abs(x.value - otherwise.value) + np.maximum(x.error, otherwise.error)
        error = np.where(condition.value, x.error, otherwise.error)
        value = np.where(condition.value, x.value, otherwise.value)
        return Bounded(value, np.where(condition.error, either, error))

    def join(self, parts: tuple[Bounded, ...]) -> Bounded:
        errors = tuple(np.broadcast_to(part.error, part.shape) for part in parts)
        return Bounded(_arrays.join(tuple(part.value for part in parts)), _arrays.join(errors))

    def one_hot(self, labels: Array, classes: int, ignore_index: int) -> Array:
        """It accepts any label, as a device does."""
        return np.asarray(labels[..., None] == np.arange(classes))

    def sqrt(self, x: Any) -> Bounded:
        x = _bounded(x)
        root = _monotonic(lambda array: np.sqrt(np.maximum(array, 0)), x)
        return _result(np.sqrt(x.value), root.error, _INEXACT)

    def log(self, x: Any) -> Bounded:
        """Near 1, a logarithm is only as good as one of a rounded argument."""
        logarithm = _monotonic(np.log, _bounded(x))
        return _result(logarithm.value, logarithm.error + _BASIC, _INEXACT)

    def _exponent(self, x: Bounded) -> Bounded:
        """An exponential's relative error is one of its argument, which is also put into base 2."""
        added = _SIXTEEN_BIT_EXP if self.coarse_fits else _EXP
        return _result(x.value, x.error + added, _BASIC)

    def exp(self, x: Any) -> Bounded:
        exponent = self._exponent(_bounded(x))
        value = np.exp(exponent.value)
        return Bounded(value, np.exp(exponent.value + exponent.error) - value + _UNDERFLOW)

    def sigmoid(self, x: Bounded) -> Bounded:
        share = _monotonic(_arrays.sigmoid, self._exponent(x))
        return _result(share.value, share.error + _UNDERFLOW, _BASIC + _INEXACT)

    def erfc(self, x: Bounded) -> Bounded:
        value = _arrays.erfc(x.value)
        nearest_to_zero = np.maximum(np.abs(x.value) - x.error, 0)
        steepest = 2 / math.sqrt(math.pi) * np.exp(-(nearest_to_zero**2))
        tail = np.minimum(value, 2 - value)
        fit = np.minimum(_ERFC_MOST, _ERFC_OF_TAIL * tail + _ERFC_LEAST)
        if self.coarse_fits:
            fit = fit + _SIXTEEN_BIT_ERFC_OF_TAIL * tail
        return _result(value, steepest * x.error + fit, _BASIC)

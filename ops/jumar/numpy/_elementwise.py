"""Comparisons, choices and elementary functions: NumPy's on the CPU, and CANN's on an NPU.

A term is converted wherever CANN's header does not list its dtype for the operator. Given only
numbers, a function returns a Python number, which later takes the type of any array that it meets.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jumar.numpy._array import BOOL, FLOAT16, INT8, Array, device_of, implements, unsupported
from jumar.numpy._terms import Term, Terms, is_number

Compute = Callable[[Terms], Array]


def _function(ufunc: np.ufunc, compute: Compute) -> Callable[..., Any]:
    name = ufunc.__name__

    def call(out: Array | None, **terms: Term) -> Any:
        if out is None and all(map(is_number, terms.values())):
            return ufunc(*terms.values()).item()
        return compute(Terms(name, out, **terms))

    def unary(x: Term, out: Array | None = None) -> Any:
        return call(out, x=x)

    def binary(a: Term, b: Term, out: Array | None = None) -> Any:
        return call(out, a=a, b=b)

    function: Callable[..., Any] = unary if ufunc.nin == 1 else binary
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"As `numpy.{name}`."
    return implements(ufunc)(function)


def _elementary(ufunc: np.ufunc, builtin: str) -> Callable[..., Any]:
    def compute(terms: Terms) -> Array:
        dtype = FLOAT16 if terms.dtype() in (BOOL, INT8) else terms.dtype(is_inexact=True)
        return terms.compute(ufunc, builtin, dtype, dtype)

    return _function(ufunc, compute)


def _in_own_type(ufunc: np.ufunc, builtin: str) -> Callable[..., Any]:
    return _function(ufunc, lambda terms: terms.compute(ufunc, builtin, *[terms.dtype()] * 2))


def _rounding(ufunc: np.ufunc, builtin: str) -> Callable[..., Any]:
    def compute(terms: Terms) -> Array:
        if (dtype := terms.dtype()).kind == "f":
            return terms.compute(ufunc, builtin, dtype, dtype)
        return terms.stored(terms.values[0].copy())

    return _function(ufunc, compute)


def _comparison(ufunc: np.ufunc, builtin: str) -> Callable[..., Any]:
    def compute(terms: Terms) -> Array:
        dtype = terms.dtype()
        return terms.compute(ufunc, builtin, INT8 if dtype == BOOL else dtype, BOOL)

    return _function(ufunc, compute)


def _logical(ufunc: np.ufunc, bitwise: np.ufunc, builtin: str) -> Callable[..., Any]:
    """Also serves the bitwise function, and so its operator, for bools."""

    def compute(terms: Terms) -> Array:
        return terms.compute(ufunc, builtin, BOOL, BOOL)

    def compute_bitwise(terms: Terms) -> Array:
        if terms.dtype() != BOOL:
            raise unsupported(f"{bitwise.__name__} of {terms.dtype()}")
        return compute(terms)

    _function(bitwise, compute_bitwise)
    return _function(ufunc, compute)


def _composed(ufunc: np.ufunc, formula: Callable[[Array], Array]) -> Callable[..., Any]:
    return _function(ufunc, lambda terms: terms.stored(formula(terms.values[0])))


exp, expm1 = _elementary(np.exp, "Exp"), _elementary(np.expm1, "Expm1")
log, log1p = _elementary(np.log, "Log"), _elementary(np.log1p, "Log1p")
log2, log10 = _elementary(np.log2, "Log2"), _elementary(np.log10, "Log10")
sin, arcsin = _elementary(np.sin, "Sin"), _elementary(np.arcsin, "Asin")
cos, arccos = _elementary(np.cos, "Cos"), _elementary(np.arccos, "Acos")
tan, arctan = _elementary(np.tan, "Tan"), _elementary(np.arctan, "Atan")
sinh, cosh = _elementary(np.sinh, "Sinh"), _elementary(np.cosh, "Cosh")
tanh, sqrt = _elementary(np.tanh, "Tanh"), _elementary(np.sqrt, "Sqrt")
rint = _elementary(np.rint, "Round")
floor, ceil = _rounding(np.floor, "Floor"), _rounding(np.ceil, "Ceil")
absolute = _in_own_type(np.absolute, "Abs")
maximum, minimum = _in_own_type(np.maximum, "Maximum"), _in_own_type(np.minimum, "Minimum")

equal, not_equal = _comparison(np.equal, "EqTensor"), _comparison(np.not_equal, "NeTensor")
less, less_equal = _comparison(np.less, "LtTensor"), _comparison(np.less_equal, "LeTensor")
greater = _comparison(np.greater, "GtTensor")
greater_equal = _comparison(np.greater_equal, "GeTensor")
isfinite = _comparison(np.isfinite, "IsFinite")
isnan = _composed(np.isnan, lambda x: x != x)
isinf = _composed(np.isinf, lambda x: ~isfinite(x) & (x == x))

logical_and = _logical(np.logical_and, np.bitwise_and, "LogicalAnd")
logical_or = _logical(np.logical_or, np.bitwise_or, "LogicalOr")
logical_xor = _logical(np.logical_xor, np.bitwise_xor, "NeTensor")
logical_not = _logical(np.logical_not, np.invert, "LogicalNot")


def _power(terms: Terms) -> Array:
    base, exponent = terms.values
    dtype = INT8 if terms.dtype() == BOOL else terms.dtype()
    if dtype.kind == "i" and (np.any(exponent < 0) if math.prod(terms.shape) else False):
        raise ValueError("power: an integer cannot be raised to a negative integer")
    if is_number(exponent) and exponent == 2:  # A product is exact, and CANN's power is not.
        base = base.astype(dtype, copy=False)
        return terms.stored(base * base)
    return terms.compute(np.power, "PowTensorTensor", dtype, dtype)


def _sign(x: Array) -> Array:
    """CANN's own is 0 for NaN."""
    if x.dtype == BOOL:
        raise TypeError("sign: NumPy has none for bools")
    return where(x < 0, -1, where(x > 0, 1, absolute(x)))


power, sign = _function(np.power, _power), _composed(np.sign, _sign)
square = _composed(np.square, lambda x: power(x.astype(INT8) if x.dtype == BOOL else x, 2))


@implements(np.where)
def where(condition: Term, x: Term, y: Term) -> Array:
    terms = Terms("where", condition=condition, x=x, y=y)
    dtype = terms.dtype(first=1)
    return terms.compute(np.where, "SWhere", (BOOL, dtype, dtype), dtype)


@implements(np.clip)
def clip(a: Array, a_min: Term | None = None, a_max: Term | None = None) -> Array:
    device_of("clip", a=a)
    raised: Array = a if a_min is None else maximum(a, a_min)
    result: Array = raised if a_max is None else minimum(raised, a_max)
    return a.copy() if result is a else result


@implements(np.round, np.around)
def round(a: Array, decimals: int = 0) -> Array:
    """Takes a tie to the even neighbour."""
    device_of("round", a=a)
    if a.dtype.kind == "i":
        if decimals < 0:
            raise unsupported("rounding integers to tens")
        return a.copy()
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        result: Array = rint(a / scale) * scale
    else:
        result = rint(a * scale) / scale if decimals else rint(a)
    return result

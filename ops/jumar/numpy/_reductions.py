"""Reduces along axes. Sums of floats run on our kernel, and accumulate in float32."""

import builtins
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jumar.numpy._arithmetic import run_kernel
from jumar.numpy._array import (
    BOOL,
    FLOAT16,
    FLOAT32,
    INT64,
    Array,
    Axis,
    checked_dtype,
    device_of,
    implements,
    wrap,
)
from jumar.numpy._devices import CPU
from jumar.numpy._dispatch import run
from jumar.numpy._elementwise import sqrt
from jumar.numpy._views import checked_axis


def _axes(function: str, a: Array, axis: Axis) -> tuple[int, ...]:
    device_of(function, a=a)
    given = range(a.ndim) if axis is None else axis if isinstance(axis, Sequence) else (axis,)
    axes = tuple(checked_axis(function, each, a.ndim) for each in given)
    if len(set(axes)) < len(axes):
        raise ValueError(f"{function}: axis must not repeat, got {axis}")
    return axes


def _shape(a: Array, axes: tuple[int, ...], keepdims: bool) -> tuple[int, ...]:
    return tuple(1 if k in axes else n for k, n in enumerate(a.shape) if keepdims or k not in axes)


def _reduce(
    in_numpy: Callable[..., Any], builtin: str, a: Array, axis: Axis, keepdims: bool, *options: Any
) -> Array:
    """The result has the array's dtype."""
    axes = _axes(in_numpy.__name__, a, axis)
    shape, device = _shape(a, axes, keepdims), a._device
    if not axes:
        return a.copy()
    if device is CPU or not a.size:  # NumPy knows what an empty reduction gives, if anything.
        values = a._data if device is CPU else np.empty(a.shape, a.dtype)
        data = device.upload(np.asarray(in_numpy(values, axes), a.dtype))
    else:
        data = device.compute(
            builtin, _shape(a, axes, True), a.dtype, a._data, axes, True, *options
        )
    return wrap(device, data).reshape(shape)


def _total(function: str, a: Array, axis: Axis, dtype: DTypeLike | None, keepdims: bool) -> Array:
    device_of(function, a=a)
    usual = a.dtype if a.dtype.kind == "f" else INT64 if function == "sum" else FLOAT32
    result = usual if dtype is None else checked_dtype(function, dtype)
    if function == "sum" and result.kind != "f":
        wide = a.astype(result, copy=False).astype(INT64, copy=False)
        return _reduce(np.sum, "ReduceSum", wide, axis, keepdims, INT64).astype(result, copy=False)
    if result.kind != "f" or (a.dtype.kind == "i" and dtype is None):
        raise TypeError(
            f"{function}: the dtype must be float32 or float16, got "
            f"{a.dtype if dtype is None else result}. Cure: pass one of those as dtype."
        )
    a = a if a.dtype.kind == "f" else a.astype(FLOAT32)
    if isinstance(axis, Sequence) and not axis:  # NumPy sums no axis then, and reduce_sum all.
        return run_kernel("multiply", a, 1.0, result)
    try:
        total: Array = run(
            "reduce_sum", (a,), (axis, keepdims, result if function == "sum" else FLOAT32)
        )
    except (TypeError, ValueError, IndexError) as error:
        message = str(error).replace("reduce_sum: dim", f"{function}: axis")
        raise type(error)(message.replace("reduce_sum: keepdim", f"{function}: keepdims")) from None
    if function == "sum":
        return total
    return run_kernel("divide", total, a.size // total.size if total.size else math.nan, result)


@implements(np.sum)
def sum(
    a: Array, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    return _total("sum", a, axis, dtype, keepdims)


@implements(np.mean)
def mean(
    a: Array, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    return _total("mean", a, axis, dtype, keepdims)


def _variance(function: str, a: Array, axis: Axis, ddof: float, keepdims: bool) -> Array:
    """Takes two passes in float32, so that a large mean does not cost the accuracy."""
    axes = _axes(function, a, axis)
    if a.dtype.kind == "i":
        raise TypeError(
            f"{function}: NumPy's result for {a.dtype} is float64, which jumar.numpy does not "
            'have. Cure: call .astype("float32") or .numpy().'
        )
    deviations = a - mean(a, axes, FLOAT32, keepdims=True)
    deviations *= deviations
    count = math.prod(a.shape[k] for k in axes)
    return sum(deviations, axes, keepdims=keepdims) / builtins.max(count - ddof, 0)


@implements(np.var)
def var(a: Array, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    variance = _variance("var", a, axis, ddof, keepdims)
    return variance.astype(FLOAT16) if a.dtype == FLOAT16 else variance


@implements(np.std)
def std(a: Array, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False) -> Array:
    deviation: Array = sqrt(_variance("std", a, axis, ddof, keepdims))
    return deviation.astype(FLOAT16) if a.dtype == FLOAT16 else deviation


@implements(np.max, np.amax)
def max(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return _reduce(np.max, "Amax", a, axis, keepdims)


@implements(np.min, np.amin)
def min(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    return _reduce(np.min, "Amin", a, axis, keepdims)


@implements(np.any)
def any(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    device_of("any", a=a)
    return _reduce(np.any, "Any", a.astype(BOOL, copy=False), axis, keepdims)


@implements(np.all)
def all(a: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    device_of("all", a=a)
    return _reduce(np.all, "All", a.astype(BOOL, copy=False), axis, keepdims)


def _place_of(
    in_numpy: Callable[..., Any],
    extreme: Callable[..., Array],
    a: Array,
    axis: int | None,
    keepdims: bool,
) -> Array:
    name = in_numpy.__name__
    device = device_of(name, a=a)
    axes = _axes(name, a, None if axis is None else (axis,))
    shape = _shape(a, axes, keepdims)
    a, along = (a.reshape(-1), 0) if axis is None else (a, axes[0])
    if device is CPU or not a.size:
        values = a._data if device is CPU else np.empty(a.shape, a.dtype)
        data = device.upload(np.asarray(in_numpy(values, along), INT64))
    else:
        # CANN's header lists only floats for ArgMax, and does not say that a NaN wins, as in NumPy.
        is_extreme = ((a == extreme(a, along, keepdims=True)) | (a != a)).astype(FLOAT16)
        kept = _shape(a, (along,), True)
        data = device.compute("ArgMax", kept, INT64, is_extreme._data, along, True)
    return wrap(device, data).reshape(shape)


@implements(np.argmax)
def argmax(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _place_of(np.argmax, max, a, axis, keepdims)


@implements(np.argmin)
def argmin(a: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    return _place_of(np.argmin, min, a, axis, keepdims)

"""Computes the four operations and the matrix product, with NumPy 2's rules for types."""

from functools import lru_cache
from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import DECLARED
from jumar._operators.dtypes import ABSENT, CODES
from jumar._runtime.backend import choice
from jumar.numpy._array import (
    ARITHMETIC_DTYPES,
    FLOAT16,
    FLOAT32,
    INT32,
    Array,
    device_of,
    implements,
    unsupported,
    wrap,
)
from jumar.numpy._devices import CPU

Term = Array | float | np.number[Any]

# These are the codes of a result's dtype. The kernel itself knows that integers give integers.
_CODES = {FLOAT32: CODES["float32"], FLOAT16: CODES["float16"], INT32: ABSENT}
_BETWEEN_ARRAYS = {
    name: _core.Kernel(name, [False, ABSENT], [0.0])
    for name, operator in DECLARED.items()
    if operator.numpy_only
}


@lru_cache(maxsize=1024)
def _kernel(name: str, swapped: bool, dtype: np.dtype[Any], number: str) -> _core.Kernel:
    """The number is in hexadecimal, because -0.0 would be the same key as 0.0."""
    return _core.Kernel(name, [swapped, _CODES[dtype]], [float.fromhex(number)])


def _result_dtype(name: str, x: np.dtype[Any], other: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any]
    for term in (x, other.dtype) if isinstance(other, Array) else (x,):
        if term not in ARITHMETIC_DTYPES:
            raise unsupported(f"{name} of {term}")
    if isinstance(other, (Array, np.generic)):
        dtype = np.promote_types(x, other.dtype)
    else:  # A Python number has a kind and no width.
        dtype = np.dtype("float64") if x == INT32 and isinstance(other, float) else x
    if name == "divide" and dtype.kind != "f":
        dtype = np.dtype("float64")
    if dtype not in (FLOAT32, FLOAT16, INT32):
        raise TypeError(
            f"{name}: NumPy's result for {x} and {getattr(other, 'dtype', type(other).__name__)} "
            f"is {dtype}, which jumar.numpy does not have. "
            "Cure: use float32 arrays, and Python's numbers."
        )
    return dtype


def _number(name: str, value: Any, dtype: np.dtype[Any]) -> float:
    if dtype == INT32 and not -(2**31) <= value < 2**31:
        raise OverflowError(f"{name}: {value} is out of bounds for int32")
    return float(dtype.type(value))


def run_kernel(
    name: str,
    x: Array,
    other: Array | float,
    dtype: np.dtype[Any],
    swapped: bool = False,
    out: Array | None = None,
) -> Array:
    """Computes in float32 or int32, and rounds to `dtype`."""
    data, number = (other._data, 0.0) if isinstance(other, Array) else (None, float(other))
    if choice.name == "reference" and x._device is CPU:
        _core.log_reference(name)
        working = INT32 if dtype == INT32 else FLOAT32
        terms = tuple(np.asarray(t, working) for t in (x._data, number if data is None else data))
        with np.errstate(all="ignore"):
            result = np.asarray(getattr(np, name)(*(terms[::-1] if swapped else terms)), dtype)
        if out is not None:
            np.copyto(out._data, result)
    else:
        kernel = _kernel(name, swapped, dtype, number.hex())
        into = None if out is None else out._data
        (result,) = x._device.run(DECLARED[name], kernel, (x._data, data), 1, into)
    return wrap(x._device, result) if out is None else out


def _combine(name: str, a: Any, b: Any, out: Array | None) -> Array:
    if (
        type(a) is type(b) is Array
        and out is None
        and a._device is b._device
        and a._data.dtype is b._data.dtype
        and (a._data.dtype.kind == "f" or (a._data.dtype == INT32 and name != "divide"))
        and a._data.shape == b._data.shape
        and choice.name != "reference"
    ):  # The checks below would take longer than a small call.
        inputs = a._data, b._data
        (result,) = a._device.run(DECLARED[name], _BETWEEN_ARRAYS[name], inputs, 1, None)
        return wrap(a._device, result)

    # NumPy hands its own scalars to a ufunc as arrays of no axes.
    a, b = (t[()] if isinstance(t, np.ndarray) and t.ndim == 0 else t for t in (a, b))
    named = {
        key: t for key, t in (("a", a), ("b", b)) if not isinstance(t, (int, float, np.number))
    }
    device_of(name, **(named or {"a": a}), **({} if out is None else {"out": out}))
    swapped = "a" not in named
    x, other = (b, a) if swapped else (a, b)
    dtype, shape = _result_dtype(name, x.dtype, other), x.shape
    if not isinstance(other, Array):
        other = _number(name, other, dtype)
    elif other.shape != shape:
        try:
            shape = np.broadcast_shapes(shape, other.shape)
        except ValueError:
            raise ValueError(
                f"{name}: the shapes {shape} and {other.shape} do not broadcast"
            ) from None
    if out is not None:
        if out.shape != shape:
            raise ValueError(f"{name}: out must have the shape {shape}, got {out.shape}")
        if out.dtype != dtype and (out.dtype, dtype) != (FLOAT16, FLOAT32):
            raise TypeError(f"{name}: out must be {dtype}, got {out.dtype}")
        dtype = out.dtype
    return run_kernel(name, x, other, dtype, swapped, out)


@implements(np.add)
def add(a: Term, b: Term, out: Array | None = None) -> Array:
    return _combine("add", a, b, out)


@implements(np.subtract)
def subtract(a: Term, b: Term, out: Array | None = None) -> Array:
    return _combine("subtract", a, b, out)


@implements(np.multiply)
def multiply(a: Term, b: Term, out: Array | None = None) -> Array:
    return _combine("multiply", a, b, out)


@implements(np.divide)
def divide(a: Term, b: Term, out: Array | None = None) -> Array:
    return _combine("divide", a, b, out)


def converted(function: str, x: Array, dtype: np.dtype[Any]) -> Array:
    if dtype == x.dtype:
        return x
    if "i" in (dtype.kind, x.dtype.kind):
        raise TypeError(
            f"{function}: {x.dtype} cannot become {dtype} on a device. "
            "Cure: convert it with .numpy().astype."
        )
    return run_kernel("multiply", x, 1.0, dtype)


@implements(np.matmul)
def matmul(a: Array, b: Array) -> Array:
    """Uses the vendor's operator on an NPU, and NumPy on the CPU. An array has one to six axes."""
    device = device_of("matmul", a=a, b=b)
    for x in (a, b):
        if x.dtype.kind == "i":
            raise TypeError(f"matmul: the arrays must be float32 or float16, got {x.dtype}")
    if not (1 <= a.ndim <= 6 and 1 <= b.ndim <= 6):
        raise ValueError(f"matmul: each array must have 1 to 6 axes, got {a.shape} and {b.shape}")
    left, right = (1, *a.shape)[a.ndim > 1 :], b.shape + (1,) * (b.ndim == 1)
    mismatch = ValueError(f"matmul: the shapes {a.shape} and {b.shape} do not fit")
    if left[-1] != right[-2]:
        raise mismatch
    try:
        batch = np.broadcast_shapes(left[:-2], right[:-2])
    except ValueError:
        raise mismatch from None
    dtype, shape = np.promote_types(a.dtype, b.dtype), (*batch, left[-2], right[-1])
    if a.size and b.size:
        first, second = (converted("matmul", x, dtype)._data for x in (a, b))
        product = device.matmul(first.reshape(left), second.reshape(right), shape)
    else:
        product = device.zeros(shape, dtype)
    remaining = left[-2:-1] * (a.ndim > 1) + right[-1:] * (b.ndim > 1)
    return wrap(device, product.reshape(batch + remaining))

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
    BOOL,
    FLOAT16,
    FLOAT32,
    INT32,
    Array,
    device_of,
    implements,
    wrap,
)
from jumar.numpy._devices import CPU
from jumar.numpy._terms import Term, Terms, number_as

# These are the codes of a result's dtype. The kernel itself knows that integers give integers.
_CODES = {FLOAT32: CODES["float32"], FLOAT16: CODES["float16"], INT32: ABSENT}
_BETWEEN_ARRAYS = {
    name: _core.Kernel(name, [False, ABSENT], [0.0])
    for name, operator in DECLARED.items()
    if operator.numpy_only
}
# CANN computes for the other integers. Its sum and difference take a factor for the second term.
_BUILTINS: dict[str, tuple[Any, ...]] = {
    "add": ("Add", np.int64(1)),
    "subtract": ("Sub", np.int64(1)),
    "multiply": ("Mul",),
}


@lru_cache(maxsize=1024)
def _kernel(name: str, swapped: bool, dtype: np.dtype[Any], number: str) -> _core.Kernel:
    """The number is in hexadecimal, because -0.0 would be the same key as 0.0."""
    return _core.Kernel(name, [swapped, _CODES[dtype]], [float.fromhex(number)])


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

    terms = Terms(name, out, a=a, b=b)
    dtype = terms.dtype(is_inexact=name == "divide")
    if dtype not in ARITHMETIC_DTYPES:
        if (name, dtype) == ("subtract", BOOL):
            raise TypeError("subtract: NumPy does not subtract bools. Cure: use the ^ operator.")
        builtin, *alpha = _BUILTINS[name]
        if dtype == BOOL:
            builtin, alpha = "LogicalOr" if name == "add" else "LogicalAnd", []
        return terms.compute(getattr(np, name), builtin, dtype, dtype, *alpha)
    swapped = not isinstance(a, Array)
    x, other = (
        (t if t.dtype in ARITHMETIC_DTYPES else t.astype(dtype))
        if isinstance(t, Array)
        else number_as(name, t, dtype).item()
        for t in terms.values[:: -1 if swapped else 1]
    )
    assert isinstance(x, Array)
    if out is not None:
        if out.dtype != dtype and (out.dtype, dtype) != (FLOAT16, FLOAT32):
            return terms.stored(run_kernel(name, x, other, dtype, swapped))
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


@implements(np.negative)
def negative(x: Array, out: Array | None = None) -> Array:
    device_of("negative", x=x)
    if x.dtype == BOOL:
        raise TypeError("negative: NumPy does not negate bools. Cure: use the ~ operator.")
    return multiply(x, -1, out)


def converted(function: str, x: Array, dtype: np.dtype[Any]) -> Array:
    """Unlike `astype`, it refuses what could lose a value unnoticed."""
    if dtype == x.dtype:
        return x
    if dtype.kind == "i" and not np.can_cast(x.dtype, dtype):
        raise TypeError(
            f"{function}: {x.dtype} cannot become {dtype} unchecked. Cure: call .astype."
        )
    is_between_floats = dtype.kind == x.dtype.kind == "f"
    return run_kernel("multiply", x, 1.0, dtype) if is_between_floats else x.astype(dtype)


@implements(np.matmul)
def matmul(a: Array, b: Array) -> Array:
    """Uses the vendor's operator on an NPU, and NumPy on the CPU. An array has one to six axes."""
    device = device_of("matmul", a=a, b=b)
    for x in (a, b):
        if x.dtype.kind != "f":
            raise TypeError(
                f"matmul: the arrays must be float32 or float16, got {x.dtype}. Cure: call .astype."
            )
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
        first, second = (converted("matmul", x, dtype) for x in (a, b))
        product = device.matmul(first.reshape(left)._data, second.reshape(right)._data, shape)
    else:
        product = device.zeros(shape, dtype)
    remaining = left[-2:-1] * (a.ndim > 1) + right[-1:] * (b.ndim > 1)
    return wrap(device, product.reshape(batch + remaining))

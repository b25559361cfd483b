"""Makes arrays, and moves them between devices."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from jumar.numpy._arithmetic import add, converted
from jumar.numpy._array import ARITHMETIC_DTYPES, Array, checked_dtype, device_of, implements, wrap
from jumar.numpy._conversion import shared, to_ndarray
from jumar.numpy._devices import CPU, device_named

Shape = int | Sequence[int]

# NumPy 1 has no more, so an array with more could not come back to the host.
_MOST_AXES = 32


def asarray(a: Any, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Puts `a` on a device. By default an Array stays put, and `set_device` places the rest.

    On the CPU it shares the memory of an ndarray or a torch tensor that has the dtype.
    """
    if isinstance(a, Array):
        if device is None or device_named(device) is a._device:
            return a if dtype is None else converted("asarray", a, checked_dtype("asarray", dtype))
        a = a.numpy()
    array = to_ndarray(a, dtype)
    target = device_named(device)
    return wrap(target, target.upload(array))


def from_dlpack(x: Any) -> Array:
    """Returns an array on the CPU that shares the memory of a host tensor."""
    if isinstance(x, Array) and x._device is CPU:
        return x
    return asarray(x if isinstance(x, np.ndarray) else shared(x), device="cpu")


def _new(function: str, shape: Shape, dtype: DTypeLike, device: str | None) -> Array:
    try:
        sizes = tuple(
            map(operator.index, shape if isinstance(shape, (Sequence, np.ndarray)) else (shape,))
        )
    except TypeError:
        raise TypeError(f"{function}: shape must be an int or ints, got {shape!r}") from None
    if min(sizes, default=0) < 0 or len(sizes) > _MOST_AXES:
        raise ValueError(
            f"{function}: shape must have up to {_MOST_AXES} sizes, none negative, got {sizes}"
        )
    checked = checked_dtype(function, "float32" if dtype is None else dtype)
    target = device_named(device)
    return wrap(target, (target.empty if function == "empty" else target.zeros)(sizes, checked))


def empty(shape: Shape, dtype: DTypeLike = "float32", *, device: str | None = None) -> Array:
    return _new("empty", shape, dtype, device)


def zeros(shape: Shape, dtype: DTypeLike = "float32", *, device: str | None = None) -> Array:
    return _new("zeros", shape, dtype, device)


def ones(shape: Shape, dtype: DTypeLike = "float32", *, device: str | None = None) -> Array:
    array = _new("ones", shape, dtype, device)
    if array.dtype not in ARITHMETIC_DTYPES:
        return asarray(np.ones(array.shape, array.dtype), device=array.device)
    if array._device is not CPU:
        return add(array, 1, out=array)
    array._data.fill(1)
    return array


@implements(np.reshape)
def reshape(a: Array, shape: Shape) -> Array:
    device_of("reshape", a=a)
    return a.reshape(shape)

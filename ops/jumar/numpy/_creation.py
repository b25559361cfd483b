"""Makes arrays, and moves them between devices."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jumar.numpy._arithmetic import converted
from jumar.numpy._array import Array, checked_dtype, device_of, implements, wrap
from jumar.numpy._conversion import shared, to_ndarray
from jumar.numpy._devices import CPU, device_named
from jumar.numpy._views import stack

Shape = int | Sequence[int]

# NumPy 1 has no more, so an array with more could not come back to the host.
_MOST_AXES = 32


def _holds_arrays(a: Any) -> bool:
    """Looks only at the first item, so that a long list of numbers costs nothing."""
    return (
        isinstance(a, (list, tuple))
        and bool(a)
        and (isinstance(a[0], Array) or _holds_arrays(a[0]))
    )


def asarray(a: Any, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Puts `a` on a device. By default an Array stays put, and `set_device` places the rest.

    On the CPU it shares the memory of an ndarray or a torch tensor that has the dtype.
    """
    if isinstance(a, Array):
        if device is None or device_named(device) is a._device:
            return a if dtype is None else converted("asarray", a, checked_dtype("asarray", dtype))
        a = a.numpy()
    elif _holds_arrays(a):
        return stack([asarray(part, dtype, device=device) for part in a])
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
    return wrap(target, (target.zeros if "zeros" in function else target.empty)(sizes, checked))


def empty(shape: Shape, dtype: DTypeLike = "float32", *, device: str | None = None) -> Array:
    return _new("empty", shape, dtype, device)


def zeros(shape: Shape, dtype: DTypeLike = "float32", *, device: str | None = None) -> Array:
    return _new("zeros", shape, dtype, device)


def ones(shape: Shape, dtype: DTypeLike = "float32", *, device: str | None = None) -> Array:
    array = _new("ones", shape, dtype, device)
    array[...] = 1
    return array


def full(
    shape: Shape, fill_value: Any, dtype: DTypeLike | None = None, *, device: str | None = None
) -> Array:
    if dtype is None:
        dtype = (
            fill_value if isinstance(fill_value, Array) else to_ndarray(fill_value, None)
        ).dtype
    array = _new("full", shape, dtype, device)
    array[...] = fill_value
    return array


def _like(function: str, a: Array, dtype: DTypeLike | None) -> Array:
    device_of(function, a=a)
    return _new(function, a.shape, a.dtype if dtype is None else dtype, a.device)


@implements(np.empty_like)
def empty_like(a: Array, dtype: DTypeLike | None = None) -> Array:
    return _like("empty_like", a, dtype)


@implements(np.zeros_like)
def zeros_like(a: Array, dtype: DTypeLike | None = None) -> Array:
    return _like("zeros_like", a, dtype)


@implements(np.ones_like)
def ones_like(a: Array, dtype: DTypeLike | None = None) -> Array:
    return full_like(a, 1, dtype)


@implements(np.full_like)
def full_like(a: Array, fill_value: Any, dtype: DTypeLike | None = None) -> Array:
    array = _like("full_like", a, dtype)
    array[...] = fill_value
    return array


def arange(
    start: float,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> Array:
    """NumPy computes the values on the host. As in `asarray`, they are float32 or int32."""
    values = np.arange(start, stop, step, None if dtype is None else checked_dtype("arange", dtype))
    usual = "float32" if values.dtype.kind == "f" else "int32"
    return asarray(values, usual if dtype is None else dtype, device=device)


def array(a: Any, dtype: DTypeLike | None = None, *, device: str | None = None) -> Array:
    """Is `asarray`, but never shares memory."""
    result = asarray(a, dtype, device=device)
    return result.copy() if result is a or result._device is CPU else result


def asnumpy(a: Any) -> NDArray[Any]:
    """Gives `a.numpy()` of an Array, and `numpy.asarray` of anything else."""
    return a.numpy() if isinstance(a, Array) else np.asarray(a)


@implements(np.copy)
def copy(a: Array) -> Array:
    device_of("copy", a=a)
    return a.copy()


@implements(getattr(np, "astype", None))  # NumPy 1 has only the method.
def astype(a: Array, dtype: DTypeLike, *, copy: bool = True) -> Array:
    device_of("astype", a=a)
    return a.astype(dtype, copy=copy)

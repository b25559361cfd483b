"""Basic indexing and assignment, and the functions that rearrange or join arrays."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from jumar.numpy._array import Array, checked_dtype, device_of, implements, unsupported, wrap
from jumar.numpy._conversion import to_ndarray
from jumar.numpy._terms import is_number, number_as


def checked_axis(function: str, axis: Any, rank: int) -> int:
    if not -rank <= (number := operator.index(axis)) < rank:
        raise IndexError(f"{function}: axis must be from {-rank} to {rank - 1}, got {number}")
    return number % rank


def _item(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    is_mask = isinstance(item, bool) or getattr(item, "dtype", None) == np.bool_
    if is_mask or isinstance(item, (list, tuple)) or getattr(item, "ndim", 0):
        raise unsupported("indexing by arrays or masks")
    try:
        return operator.index(item)
    except TypeError:
        raise IndexError(f"an index must be an int, a slice, ... or None, got {item!r}") from None


def _view(a: Array, key: Any) -> tuple[Array, bool]:
    """Also says whether NumPy would give a scalar, which shares no memory."""
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    # NumPy checks the key, on an array that takes no memory.
    is_scalar = np.isscalar(np.broadcast_to(np.int8(0), a.shape)[tuple(items)])
    rest = a.ndim - sum(item is not None and item is not ... for item in items)
    place = items.index(...) if ... in items else len(items)
    items[place : place + 1] = [slice(None)] * rest
    return wrap(a._device, a._device.index(a._data, tuple(items))), is_scalar


@implements(operator.getitem)
def _get(a: Array, key: Any) -> Array:
    view, is_scalar = _view(a, key)
    return view.copy() if is_scalar else view


@implements(operator.setitem)
def _set(a: Array, key: Any, value: Any) -> None:
    target, device = _view(a, key)[0], a._device
    if is_number(value):
        device.fill(target._data, number_as("assignment", value, a.dtype))
        return
    if not isinstance(value, Array):
        value = wrap(device, device.upload(to_ndarray(value, a.dtype)))
    device_of("assignment", target=target, value=value)
    shape = value.shape
    while len(shape) > target.ndim and shape[0] == 1:
        shape = shape[1:]
    fits = zip(reversed(shape), reversed(target.shape), strict=False)
    if len(shape) > target.ndim or any(size not in (1, wanted) for size, wanted in fits):
        raise ValueError(
            f"assignment: the shape {value.shape} does not broadcast to {target.shape}"
        )
    device.assign(target._data, value.reshape(shape)._data)


@implements(np.reshape)
def reshape(a: Array, shape: int | Sequence[int]) -> Array:
    device_of("reshape", a=a)
    return a.reshape(shape)


@implements(np.ravel)
def ravel(a: Array) -> Array:
    """As in NumPy, it shares the memory only of a contiguous array."""
    device = device_of("ravel", a=a)
    return (a if device.is_contiguous(a._data) else a.copy()).reshape(-1)


@implements(np.transpose)
def transpose(a: Array, axes: Sequence[int] | None = None) -> Array:
    device = device_of("transpose", a=a)
    given = reversed(range(a.ndim)) if axes is None else axes
    order = tuple(checked_axis("transpose", axis, a.ndim) for axis in given)
    if sorted(order) != list(range(a.ndim)):
        raise ValueError(f"transpose: axes must name each of {a.ndim} axes once, got {axes}")
    return wrap(device, device.transpose(a._data, order))


def _parts(function: str, arrays: Sequence[Array]) -> list[Array]:
    if not (parts := list(arrays)):
        raise ValueError(f"{function}: there must be at least one array")
    device_of(function, **{f"array {k}": part for k, part in enumerate(parts)})
    return parts


@implements(np.concatenate)
def concatenate(arrays: Sequence[Array], axis: int | None = 0) -> Array:
    parts = _parts("concatenate", arrays)
    if axis is None:
        parts, axis = [part.reshape(-1) for part in parts], 0
    first = parts[0]
    axis = checked_axis("concatenate", axis, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for part in parts:
        if (part.ndim, part.shape[:axis], part.shape[axis + 1 :]) != (first.ndim, before, after):
            raise ValueError(
                f"concatenate: the shapes {first.shape} and {part.shape} differ beside axis {axis}"
            )
    dtype = checked_dtype("concatenate", reduce(np.promote_types, (part.dtype for part in parts)))
    shape = (*before, sum(part.shape[axis] for part in parts), *after)
    joined, start = wrap(first._device, first._device.empty(shape, dtype)), 0
    for part in parts:
        joined[(*[slice(None)] * axis, slice(start, start + part.shape[axis]))] = part
        start += part.shape[axis]
    return joined


@implements(np.stack)
def stack(arrays: Sequence[Array], axis: int = 0) -> Array:
    parts = _parts("stack", arrays)
    if len(shapes := dict.fromkeys(part.shape for part in parts)) > 1:
        raise ValueError(
            f"stack: the arrays must have one shape, got {', '.join(map(str, shapes))}"
        )
    axis = checked_axis("stack", axis, parts[0].ndim + 1)
    return concatenate([part[(*[slice(None)] * axis, None)] for part in parts], axis)

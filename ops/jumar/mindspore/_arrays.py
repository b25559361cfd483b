"""The `Arrays` protocol in MindSpore."""

import math

import mindspore
import numpy as np
from mindspore import Tensor, Type, ops

magnitude, sqrt, log, where = ops.abs, ops.sqrt, ops.log, ops.where
erfc, sigmoid, constant, round = ops.erfc, ops.sigmoid, ops.stop_gradient, ops.round
standard = None


@ops.constexpr
def dtype_named(name: str) -> Type:
    return getattr(mindspore, "bool_" if name == "bool" else name)


def cast(x: Tensor, dtype: str) -> Tensor:
    return ops.cast(x, dtype_named(dtype))


def exp(x: Tensor) -> Tensor:
    """MindSpore's own is a coarse approximation on the CPU."""
    return ops.pow(Tensor(math.e, x.dtype), x)


def rounded(x: Tensor, dtype: str) -> Tensor:
    near = ops.cast(cast(x, dtype), x.dtype)
    return ops.select(near == x, x, x + constant(near - x))


@ops.constexpr
def _limits(dtype: str) -> tuple[Tensor, Tensor, float]:
    """Returns the least and the greatest integer, and the first size that does not fit."""
    end = 2 ** (int(dtype[3:]) - 1)
    return Tensor(np.array(-end, dtype)), Tensor(np.array(end - 1, dtype)), float(end)


def as_integers(x: Tensor, dtype: str) -> Tensor:
    least, greatest, end = _limits(dtype)
    if not ops.is_floating_point(x):
        wide = ops.cast(x, mindspore.int64)
        return cast(ops.clamp(wide, cast(least, "int64"), cast(greatest, "int64")), dtype)
    near = round(constant(x))
    inside = cast(where(magnitude(near) < end, near, ops.zeros_like(near)), dtype)
    return where(near >= end, greatest, where(near <= -end, least, inside))


def largest(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return ops.ReduceMax(True)(x, axes) if axes else x


def total(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    return ops.ReduceSum(keepdim)(x, axes) if axes else x


def mean(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return ops.ReduceMean(True)(x, axes)


def _movable(x: Tensor) -> Tensor:
    """MindSpore's graphs have no CPU kernels that reshape bfloat16."""
    return ops.cast(x, mindspore.float32) if x.dtype == mindspore.bfloat16 else x


def as_scalar(x: Tensor) -> Tensor:
    return ops.cast(_movable(x).reshape(()), x.dtype)


def spread(x: Tensor, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    moved = _movable(x)
    for axis in new_axes:
        moved = ops.expand_dims(moved, axis)
    return ops.cast(ops.broadcast_to(moved, shape), x.dtype)


# MindSpore's maximum and minimum drop a NaN.
def at_least(x: Tensor, bound: float) -> Tensor:
    return ops.masked_fill(x, x < bound, bound)


def at_most(x: Tensor, bound: float) -> Tensor:
    return ops.masked_fill(x, x > bound, bound)


def join(parts: tuple[Tensor, ...]) -> Tensor:
    return ops.cat(parts, -1)


def one_hot(labels: Tensor, classes: int, ignore_index: int) -> Tensor:
    """A graph cannot raise an error, so a label that is out of range gives NaN."""
    return labels[..., None] == ops.arange(classes, dtype=labels.dtype)

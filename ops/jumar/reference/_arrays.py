"""The `Arrays` protocol in NumPy."""

import math
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from jumar._operators.cross_entropy import label_error

Array = NDArray[Any]

magnitude, sqrt, exp = np.abs, np.sqrt, np.exp
log, where, round = np.log, np.where, np.rint
erfc = np.vectorize(math.erfc, otypes=[np.float64])
standard = None


def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def cast(x: Array, dtype: str) -> Array:
    return np.asarray(x).astype(dtype_named(dtype), copy=False)


def rounded(x: Array, dtype: str) -> Array:
    return cast(x, dtype).astype(x.dtype)


def as_integers(x: Array, dtype: str) -> Array:
    x, limits = np.asarray(x), np.iinfo(dtype)
    if x.dtype.kind in "biu":
        return cast(np.clip(cast(x, "int64"), limits.min, limits.max), dtype)
    near, end = np.rint(cast(x, "float64")), -float(limits.min)
    inside = cast(np.where(np.abs(near) < end, near, 0), dtype)
    inside[near >= end], inside[near <= -end] = limits.max, limits.min
    return inside


def largest(x: Array, axes: tuple[int, ...]) -> Array:
    return np.asarray(x.max(axes, keepdims=True, initial=-np.inf))


def total(x: Array, axes: tuple[int, ...], keepdim: bool) -> Array:
    return np.asarray(x.sum(axes, keepdims=keepdim))


def mean(x: Array, axes: tuple[int, ...]) -> Array:
    return total(x, axes, True) / math.prod(x.shape[axis] for axis in axes)


def spread(x: Array, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def constant(x: Array) -> Array:
    return x


def at_least(x: Array, bound: float) -> Array:
    return np.asarray(np.maximum(x, bound))


def at_most(x: Array, bound: float) -> Array:
    return np.asarray(np.minimum(x, bound))


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def join(parts: tuple[Array, ...]) -> Array:
    return np.concatenate(parts, -1)


def one_hot(labels: Array, classes: int, ignore_index: int) -> Array:
    if (wrong := labels[((labels < 0) | (labels >= classes)) & (labels != ignore_index)]).size:
        raise label_error(int(wrong[0]), classes)
    return np.asarray(labels[..., None] == np.arange(classes))

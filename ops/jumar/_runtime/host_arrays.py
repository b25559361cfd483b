"""Describes NumPy's arrays to the native module."""

import os
from functools import cache
from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import dtypes
from jumar._runtime.native import Adapter, Layout
from jumar.reference._arrays import Array, dtype_named

DTYPES = dtypes.by_code(dtype_named)
CODES = {dtype_named(name): code for name, code in dtypes.CODES.items()}


def _describe(array: Array) -> Layout | None:
    """Serves bfloat16, which the native module cannot read through the buffer protocol."""
    if array.dtype not in CODES or any(step % array.itemsize for step in array.strides):
        return None
    strides = tuple(step // array.itemsize for step in array.strides)
    return array.ctypes.data, CODES[array.dtype], array.shape, strides


def _new_empty(like: Array, *shape: int, size: tuple[()] = (), dtype: Any = None) -> Array:
    return np.empty(shape or size, like.dtype if dtype is None else dtype)


@cache
def _threads() -> int:
    asked, cores = os.environ.get("OMP_NUM_THREADS", ""), len(os.sched_getaffinity(0))
    return min(int(asked), cores) if asked.isdecimal() and int(asked) else cores


ARRAYS = _core.ArrayLibrary(
    Adapter(
        types=(np.ndarray,),
        dtypes=DTYPES,
        describe=_describe,
        contiguous=np.ascontiguousarray,
        empty_like=np.empty_like,
        new_empty=_new_empty,
        threads=_threads,
    )
)

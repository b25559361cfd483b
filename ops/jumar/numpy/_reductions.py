"""Computes sums and means, which accumulate in float32."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from jumar.numpy._arithmetic import run_kernel
from jumar.numpy._array import FLOAT32, Array, Axis, checked_dtype, device_of, implements
from jumar.numpy._dispatch import run


def _reduce(function: str, a: Array, axis: Axis, dtype: DTypeLike | None, keepdims: bool) -> Array:
    device_of(function, a=a)
    result = a.dtype if dtype is None else checked_dtype(function, dtype)
    for each in (a.dtype, result):
        if each.kind == "i":
            raise TypeError(f"{function}: the dtype must be float32 or float16, got {each}")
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
    return _reduce("sum", a, axis, dtype, keepdims)


@implements(np.mean)
def mean(
    a: Array, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
) -> Array:
    return _reduce("mean", a, axis, dtype, keepdims)

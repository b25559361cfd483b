"""NumPy's arrays for the NPU and the CPU, with NumPy's results. It imports no framework."""

# ruff: noqa: E402, F401
from typing import TYPE_CHECKING as _TYPE_CHECKING

import numpy as _np
from numpy import bool_, e, float16, float32, inf, int8, int32, int64, nan, newaxis, pi

from jumar._runtime.backend import check_default as _check_default

_check_default()

from jumar.numpy import _functions, random
from jumar.numpy._arithmetic import add, divide, matmul, multiply, negative, subtract
from jumar.numpy._array import Array
from jumar.numpy._array import missing as _missing
from jumar.numpy._creation import (
    arange,
    array,
    asarray,
    asnumpy,
    astype,
    copy,
    empty,
    empty_like,
    from_dlpack,
    full,
    full_like,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from jumar.numpy._devices import set_device, synchronize
from jumar.numpy._elementwise import (
    absolute,
    arccos,
    arcsin,
    arctan,
    ceil,
    clip,
    cos,
    cosh,
    equal,
    exp,
    expm1,
    floor,
    greater,
    greater_equal,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    not_equal,
    power,
    rint,
    round,
    sign,
    sin,
    sinh,
    sqrt,
    square,
    tan,
    tanh,
    where,
)
from jumar.numpy._functions import *  # noqa: F403
from jumar.numpy._losses import cross_entropy, linear_cross_entropy
from jumar.numpy._reductions import all, any, argmax, argmin, max, mean, min, std, sum, var
from jumar.numpy._views import concatenate, ravel, reshape, stack, transpose

abs, sync = absolute, synchronize

# `import *` must not replace Python's own functions, or its modules `array`, `copy` and `random`.
__all__ = [
    "Array",
    "absolute",
    "add",
    "arange",
    "arccos",
    "arcsin",
    "arctan",
    "argmax",
    "argmin",
    "asarray",
    "asnumpy",
    "astype",
    "bool_",
    "ceil",
    "clip",
    "concatenate",
    "cos",
    "cosh",
    "cross_entropy",
    "divide",
    "e",
    "empty",
    "empty_like",
    "equal",
    "exp",
    "expm1",
    "float16",
    "float32",
    "floor",
    "from_dlpack",
    "full",
    "full_like",
    "greater",
    "greater_equal",
    "inf",
    "int8",
    "int32",
    "int64",
    "isfinite",
    "isinf",
    "isnan",
    "less",
    "less_equal",
    "linear_cross_entropy",
    "log",
    "log1p",
    "log2",
    "log10",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "multiply",
    "nan",
    "negative",
    "newaxis",
    "not_equal",
    "ones",
    "ones_like",
    "pi",
    "power",
    "ravel",
    "reshape",
    "rint",
    "set_device",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "stack",
    "std",
    "subtract",
    "sum",
    "sync",
    "synchronize",
    "tan",
    "tanh",
    "transpose",
    "var",
    "where",
    "zeros",
    "zeros_like",
]
__all__ += _functions.__all__

if not _TYPE_CHECKING:  # A type checker would take every name to exist.

    def __getattr__(name: str) -> object:
        raise _missing(__name__, name, _np)

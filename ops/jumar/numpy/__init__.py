"""A small array for the NPU and the CPU, with NumPy's results. It imports no framework."""

from jumar._runtime.backend import check_default as _check_default

_check_default()

from jumar.numpy._arithmetic import add, divide, matmul, multiply, subtract  # noqa: E402
from jumar.numpy._array import Array  # noqa: E402
from jumar.numpy._creation import asarray, empty, from_dlpack, ones, reshape, zeros  # noqa: E402
from jumar.numpy._devices import set_device, synchronize  # noqa: E402
from jumar.numpy._functions import (  # noqa: E402
    add_layer_norm,
    add_rms_norm,
    gelu,
    layer_norm,
    layer_norm_gelu,
    reduce_sum,
    rms_norm,
    softmax,
)
from jumar.numpy._reductions import mean, sum  # noqa: E402

__all__ = [
    "Array",
    "add",
    "add_layer_norm",
    "add_rms_norm",
    "asarray",
    "divide",
    "empty",
    "from_dlpack",
    "gelu",
    "layer_norm",
    "layer_norm_gelu",
    "matmul",
    "mean",
    "multiply",
    "ones",
    "reduce_sum",
    "reshape",
    "rms_norm",
    "set_device",
    "softmax",
    "subtract",
    "sum",
    "synchronize",
    "zeros",
]

"""A small array for the NPU and the CPU, with NumPy's results. It imports no framework."""

from jumar._runtime.backend import check_default as _check_default

_check_default()

from jumar.numpy import _functions  # noqa: E402
from jumar.numpy._arithmetic import add, divide, matmul, multiply, subtract  # noqa: E402
from jumar.numpy._array import Array  # noqa: E402
from jumar.numpy._creation import asarray, empty, from_dlpack, ones, reshape, zeros  # noqa: E402
from jumar.numpy._devices import set_device, synchronize  # noqa: E402
from jumar.numpy._functions import *  # noqa: E402, F403
from jumar.numpy._losses import cross_entropy, linear_cross_entropy  # noqa: E402
from jumar.numpy._reductions import mean, sum  # noqa: E402

__all__ = [
    "Array",
    "add",
    "asarray",
    "cross_entropy",
    "divide",
    "empty",
    "from_dlpack",
    "linear_cross_entropy",
    "matmul",
    "mean",
    "multiply",
    "ones",
    "reshape",
    "set_device",
    "subtract",
    "sum",
    "synchronize",
    "zeros",
]
__all__ += _functions.__all__

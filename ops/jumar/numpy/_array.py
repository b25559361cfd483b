"""Defines the array, which refuses whatever it cannot do on its device."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jumar.numpy._devices import CPU, Device

FLOAT32, FLOAT16, INT32 = ARITHMETIC_DTYPES = tuple(map(np.dtype, ("float32", "float16", "int32")))
# The other two are for the operators' arguments and results.
DTYPES = (*ARITHMETIC_DTYPES, np.dtype("int8"), np.dtype("int64"))

Axis = int | Sequence[int] | None

Function = TypeVar("Function", bound=Callable[..., "Array"])
Method = Callable[["Array", "Array | float"], "Array"]

# This maps each supported NumPy function to its implementation. The implementations need the class,
# so they are defined after it, and register themselves.
_OURS: dict[object, Callable[..., "Array"]] = {}


def implements(numpy_function: object) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _OURS[numpy_function] = function
        return function

    return register


def unsupported(what: str) -> TypeError:
    return TypeError(f"jumar.numpy does not support {what}. Cure: call .numpy() to use NumPy.")


def _refusing(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise unsupported(what)

    return refuse


def _operator_methods(ufunc: np.ufunc) -> tuple[Method, Method, Method]:
    """Returns the plain, the reflected and the in-place method of an arithmetic operator."""
    return (
        lambda self, other: _OURS[ufunc](self, other),
        lambda self, other: _OURS[ufunc](other, self),
        lambda self, other: _OURS[ufunc](self, other, out=self),
    )


class Array:
    """Values of float32, float16, int8, int32 or int64 on one device. `asarray` makes one."""

    __slots__ = ("__weakref__", "_data", "_device")
    _data: Any
    _device: Device

    def __init__(self) -> None:
        raise TypeError("make an Array with asarray, zeros, ones or empty")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._data.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        dtype: np.dtype[Any] = self._data.dtype
        return dtype

    @property
    def ndim(self) -> int:
        return len(self._data.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def device(self) -> str:
        return str(self._device.name)

    def numpy(self) -> NDArray[Any]:
        """Returns a copy from an NPU, once its work is over, or the same memory on the CPU."""
        array: NDArray[Any] = self._device.download(self._data)
        return array

    def reshape(self, *shape: int | Sequence[int]) -> "Array":
        """As in NumPy, it shares the memory if it can."""
        return wrap(self._device, self._data.reshape(shape[0] if len(shape) == 1 else shape))

    def sum(
        self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> "Array":
        return _OURS[np.sum](self, axis, dtype, keepdims=keepdims)

    def mean(
        self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> "Array":
        return _OURS[np.mean](self, axis, dtype, keepdims=keepdims)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array that has no axes")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"Array(shape={self.shape}, dtype={self.dtype}, device={self.device!r})"

    __add__, __radd__, __iadd__ = _operator_methods(np.add)
    __sub__, __rsub__, __isub__ = _operator_methods(np.subtract)
    __mul__, __rmul__, __imul__ = _operator_methods(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operator_methods(np.divide)

    def __matmul__(self, other: "Array") -> "Array":
        return _OURS[np.matmul](self, other)

    def __neg__(self) -> "Array":
        return _OURS[np.multiply](self, -1)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if ufunc not in _OURS or method != "__call__":
            raise unsupported(f"numpy.{ufunc.__name__}" + f".{method}" * (method != "__call__"))
        if unknown := kwargs.keys() - (set() if ufunc is np.matmul else {"out"}):
            raise unsupported(f"the argument {min(unknown)} of numpy.{ufunc.__name__}")
        return _OURS[ufunc](*inputs, **{key: out for key, (out,) in kwargs.items()})

    def __array_function__(
        self, function: Callable[..., Any], types: object, args: Any, kwargs: Any
    ) -> Any:
        if function in (np.shape, np.ndim, np.size) and len(args) == 1 and not kwargs:
            return getattr(self, function.__name__)
        if function not in _OURS:
            raise unsupported(f"numpy.{function.__name__}")
        return _OURS[function](*args, **kwargs)

    def _on_host(self, purpose: str) -> Any:
        if self._device is not CPU:
            raise unsupported(f"{purpose} of an array on {self.device}")
        return self.numpy()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Any:
        array = self._on_host("implicit copies to the host")
        return np.asarray(array, dtype) if copy is None else np.array(array, dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._on_host("DLPack export").__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._on_host("DLPack export").__dlpack_device__()

    # Python's defaults for some of these would give a wrong answer rather than none.
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refusing("comparisons")
    __bool__ = __float__ = __int__ = _refusing("conversion to a Python value")
    __getitem__ = __setitem__ = __iter__ = _refusing("indexing")
    __reduce_ex__ = _refusing("pickling or copying")
    __imatmul__ = _refusing("@=")


def wrap(device: Device, data: Any) -> Array:
    array = object.__new__(Array)
    array._device, array._data = device, data
    return array


def checked_dtype(function: str, value: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(value).newbyteorder("=")
    if dtype not in DTYPES:
        raise TypeError(
            f"{function}: the dtype must be float32, float16, int8, int32 or int64, got {dtype}. "
            "Cure: pass one of those as dtype."
        )
    return DTYPES[DTYPES.index(dtype)]


def device_of(function: str, **arrays: Any) -> Device:
    """Returns the one device that they must all be on."""
    first: Any = next(iter(arrays.values()))
    for name, array in arrays.items():
        if not isinstance(array, Array):
            raise TypeError(
                f"{function}: {name} must be a jumar.numpy.Array, got {type(array).__name__}. "
                "Cure: move it with asarray."
            )
        if array._device is not first._device:
            raise ValueError(
                f"{function}: {name} must be on {first.device}, got {array.device}. "
                "Cure: move it with asarray."
            )
    return first._device

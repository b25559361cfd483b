"""Defines the array, which refuses whatever it cannot do on its device."""

import inspect
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jumar.numpy._devices import CPU, Device

FLOAT32, FLOAT16, INT32 = ARITHMETIC_DTYPES = tuple(map(np.dtype, ("float32", "float16", "int32")))
# Our kernels do no arithmetic on these, so NumPy or CANN does.
BOOL, INT8, INT64 = map(np.dtype, ("bool", "int8", "int64"))
DTYPES = (*ARITHMETIC_DTYPES, BOOL, INT8, INT64)

Axis = int | Sequence[int] | None

Function = TypeVar("Function", bound=Callable[..., Any])
Method = Callable[["Array", "Array | float"], "Array"]

# This maps each supported NumPy function to its implementation. The implementations need the class,
# so they are defined after it, and register themselves.
_OURS: dict[object, Callable[..., Any]] = {}


_signature = cache(inspect.signature)


def implements(*numpy_functions: object) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        _OURS.update(dict.fromkeys(numpy_functions, function))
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


def _method(function: object) -> Callable[..., "Array"]:
    """Returns a method that passes the array, and its own arguments, to a function."""
    return lambda self, *args, **kwargs: _OURS[function](self, *args, **kwargs)


def _comparison(ufunc: np.ufunc) -> Any:
    """Python decides for None, so that it can be looked for in a list of arrays."""
    return lambda self, other: NotImplemented if other is None else _OURS[ufunc](self, other)


class Array:
    """Values of float32, float16, int8, int32, int64 or bool on one device. `asarray` makes one."""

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
        sizes = shape[0] if len(shape) == 1 else shape
        return wrap(self._device, self._device.reshape(self._data, sizes))

    def transpose(self, *axes: Any) -> "Array":
        is_one_argument = len(axes) == 1 and not isinstance(axes[0], int)
        result: Array = _OURS[np.transpose](self, axes[0] if is_one_argument else axes or None)
        return result

    @property
    def T(self) -> "Array":
        return self.transpose()

    def astype(self, dtype: DTypeLike, *, copy: bool = True) -> "Array":
        wanted = checked_dtype("astype", dtype)
        if wanted == self.dtype and not copy:
            return self
        data = self._device.empty(self.shape, wanted)
        self._device.assign(data, self._data)
        return wrap(self._device, data)

    def copy(self) -> "Array":
        return self.astype(self.dtype)

    def item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"only one element can become a Python value, got shape {self.shape}")
        return self.numpy().item()

    def tolist(self) -> Any:
        return self.numpy().tolist()

    ravel, clip, round = _method(np.ravel), _method(np.clip), _method(np.round)
    max, min, var, std = _method(np.max), _method(np.min), _method(np.var), _method(np.std)
    argmax, argmin = _method(np.argmax), _method(np.argmin)
    any, all = _method(np.any), _method(np.all)

    def sum(
        self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> "Array":
        total: Array = _OURS[np.sum](self, axis, dtype, keepdims=keepdims)
        return total

    def mean(
        self, axis: Axis = None, dtype: DTypeLike | None = None, *, keepdims: bool = False
    ) -> "Array":
        mean: Array = _OURS[np.mean](self, axis, dtype, keepdims=keepdims)
        return mean

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array that has no axes")
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Array":
        part: Array = _OURS[operator.getitem](self, key)
        return part

    def __setitem__(self, key: Any, value: Any) -> None:
        _OURS[operator.setitem](self, key, value)

    def __iter__(self) -> Iterator["Array"]:
        return (self[k] for k in range(len(self)))

    def __contains__(self, value: "Array | float") -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.shape or self.dtype.kind != "i":
            raise TypeError("only an integer array that has no axes can be an index")
        return int(self)

    def __copy__(self) -> "Array":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Array":
        return self.copy()

    def __str__(self) -> str:
        return str(self.numpy())

    def __format__(self, specification: str) -> str:
        return format(self.numpy(), specification)

    def __repr__(self) -> str:
        values = np.array2string(self.numpy(), separator=", ", prefix="Array(")
        shape = (
            "" if 0 < self.size <= np.get_printoptions()["threshold"] else f"shape={self.shape}, "
        )
        return f"Array({values}, {shape}dtype={self.dtype}, device={self.device!r})"

    __add__, __radd__, __iadd__ = _operator_methods(np.add)
    __sub__, __rsub__, __isub__ = _operator_methods(np.subtract)
    __mul__, __rmul__, __imul__ = _operator_methods(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operator_methods(np.divide)
    __pow__, __rpow__, __ipow__ = _operator_methods(np.power)
    __and__, __rand__, __iand__ = _operator_methods(np.bitwise_and)
    __or__, __ror__, __ior__ = _operator_methods(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operator_methods(np.bitwise_xor)
    __eq__, __ne__ = _comparison(np.equal), _comparison(np.not_equal)
    __lt__, __le__ = _comparison(np.less), _comparison(np.less_equal)
    __gt__, __ge__ = _comparison(np.greater), _comparison(np.greater_equal)

    def __matmul__(self, other: "Array") -> "Array":
        product: Array = _OURS[np.matmul](self, other)
        return product

    def __neg__(self) -> "Array":
        negated: Array = _OURS[np.negative](self)
        return negated

    def __abs__(self) -> "Array":
        magnitude: Array = _OURS[np.absolute](self)
        return magnitude

    def __invert__(self) -> "Array":
        inverse: Array = _OURS[np.invert](self)
        return inverse

    def __pos__(self) -> "Array":
        return self.copy()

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
        ours = _OURS[function]
        try:
            _signature(ours).bind(*args, **kwargs)
        except TypeError as error:
            raise unsupported(f"this call of numpy.{function.__name__} ({error})") from None
        return ours(*args, **kwargs)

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

    __reduce_ex__ = _refusing("pickling")
    __imatmul__ = _refusing("@=")
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _refusing("// and %")

    if not TYPE_CHECKING:  # A type checker would take every name to exist.

        def __getattr__(self, name: str) -> NoReturn:
            raise missing("Array", name, np.ndarray)


def missing(owner: str, name: str, peer: object) -> AttributeError:
    cure = ". Cure: call .numpy() to use NumPy's." if hasattr(peer, name) else ""
    return AttributeError(f"{owner} has no attribute {name!r}{cure}")


def wrap(device: Device, data: Any) -> Array:
    array = object.__new__(Array)
    array._device, array._data = device, data
    return array


def checked_dtype(function: str, value: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(value).newbyteorder("=")
    if dtype not in DTYPES:
        raise TypeError(
            f"{function}: the dtype must be float32, float16, int8, int32, int64 or bool, "
            f"got {dtype}. Cure: pass one of those as dtype."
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

"""The operands of an elementwise function: their device, their shape, and NumPy 2's promotion."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from jumar.numpy._array import BOOL, DTYPES, FLOAT32, INT32, INT64, Array, device_of, wrap
from jumar.numpy._devices import CPU

Term = Array | float | np.number[Any] | np.bool_
_NUMBERS = (int, float, np.integer, np.floating, np.bool_)


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS)


def number_as(function: str, value: Any, dtype: np.dtype[Any]) -> np.generic:
    """Raises for an integer that does not fit, which NumPy 1 would wrap."""
    if (
        dtype.kind == "i"
        and not np.iinfo(dtype).min <= (value := int(value)) <= np.iinfo(dtype).max
    ):
        raise OverflowError(f"{function}: {value} is out of bounds for {dtype}")
    number: np.generic = dtype.type(value)
    return number


class Terms:
    def __init__(self, function: str, out: Array | None = None, **terms: Any) -> None:
        # NumPy hands its own scalars to a ufunc as arrays of no axes.
        terms = {k: t[()] if isinstance(t, np.ndarray) else t for k, t in terms.items()}
        arrays = {name: term for name, term in terms.items() if not is_number(term)}
        self.function, self.values, self.out = function, tuple(terms.values()), out
        self.device = device_of(function, **arrays or terms, **{} if out is None else {"out": out})
        shapes = [array.shape for array in arrays.values()]
        try:
            self.shape = np.broadcast_shapes(*shapes) if len(set(shapes)) > 1 else shapes[0]
        except ValueError:
            listed = " and ".join(map(str, shapes))
            raise ValueError(f"{function}: the shapes {listed} do not broadcast") from None
        if out is not None and out.shape != self.shape:
            raise ValueError(f"{function}: out must have the shape {self.shape}, got {out.shape}")

    def dtype(self, first: int = 0, is_inexact: bool = False) -> np.dtype[Any]:
        """Promotes the terms from `first` on. A Python number has a kind, and no width."""
        terms = self.values[first:]
        typed = [term.dtype for term in terms if isinstance(term, (Array, np.generic))]
        untyped = {type(term) for term in terms if not isinstance(term, (Array, np.generic))}
        dtype: np.dtype[Any] = reduce(np.promote_types, typed, BOOL)
        if dtype.kind != "f" and (is_inexact or any(issubclass(t, float) for t in untyped)):
            # float32 holds a bool exactly, and is the type of Python's floats in `asarray`.
            dtype = FLOAT32 if dtype == BOOL else np.dtype("float64")
        elif dtype == BOOL and untyped - {bool}:
            dtype = INT64 if typed else INT32
        if dtype not in DTYPES:
            types = " and ".join(str(getattr(t, "dtype", type(t).__name__)) for t in terms)
            raise TypeError(
                f"{self.function}: NumPy's result for {types} is {dtype}, which jumar.numpy does "
                'not have. Cure: use Python\'s numbers, and .astype("float32") or .numpy().'
            )
        return DTYPES[DTYPES.index(dtype)]

    def data(self, place: int, dtype: np.dtype[Any]) -> Any:
        """Returns one term on the device, in this dtype."""
        term = self.values[place]
        if isinstance(term, Array):
            return term.astype(dtype, copy=False)._data
        data = self.device.empty((), dtype)
        self.device.fill(data, number_as(self.function, term, dtype))
        return data

    def compute(
        self,
        in_numpy: Callable[..., Any],
        builtin: str,
        working: np.dtype[Any] | tuple[np.dtype[Any], ...],
        dtype: np.dtype[Any],
        *options: Any,
    ) -> Array:
        """Converts the terms to `working`. CANN's operator takes the options after them."""
        dtypes = working if isinstance(working, tuple) else (working,) * len(self.values)
        data = [self.data(place, each) for place, each in enumerate(dtypes)]
        if self.device is not CPU:
            result = self.device.compute(builtin, self.shape, dtype, *data, *options)
        else:
            with np.errstate(all="ignore"):
                result = np.asarray(in_numpy(*data), dtype)
        return self.stored(wrap(self.device, result))

    def stored(self, result: Array) -> Array:
        """Returns the result, or `out` once it holds that."""
        if self.out is None:
            return result
        if not np.can_cast(result.dtype, self.out.dtype, "same_kind"):
            raise TypeError(f"{self.function}: out must be {result.dtype}, got {self.out.dtype}")
        self.device.assign(self.out._data, result._data)
        return self.out

"""Draws the tensors of a user's operator."""

import ml_dtypes
import numpy as np

from jumar._operators import Operator, Spec, Tensors
from jumar._operators.custom import is_integer
from jumar._verify.extremes import Extreme
from jumar.reference._arrays import Array, cast, dtype_named


def fitted(array: Array, dtype: str, name: str, *, may_overflow: bool = False) -> Array:
    """Converts an array that a user gave. It raises ValueError if that would invent values."""
    is_floating = array.dtype.kind == "f" or array.dtype.name == "bfloat16"
    if not is_integer(dtype):
        if not is_floating and array.dtype.kind not in "biu":
            raise ValueError(f"{name} must hold real numbers, got {array.dtype}")
        with np.errstate(over="ignore"):
            converted = cast(array, dtype)
        if not may_overflow and (np.isfinite(array) & ~np.isfinite(converted)).any():
            raise ValueError(f"{name} has a value that is too large for {dtype}")
    else:
        if array.dtype.kind not in "biu":
            raise ValueError(f"{name} must hold integers, got {array.dtype}")
        converted = cast(array, dtype)
        if (converted != array).any():
            raise ValueError(f"{name} has a value that is out of bounds for {dtype}")
    if not array.size:
        raise ValueError(f"{name} is empty, and so would not reach the kernel")
    return np.array(converted, order="C")


def _integers(random: np.random.Generator, spec: Spec, low: int, end: int) -> Array:
    values = random.integers(low, end, spec.shape)
    values.flat[0], values.flat[-1] = low, end - 1
    return cast(values, spec.dtype)


def draw(
    operator: Operator, specs: tuple[Spec, ...], seed: int, extreme: Extreme | None
) -> Tensors:
    """An int8 takes any value, and a wider integer is taken for an index."""
    custom, random = operator.custom, np.random.default_rng(seed)
    assert custom is not None

    def values(place: int, spec: Spec) -> Array:
        if spec.dtype == "int8":
            return _integers(random, spec, -128, 128)
        if is_integer(spec.dtype):
            bound = custom.index_bound(place, tuple(each.shape for each in specs))
            return _integers(random, spec, 0, bound)
        normal = np.asarray(random.standard_normal(spec.shape) + 0.125)
        largest = float(ml_dtypes.finfo(dtype_named(spec.dtype)).max)
        return cast(extreme.make(normal, largest) if extreme else normal, spec.dtype)

    drawn = tuple(values(place, spec) for place, spec in enumerate(specs))
    return _adapted(operator, drawn, extreme is not None)


def _adapted(operator: Operator, drawn: Tensors, is_extreme: bool) -> Tensors:
    if (adapt := operator.examples.adapt_inputs) is None:
        return drawn
    try:
        with np.errstate(all="ignore"):
            found = adapt(*drawn)
        arrays = tuple(found) if isinstance(found, (tuple, list)) else (found,)
        if len(arrays) != len(drawn):
            raise ValueError(f"it must return {len(drawn)} arrays, got {len(arrays)}")
        return tuple(
            fitted(np.asarray(array), old.dtype.name, tensor.name, may_overflow=is_extreme)
            for array, old, tensor in zip(arrays, drawn, operator.tensors, strict=True)
        )
    except Exception as error:
        kind = type(error).__name__
        raise ValueError(f"{operator.name}: adapt_inputs fails: {kind}: {error}") from error

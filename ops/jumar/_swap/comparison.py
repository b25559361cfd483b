"""Compares a model's outputs before and after a swap."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._verify.accuracy import relative_error
from jumar.reference._arrays import Array, dtype_named


class MismatchError(Exception):
    pass


class Outputs(NamedTuple):
    arrays: dict[str, Array]  # A key is a path into what the model returned.
    tolerance: float


def tensors_in(value: Any, tensor: type, path: str = "output") -> Iterator[tuple[str, Any]]:
    if isinstance(value, tensor):
        yield path, value
        return
    items: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, (tuple, list)):
        items = enumerate(value)
    elif dataclasses.is_dataclass(value):
        items = [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    for key, item in items:
        yield from tensors_in(item, tensor, f"{path}[{key!r}]")


def outputs_of(
    value: Any, tensor: type, to_array: Callable[[Any], Array], dtypes: set[str]
) -> Outputs:
    """Collects a model's outputs. It computes in `dtypes`, and in those of its outputs."""
    arrays = {path: to_array(item) for path, item in tensors_in(value, tensor)}
    if not arrays:
        raise ValueError(
            f"jumar.swap: the model must return tensors to compare, got {type(value).__name__}"
        )
    used = {"float32", *dtypes, *(array.dtype.name for array in arrays.values())}
    coarsest = max(float(ml_dtypes.finfo(dtype_named(d)).eps) for d in used & {*KERNEL_DTYPES})
    # Rounding differences grow through a deep model, so half of the digits must agree.
    return Outputs(arrays, coarsest**0.5)


def _change(before: Array, after: Array) -> float:
    if "float" not in before.dtype.name:
        return 0.0 if np.array_equal(before, after) else np.inf
    before, after = before.astype(np.float64), after.astype(np.float64)
    # Masked scores are at least this large, and would hide any change in the rest.
    masked = ~(np.abs(before) < 6e4) & np.isclose(before, after, rtol=0, atol=0, equal_nan=True)
    with np.errstate(invalid="ignore"):
        return relative_error(after[~masked], before[~masked])


def difference(before: Outputs, after: Outputs) -> float:
    def specs(outputs: Outputs) -> dict[str, Any]:
        return {path: (array.shape, array.dtype.name) for path, array in outputs.arrays.items()}

    if specs(before) != specs(after):
        raise MismatchError(f"the outputs changed from {specs(before)} to {specs(after)}")
    changes = {path: _change(array, after.arrays[path]) for path, array in before.arrays.items()}
    for path, change in changes.items():
        if not change <= before.tolerance:
            raise MismatchError(
                f"{path} changed by {change:.1e} of its size, "
                f"and rounding explains only {before.tolerance:.1e}"
            )
    return max(changes.values())

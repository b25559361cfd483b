"""Any operator's formula and gradient in float64."""

from typing import Any

import numpy as np

from jumar._operators import Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.declaration import cast_all
from jumar.reference import _arrays
from jumar.reference._arrays import Array


def dtype_name(value: Any) -> str | None:
    try:
        return _arrays.dtype_named(value).name
    except TypeError:
        return None


def specs_of(tensors: Tensors) -> Specs:
    return tuple(None if t is None else Spec(t.shape, t.dtype.name) for t in tensors)


def exact(
    operator: Operator, tensors: Tensors, attributes: Attributes, dtype: str = "float64"
) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(operator.formula(_arrays, cast_all(_arrays, tensors, dtype), attributes))


def exact_gradients(
    operator: Operator, dy: Array, tensors: Tensors, attributes: Attributes
) -> Tensors:
    wide = cast_all(_arrays, tensors, "float64")
    saved = wide if operator.backward_kernel else specs_of(wide)
    with np.errstate(all="ignore"):
        return operator.gradient(_arrays, _arrays.cast(dy, "float64"), saved, attributes)


def run(operator: Operator, tensors: Tensors, attributes: Attributes) -> Array:
    attributes = operator.parse(attributes, dtype_name)
    operator.check_types(tensors, (np.ndarray, np.generic), "a NumPy array")
    specs = specs_of(tensors)
    dtype = operator.outputs(specs, attributes)[0].dtype
    with np.errstate(all="ignore"):
        if first_dtype := operator.input_dtype(specs, attributes):
            tensors = (_arrays.cast(tensors[0], first_dtype), *tensors[1:])
        wide = "float64" if "float" in dtype else "complex128" if "complex" in dtype else dtype
        return _arrays.cast(exact(operator, tensors, attributes, wide), dtype)

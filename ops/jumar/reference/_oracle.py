"""Any operator's formula and gradient in float64."""

from typing import Any

import numpy as np

from jumar._operators import DECLARED, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.declaration import cast_all
from jumar.reference import _arrays


def dtype_name(value: Any) -> str | None:
    try:
        return _arrays.dtype_named(value).name
    except TypeError:
        return None


def specs_of(tensors: Tensors) -> Specs:
    return tuple(None if t is None else Spec(t.shape, t.dtype.name) for t in tensors)


def check_shapes(operator: Operator, shapes: list[tuple[int, ...]], outputs: Specs) -> None:
    if shapes != (declared := [spec.shape for spec in outputs if spec]):
        raise ValueError(
            f"{operator.name}: the formula gives the shapes {shapes}, and `shapes` {declared}"
        )


def _formula(operator: Operator, tensors: Tensors, attributes: Attributes, dtype: str) -> Tensors:
    specs = specs_of(tensors)
    outputs = operator.outputs(specs, attributes)
    settings = operator.settings(attributes, specs, outputs)
    with np.errstate(all="ignore"):
        results = operator.formula(_arrays, cast_all(_arrays, tensors, dtype), settings)
    if operator.custom:
        check_shapes(operator, [np.shape(result) for result in results], outputs)
    return tuple(None if result is None else np.asarray(result) for result in results)


def exact(
    operator: Operator, tensors: Tensors, attributes: Attributes, dtype: str = "float64"
) -> Tensors:
    """What the public function returns, computed in `dtype` and left in it."""
    return _formula(operator, tensors, attributes, dtype)[: operator.returned]


def exact_gradients(
    operator: Operator,
    dys: Tensors,
    tensors: Tensors,
    attributes: Attributes,
    dtype: str = "float64",
) -> Tensors:
    """One for each tensor. Below float64, a kept result is first rounded, as it is stored."""
    specs = specs_of(tensors)
    outputs = operator.outputs(specs, attributes)
    results: Tensors = (None,) * len(operator.results)
    if any(result >= 0 and outputs[result] for result, _ in operator.kept):
        results = _formula(operator, tensors, attributes, dtype)
    if dtype != "float64":
        pairs = zip(results, outputs, strict=False)
        results = tuple(_arrays.cast(r, s.dtype) if s and r is not None else None for r, s in pairs)
    kept = cast_all(_arrays, operator.keep(tensors, results), dtype)
    dys = cast_all(_arrays, (*dys, None)[: len(operator.results)], dtype)
    settings = operator.settings(attributes, specs, outputs)
    with np.errstate(all="ignore"):
        gradients = operator.gradient(
            _arrays, dys, specs_of(kept) if operator.gradient_is_view else kept, settings
        )
    return tuple(
        None if t is None else gradients[s] for t, s in zip(tensors, operator.slots, strict=True)
    )


def run(key: str, tensors: Tensors, attributes: Attributes) -> Any:
    operator = DECLARED[key]
    attributes = operator.parse(attributes, dtype_name)
    operator.check_types(tensors, (np.ndarray, np.generic), "a NumPy array")
    specs = specs_of(tensors)
    dtypes = [
        spec.dtype for spec in operator.outputs(specs, attributes)[: operator.returned] if spec
    ]
    wide = (
        "float64" if "float" in dtypes[0] else "complex128" if "complex" in dtypes[0] else dtypes[0]
    )
    with np.errstate(all="ignore"):
        if first_dtype := operator.input_dtype(specs, attributes):
            tensors = (_arrays.cast(tensors[0], first_dtype), *tensors[1:])
        results = tuple(map(_arrays.cast, exact(operator, tensors, attributes, wide), dtypes))
    return results if operator.returned > 1 else results[0]

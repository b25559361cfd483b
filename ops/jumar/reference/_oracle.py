"""Any operator's formula and gradient in float64."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import numpy as np

from jumar._operators import DECLARED, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.call import Call, Formula, cast_each, converted, prepare
from jumar.reference import _arrays

# While this is set, it gives the results of any call on NumPy's arrays, and no formula runs.
stand_in: ContextVar[Callable[[Call], Tensors] | None] = ContextVar("stand_in", default=None)


def dtype_name(value: Any) -> str | None:
    try:
        return _arrays.dtype_named(value).name
    except TypeError:
        return None


def specs_of(tensors: Tensors) -> Specs:
    return tuple(None if t is None else Spec(t.shape, t.dtype.name) for t in tensors)


def check_shapes(call: Call, shapes: list[tuple[int, ...]]) -> None:
    """A user's formula may disagree with the shape rule that was declared with it."""
    if call.operator.custom and shapes != (declared := [s.shape for s in call.outputs if s]):
        raise ValueError(
            f"{call.operator.name}: the formula gives the shapes {shapes}, and `shapes` {declared}"
        )


def _results(call: Call, tensors: Tensors, formula: Formula) -> Tensors:
    with np.errstate(all="ignore"):
        tensors = converted(_arrays, tensors, call.conversion)
        results = formula(_arrays, tensors)
    check_shapes(call, [np.shape(result) for result in results])
    return tuple(None if result is None else np.asarray(result) for result in results)


def exact(operator: Operator, tensors: Tensors, attributes: Attributes) -> Tensors:
    """Returns what the public function does, but leaves it in float64."""
    call = prepare(operator, specs_of(tensors), attributes)
    return _results(call, tensors, call.formula("float64"))[: operator.returned]


def exact_gradients(
    operator: Operator, dys: Tensors, tensors: Tensors, attributes: Attributes
) -> Tensors:
    """Returns a gradient in float64 for each tensor that is present and differentiable."""
    call = prepare(operator, specs_of(tensors), attributes)
    results: Tensors = (None,) * len(operator.results)
    if any(result >= 0 and call.outputs[result] for result, _ in operator.saved_inputs):
        results = _results(call, tensors, call.formula("float64"))
    saved = (
        tuple(Spec(t.shape, "float64") for t in tensors) if operator.gradient_is_view else tensors
    )
    with np.errstate(all="ignore"):
        inputs = operator.backward_inputs(dys, saved, results)
        gradients = call.gradient("float64")(_arrays, inputs)
    places = zip(tensors, operator.gradient_places, strict=True)
    return tuple(None if tensor is None else gradients[place] for tensor, place in places)


def rounded_results(call: Call, tensors: Tensors) -> Tensors:
    """Computes in the widest dtype of the call's kind, and rounds once."""
    dtype = call.working_dtype()
    wide = "float64" if "float" in dtype else "complex128" if "complex" in dtype else dtype
    with np.errstate(all="ignore"):
        results = _results(call, tensors, call.rounding_formula(wide))
        return cast_each(_arrays, results, call.result_dtypes)


def run(key: str, tensors: Tensors, attributes: Attributes) -> Any:
    operator = DECLARED[key]
    attributes = operator.parse(attributes, dtype_name)
    operator.check_types(tensors, (np.ndarray, np.generic), "a NumPy array")
    call, give = prepare(operator, specs_of(tensors), attributes), stand_in.get()
    results = give(call) if give else rounded_results(call, tensors)
    return results if operator.returned > 1 else results[0]

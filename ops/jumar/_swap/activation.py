"""Finds out whether a layer is SiLU or GELU, by comparing its results with the formulas."""

import numpy as np

from jumar._operators import OPERATORS
from jumar._swap.recognition import SAME, agree, normal
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar._swap.snapshot import Call, Snapshot
from jumar.reference._arrays import Array, cast
from jumar.reference._oracle import exact, exact_gradients

# Each has a shape, a scale of the input, and whether the layer is in training.
_TRIALS = (((2, 3, 5, 7), 0.25, True), ((14, 15), 1, False), ((2, 7, 15), 1e4, False))


def gated_operator(form: str) -> tuple[str, tuple[str, ...]]:
    """Returns the operator that multiplies by this activation of a gate, and its attributes."""
    return ("swiglu", ()) if form == "silu" else ("geglu", (form,))


def _predict(form: str, call: Call) -> list[Array]:
    """Returns the values and any gradient, as those of a gated product with ones."""
    name, attributes = gated_operator(form)
    operator, tensors = OPERATORS[name], (call.x, np.ones_like(call.x))
    (y,) = exact(operator, tensors, attributes)
    if call.dy is None:
        return [y]
    return [y, exact_gradients(operator, (call.dy,), tensors, attributes)[0]]


def recognise_activation(snapshot: Snapshot) -> str:
    """Returns "silu", or a GELU's `approximate`. It refuses any other layer."""
    values = np.linspace(-12, 12, 210, dtype=np.float32)
    # A layer may take a cheaper form when no gradient is needed.
    calls = [
        Call(values.reshape(shape) * np.float32(scale), {}, training, dy)
        for shape, scale, training in _TRIALS
        for dy in (normal(shape, 0), None)
    ]
    with refusing_on_failure():
        results = [snapshot(call) for call in calls]
        (half,) = snapshot(Call(cast(values, "float16"), {}))
    if not snapshot.shapes and half.dtype.name == "float16":
        for form in ("none", "tanh", "silu"):
            pairs = zip(results, calls, strict=True)
            if all(agree(found, _predict(form, call), SAME) for found, call in pairs):
                return form
    raise RefusalError("is neither SiLU nor GELU")

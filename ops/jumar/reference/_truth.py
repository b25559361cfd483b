"""Any operator's exact results and gradients, with the range that a right kernel's are in."""

from typing import NamedTuple

import numpy as np

from jumar._operators import Attributes, Operator, Tensors
from jumar.reference._arrays import Array, cast
from jumar.reference._bounded import Bounded, BoundedArrays
from jumar.reference._oracle import check_shapes, exact, specs_of

# What a user's formula is allowed, as a share of its results' size, if it cannot be analysed.
_UNANALYSED = 2.0**-16


class Truth(NamedTuple):
    value: Array  # in float64
    # The ends of each element's range, in the result's dtype.
    low: Array
    high: Array

    def converted(self, dtype: str) -> "Truth":
        with np.errstate(over="ignore"):
            return Truth(self.value, cast(self.low, dtype), cast(self.high, dtype))


def _truth(result: Bounded, dtype: str) -> Truth:
    if dtype == "int32":
        return Truth(result.value, result.value, result.value).converted(dtype)
    return Truth(result.value, *result.ends(dtype))


def _exactly(tensors: Tensors) -> Tensors:
    return tuple(None if tensor is None else Bounded(tensor) for tensor in tensors)


def _unanalysed(value: Array) -> Bounded:
    sizes = np.abs(value[np.isfinite(value)])
    return Bounded(value, _UNANALYSED * (np.abs(value) + sizes.max(initial=0)))


def _results(operator: Operator, tensors: Tensors, attributes: Attributes) -> Tensors:
    specs = specs_of(tensors)
    outputs = operator.outputs(specs, attributes)
    settings = operator.settings(attributes, specs, outputs)
    sixteen_bit = any(spec.dtype != "float32" for spec in outputs[:1] if spec)
    arrays = BoundedArrays(coarse_fits=sixteen_bit, coarse_means=sixteen_bit)
    if not operator.custom:
        return operator.formula(arrays, _exactly(tensors), settings)
    try:
        results = operator.formula(arrays, _exactly(tensors), settings)
    except (TypeError, AttributeError):
        # It uses more of NumPy than `Arrays` offers, or else this raises its own mistake again.
        return tuple(map(_unanalysed, exact(operator, tensors, attributes)))
    results = tuple(arrays.cast(result, "float64") for result in results)
    check_shapes(operator, [result.shape for result in results], outputs)
    return results


def truths(
    operator: Operator, tensors: Tensors, attributes: Attributes, dys: Tensors | None = None
) -> tuple[tuple[Truth | None, ...], tuple[Truth | None, ...]]:
    """One for each result and, given `dys`, one for each gradient that the backward kernel gives.

    That kernel is taken to read what a right forward kernel stored.
    """
    specs = specs_of(tensors)
    outputs = operator.outputs(specs, attributes)
    with np.errstate(all="ignore"):
        results = list(zip(_results(operator, tensors, attributes), outputs, strict=False))
        forward = tuple(spec and _truth(result, spec.dtype) for result, spec in results)
        if dys is None:
            return forward, ()
        as_stored = tuple(
            Bounded(result.value, result.error_if_stored(spec.dtype, result.value))
            if spec and any(index == kept for kept, _ in operator.kept)
            else None
            for index, (result, spec) in enumerate(results)
        )
        del results
        gradients = operator.gradient(
            BoundedArrays(coarse_fits=False, coarse_means=True),
            _exactly((*dys, None)[: len(operator.results)]),
            operator.keep(_exactly(tensors), as_stored),
            operator.settings(attributes, specs, outputs),
        )
        pairs = zip(gradients, operator.keep(specs, outputs), strict=True)
        return forward, tuple(spec and _truth(gradient, spec.dtype) for gradient, spec in pairs)

"""Any operator's exact results and gradients, with the range that a right kernel's are in."""

from typing import NamedTuple

import numpy as np

from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.arguments import Tensor
from jumar._operators.call import Call, prepare
from jumar.reference._arrays import Array, cast
from jumar.reference._bounded import Bounded, BoundedArrays
from jumar.reference._oracle import check_shapes, exact, specs_of

# A user's formula that cannot be analysed may be off by this share of its results' size.
_UNANALYSED = 2.0**-16


class Truth(NamedTuple):
    value: Array  # It is in float64.
    # These are the ends of each element's range, in the result's dtype.
    low: Array
    high: Array

    def converted(self, dtype: str) -> "Truth":
        with np.errstate(over="ignore"):
            return Truth(self.value, cast(self.low, dtype), cast(self.high, dtype))


def _truth(result: Bounded, dtype: str) -> Truth:
    if dtype.startswith("int"):
        return Truth(result.value, result.value, result.value).converted(dtype)
    return Truth(result.value, *result.ends(dtype))


def _exactly(declared: tuple[Tensor, ...], arrays: Tensors) -> Tensors:
    """An index has no error, and stays an array of integers."""
    return tuple(
        Bounded(array) if array is not None and tensor.role.is_floating else array
        for tensor, array in zip(declared, arrays, strict=False)
    )


def _unanalysed(value: Array) -> Bounded:
    sizes = np.abs(value[np.isfinite(value)])
    return Bounded(value, _UNANALYSED * (np.abs(value) + sizes.max(initial=0)))


def _results(call: Call, tensors: Tensors) -> Tensors:
    operator, sixteen_bit = call.operator, call.result_dtypes[0] != "float32"
    arrays = BoundedArrays(coarse_fits=sixteen_bit, coarse_means=sixteen_bit)
    try:
        results = call.formula(None)(arrays, _exactly(operator.tensors, tensors))
    except (TypeError, AttributeError):
        if not operator.custom:
            raise
        # It uses more of NumPy than `Arrays` offers, or else this raises its mistake again.
        return tuple(map(_unanalysed, exact(operator, tensors, call.attributes)))
    if operator.custom:
        results = tuple(arrays.cast(result, "float64") for result in results)
        check_shapes(call, [result.shape for result in results])
    return results


def truths(
    operator: Operator, tensors: Tensors, attributes: Attributes, dys: Tensors | None = None
) -> tuple[tuple[Truth | None, ...], tuple[Truth | None, ...]]:
    """Returns one for each result and, given `dys`, one for each output of the backward kernel.

    That kernel is taken to read what a right forward kernel stored.
    """
    call = prepare(operator, specs_of(tensors), attributes)
    with np.errstate(all="ignore"):
        results = list(zip(_results(call, tensors), call.outputs, strict=False))
        forward = tuple(spec and _truth(result, spec.dtype) for result, spec in results)
        if dys is None:
            return forward, ()
        as_stored = tuple(
            Bounded(result.value, result.error_if_stored(spec.dtype, result.value))
            if spec and any(index == saved.result for saved in operator.saved_inputs)
            else None
            for index, (result, spec) in enumerate(results)
        )
        del results
        inputs = operator.backward_inputs(
            _exactly(operator.outputs, dys), _exactly(operator.tensors, tensors), as_stored
        )
        arrays = BoundedArrays(coarse_fits=False, coarse_means=True)
        gradients = call.gradient(None)(arrays, inputs)
        saved = operator.inputs_to_save(call.inputs, call.outputs)
        pairs = zip(gradients, operator.like_gradients(call.outputs, saved), strict=True)
        return forward, tuple(None if g is None else _truth(g, spec.dtype) for g, spec in pairs)

"""Any operator's exact results and gradients, with the range that a right kernel's are in."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.arguments import Tensor
from jumar._operators.call import Call, prepare
from jumar._operators.custom import is_integer
from jumar.reference._arrays import Array, as_integers, cast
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


def _integer_truth(result: Bounded | Array, dtype: str) -> Truth:
    """A user's integer result is the formula's value, rounded and saturated."""
    if not isinstance(result, Bounded):
        exact = as_integers(result, dtype)
        return Truth(exact.astype(np.float64), exact, exact)
    # A 910B has no Cast from float to int8.
    low, high = result.nearest_integers(by_way_of_half=dtype == "int8")
    # NaN has no right integer.
    ends = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
    value = as_integers(result.value, dtype).astype(np.float64)
    return Truth(value, *(as_integers(end, dtype) for end in ends))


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
    return call.formula(None)(arrays, _exactly(operator.tensors, tensors))


def _custom_truths(call: Call, tensors: Tensors) -> tuple[Truth, ...]:
    operator, dtypes = call.operator, [str(dtype) for dtype in call.result_dtypes]
    sixteen_bit = any(dtype.endswith("float16") for dtype in dtypes)
    arrays = BoundedArrays(coarse_fits=sixteen_bit, coarse_means=sixteen_bit)
    analysed: Callable[[Any], Bounded] = partial(arrays.cast, dtype="float64")
    try:
        results = call.formula(None)(arrays, _exactly(operator.tensors, tensors))
    except (TypeError, AttributeError):
        # It uses more of NumPy than `Arrays` offers, or else this raises its mistake again.
        results, analysed = exact(operator, tensors, call.attributes), _unanalysed
    check_shapes(call, [getattr(result, "shape", ()) for result in results])

    def truth_of(result: Any, dtype: str) -> Truth:
        if not is_integer(dtype):
            return _truth(analysed(result), dtype)
        is_exact = not isinstance(result, Bounded) and np.asarray(result).dtype.kind in "biu"
        return _integer_truth(result if is_exact else analysed(result), dtype)

    return tuple(map(truth_of, results, dtypes))


def truths(
    operator: Operator, tensors: Tensors, attributes: Attributes, dys: Tensors | None = None
) -> tuple[tuple[Truth | None, ...], tuple[Truth | None, ...]]:
    """Returns one for each result and, given `dys`, one for each output of the backward kernel.

    That kernel is taken to read what a right forward kernel stored.
    """
    call = prepare(operator, specs_of(tensors), attributes)
    with np.errstate(all="ignore"):
        if operator.custom:
            return _custom_truths(call, tensors), ()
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

"""Runs one of the campaign's calls, and gives each result a verdict against float64.

Every result must be within the bound of the accuracy policy. A strict run also compares it with
NumPy's float32. On a few values or an ill-conditioned line chance decides that. A result that
misses it must then be backward stable: as near to the truth as a change of the inputs by 4 float32
ULP takes that, and one rounding. It is also allowed what `stated_errors` gives.
"""

import math

import ml_dtypes
import numpy as np

from jumar._operators.call import cast_each, prepare
from jumar._runtime.native import bind
from jumar._verify.accuracy import judge_bound
from jumar.reference import _arrays
from jumar.reference._oracle import specs_of
from jumar.reference._truth import truths
from tests.support.baseline import judge
from tests.support.families import IMAGE_NAMES, LANGUAGE_NAMES, NORM_NAMES

# A result that passes gets one of these verdicts. Any other verdict says what is wrong with it.
WITHIN_BOUND, AS_ACCURATE, ONLY_STABLE = PASSING = (
    "within the bound",
    "as accurate as NumPy",
    "only backward stable",
)


def can_compare_with_numpy(call):
    """NumPy has none of the later operators, and a rounding on the way hides its accuracy."""
    options = call.operator.named(call.attributes)
    rounds = options.get("round_before_weight") or options.get("residual_dtype")
    return not rounds and call.operator.name not in (*LANGUAGE_NAMES, *IMAGE_NAMES)


def stated_errors(call, outputs, dy=None):
    """The absolute errors that the documented limits allow each result, or each gradient."""

    def magnitude(array):
        return np.nan_to_num(np.abs(np.asarray(0 if array is None else array, float)), posinf=0)

    name, of_gelu = call.operator.name, 2.4e-7
    if name == "gelu":
        return [of_gelu * magnitude(call.tensors[0] if dy is None else dy)]
    # Two values normalise to 1 and -1 however they change, so that shows nothing of rounding.
    if name not in NORM_NAMES or math.prod(call.attributes[0]) > 2:
        return [0, 0, 0]
    reach = 1 + sum(magnitude(parameter).max() for parameter in call.tensors[2:])
    if dy is None:
        return [of_gelu * reach * (name == "layer_norm_gelu"), 0, 0]
    (mean, rstd), dy = magnitude(outputs[2]), magnitude(dy)
    rounding = 4 * 2.0**-23 * reach * (1 + mean * rstd).max(initial=0)
    return [rounding * dy.max(initial=0) * rstd.max(initial=0), *[rounding * dy.sum()] * 2]


def is_backward_stable(result, truth, nearby, slack):
    """`nearby` are the truths of slightly changed inputs."""
    info, result = ml_dtypes.finfo(result.dtype), result.astype(np.float64)
    sure = np.abs(truth) < float(info.max) * (1 - float(info.eps))
    if np.isfinite(result[~np.isfinite(truth)]).any():
        return False
    change = max(np.nan_to_num(np.abs(other - truth)[sure]).max(initial=0) for other in nearby)
    rounding = np.maximum(np.abs(truth) * float(info.eps), float(info.smallest_subnormal))
    # No kernel promises subnormal float32 results.
    allowed = np.maximum(change + rounding + slack, 2.0**-126)
    return bool((np.abs(result - truth) <= allowed)[sure].all())


def bound_verdicts(kind, results, expected):
    """Yields a verdict for each result. A truth is None if the call has no such result."""
    for index, (result, truth) in enumerate(zip(results, expected, strict=True)):
        if (result is None) != (truth is None):
            yield f"{kind} {index} is {'missing' if result is None else 'unexpected'}"
        elif result is not None:
            fault = judge_bound(result, truth).fault
            yield f"{kind} {index} {fault}" if fault else WITHIN_BOUND


def strict_verdicts(results, formula, inputs, random, slack):
    wide = cast_each(_arrays, inputs, ("float64",) * len(inputs))

    def nudged(array):
        return (
            array if array is None else array * (1 + random.choice([-4, 4], array.shape) * 2.0**-23)
        )

    exact, baselines, nearby = (
        formula(wide),
        formula(cast_each(_arrays, inputs, ("float32",) * len(inputs))),
        None,
    )
    for index, result in enumerate(results):
        if result is None:
            continue
        truth, baseline = np.asarray(exact[index]), np.asarray(baselines[index])
        if (fault := judge(result, truth, baseline.astype(result.dtype)).fault) is None:
            yield AS_ACCURATE
            continue
        nearby = nearby or [formula(tuple(map(nudged, wide))) for _ in range(16)]
        if is_backward_stable(result, truth, [each[index] for each in nearby], slack[index]):
            yield ONLY_STABLE
        else:
            yield f"beside NumPy's float32, {formula.__name__} {index} {fault}"


def verdicts_on(call, launch, drawer, strict, has_backward=True):
    """`launch` takes the operator, one of its kernels and the inputs, and returns the outputs."""
    operator, tensors, bound = call.operator, call.tensors, bind(call.operator, call.attributes)
    specs, count = specs_of(tensors), len(operator.results)
    prepared = prepare(operator, specs, call.attributes)
    outputs = launch(operator, bound.forward, tensors)

    def result(t):
        return prepared.formula(None)(_arrays, t)

    if strict:
        slack = stated_errors(call, outputs)
        yield from strict_verdicts(outputs[:count], result, tensors, drawer.random, slack)
    if bound.backward is None or not has_backward:
        expected, _ = truths(operator, tensors, call.attributes)
        yield from bound_verdicts("result", outputs[:count], expected)
        return
    dys = tuple(
        drawer.tensor(y.shape, y.dtype.name, "normal") for y in outputs[: operator.returned]
    )
    inputs = operator.backward_inputs(dys, tensors, outputs)
    gradients = launch(operator, bound.backward, inputs)
    expected, expected_gradients = truths(operator, tensors, call.attributes, dys)
    yield from bound_verdicts("result", outputs[:count], expected)
    yield from bound_verdicts("gradient", gradients, expected_gradients)

    def gradient(t):
        return prepared.gradient(None)(_arrays, t)

    if strict:
        given, slack = (
            inputs[: count + len(operator.saved_inputs)],
            stated_errors(call, outputs, dys[0]),
        )
        yield from strict_verdicts(gradients, gradient, given, drawer.random, slack)

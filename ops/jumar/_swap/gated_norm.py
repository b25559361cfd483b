"""Finds out whether a layer of two inputs is an RMSNorm with a SiLU gate."""

import itertools
import math
from contextlib import suppress
from typing import NamedTuple

import ml_dtypes
import numpy as np

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._operators.gated_norm import GATED_RMS_NORM, MOST_WIDTH
from jumar._swap.norm import Arithmetic
from jumar._swap.recognition import SAME, SAME_GRADIENT, agree
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar._swap.snapshot import Call, Snapshot
from jumar._verify.accuracy import relative_error
from jumar.reference import _arrays
from jumar.reference._arrays import Array, cast
from jumar.reference._oracle import exact, exact_gradients

_LEADING_SIZES = ((3, 5), (3,), (2, 3, 5))


class GatedNorm(NamedTuple):
    weight: str
    width: int
    eps: float
    weight_offset: float
    gate_first: bool

    def attributes(self, rounds: bool = False, out_dtype: object = None) -> tuple[object, ...]:
        return (self.width,), self.eps, None, self.weight_offset, rounds, out_dtype, self.gate_first


def sample_call(
    norm: GatedNorm, leading: tuple[int, ...], scale: float = 1.0, gate_scale: float = 2.0
) -> Call:
    random = np.random.default_rng(0)
    x, gate, dy = random.standard_normal((3, *leading, norm.width), np.float32)
    parameters = {norm.weight: random.standard_normal(norm.width, np.float32)}
    x, gate = (x + np.float32(0.5)) * np.float32(scale), gate * np.float32(gate_scale)
    return Call(x, parameters, dy=dy, known_sizes=(norm.width,), gate=gate)


def with_dtypes(call: Call, dtypes: tuple[str, ...]) -> Call:
    """Takes the dtypes of x, the gate and the weight. The call then has no backward pass."""
    assert call.gate is not None
    parameters = {name: cast(values, dtypes[2]) for name, values in call.parameters.items()}
    x, gate = cast(call.x, dtypes[0]), cast(call.gate, dtypes[1])
    return call._replace(x=x, gate=gate, parameters=parameters, dy=None)


def _predict(norm: GatedNorm, call: Call, rounds: bool = False) -> list[Array]:
    tensors, attributes = (call.x, call.gate, call.parameters[norm.weight]), norm.attributes(rounds)
    (y,) = exact(GATED_RMS_NORM, tensors, attributes)
    if call.dy is None:
        return [y]
    dx, dgate, dweight = exact_gradients(GATED_RMS_NORM, (call.dy,), tensors, attributes)
    return [y, dx, dweight, dgate]


def _holds(snapshot: Snapshot, norm: GatedNorm, call: Call) -> bool:
    (y, *gradients), (value, *expected) = snapshot(call), _predict(norm, call)
    return agree([y], [value], SAME) and agree(gradients, expected, SAME_GRADIENT)


def _holds_everywhere(snapshot: Snapshot, norm: GatedNorm, leading: tuple[int, ...]) -> bool:
    """It tries the scales that expose eps and clipping, in training and in evaluation."""
    scales = (1.0, 2.0), (math.sqrt(norm.eps), 2.0), (1e6, 1e3)
    return all(
        _holds(snapshot, norm, sample_call(norm, leading, *scale)._replace(training=training))
        for scale, training in itertools.product(scales, (False, True))
    )


def _arithmetic(snapshot: Snapshot, norm: GatedNorm, call: Call) -> Arithmetic | None:
    with suppress(RefusalError), refusing_on_failure():
        (y,) = snapshot(call)
        used = call.x, call.gate, call.parameters[norm.weight], y
        ulp = max(float(ml_dtypes.finfo(array.dtype).eps) for array in used if array is not None)
        once, twice = (
            relative_error(y, _arrays.rounded(_predict(norm, call, rounds)[0], y.dtype.name))
            for rounds in (False, True)
        )
        if y.dtype.name in KERNEL_DTYPES and once <= max(2 * ulp, SAME):
            return Arithmetic(y.dtype.name, twice < once)
    return None


def recognise_gated_norm(
    snapshot: Snapshot,
) -> tuple[GatedNorm, tuple[int, ...], dict[tuple[str, ...], Arithmetic]]:
    """Returns the formula, the ranks at which it holds, and how it treats each mix of dtypes."""
    if len(snapshot.shapes) != 1 or len(snapshot.shapes[0][1]) != 1:
        raise RefusalError("takes more than one input")
    ((weight, (width,)),) = snapshot.shapes
    known_eps = [value for _, value in snapshot.settings if type(value) is float and 0 < value < 1]
    options = itertools.product(dict.fromkeys([*known_eps, 1e-6, 1e-5]), (0.0, 1.0), (False, True))
    candidates = (
        [GatedNorm(weight, width, *option) for option in options] if 1 < width <= MOST_WIDTH else []
    )
    for norm in candidates:
        with refusing_on_failure():
            if not _holds_everywhere(snapshot, norm, _LEADING_SIZES[0]):
                continue
        ranks = []
        for leading in _LEADING_SIZES:
            with suppress(RefusalError), refusing_on_failure():
                ranks += [len(leading) + 1] * _holds_everywhere(snapshot, norm, leading)
        call = sample_call(norm, _LEADING_SIZES[0])
        found = {
            dtypes: _arithmetic(snapshot, norm, with_dtypes(call, dtypes))
            for dtypes in itertools.product(KERNEL_DTYPES, repeat=3)
        }
        return norm, tuple(ranks), {dtypes: value for dtypes, value in found.items() if value}
    raise RefusalError("takes more than one input, and is no RMSNorm with a SiLU gate")

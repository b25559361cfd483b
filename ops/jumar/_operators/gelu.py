"""GELU and its derivative, written to stay right in the tails and at the infinities."""

import math
from typing import Any

from jumar._operators.arguments import Choice, Tensor, check_floating
from jumar._operators.declaration import Arrays, Attributes, Operator, Specs, Tensors

APPROXIMATE = Choice("approximate", "none", choices=("none", "tanh"))
TANH = (("approximate", "tanh"),)

# Beyond this, both flavours' probabilities are exactly 0 or 1 in float64.
_LIMIT = 40.0
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_SQRT_HALF = math.sqrt(0.5)
_PEAK_DENSITY = 1 / math.sqrt(2 * math.pi)


def _probability(arrays: Arrays, v: Any, approximate: str) -> Any:
    if approximate == "tanh":
        return arrays.sigmoid(v * (_LINEAR + _CUBIC * v * v))
    return 0.5 * arrays.erfc(v * -_SQRT_HALF)


def gelu(arrays: Arrays, v: Any, approximate: str) -> Any:
    v = arrays.at_least(v, -_LIMIT)
    return v * _probability(arrays, arrays.at_most(v, _LIMIT), approximate)


def gelu_slope(arrays: Arrays, v: Any, approximate: str) -> Any:
    v = arrays.at_most(arrays.at_least(v, -_LIMIT), _LIMIT)
    probability = _probability(arrays, v, approximate)
    if approximate == "tanh":
        both_sides = probability * _probability(arrays, -v, approximate)
        density = both_sides * (_LINEAR + 3 * _CUBIC * v * v)
    else:
        density = _PEAK_DENSITY * arrays.exp(-0.5 * v * v)
    return probability + v * density


def _infer(specs: Specs, attributes: Attributes) -> Specs:
    assert specs[0] is not None
    check_floating("x", specs[0].dtype)
    return specs


def _formula(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Tensors:
    return (gelu(arrays, tensors[0], attributes[0]),)


def _gradient(arrays: Arrays, dys: Tensors, kept: Tensors, attributes: Attributes) -> Tensors:
    return (dys[0] * gelu_slope(arrays, kept[0], attributes[0]),)


GELU = Operator(
    name="gelu",
    arguments=(Tensor("x"), APPROXIMATE),
    infer=_infer,
    formula=_formula,
    gradient=_gradient,
    torch_counterpart="gelu",
    keeps_layout=lambda _: True,
    line_axes=lambda _: (),
    flavours=((), TANH),
)

"""GELU and its derivative, written to stay right in the tails and at the infinities."""

import math
from typing import Any

from jumar._operators.arguments import Choice, Tensor
from jumar._operators.declaration import ELEMENTWISE, Arrays, Definition, Examples, Operator
from jumar._operators.native import AscendCost, Elementwise

APPROXIMATE = Choice("approximate", "none", choices=("none", "tanh"))
TANH = (("approximate", "tanh"),)

# Beyond this, both forms' probabilities are exactly 0 or 1 in float64.
_LIMIT = 40.0
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = 0.044715 * _LINEAR
_SQRT_HALF = math.sqrt(0.5)
_PEAK_DENSITY = 1 / math.sqrt(2 * math.pi)


def _probability(arrays: Arrays, x: Any, approximate: str) -> Any:
    if approximate == "tanh":
        return arrays.sigmoid(x * (_LINEAR + _CUBIC * x * x))
    return 0.5 * arrays.erfc(x * -_SQRT_HALF)


def gelu(arrays: Arrays, x: Any, approximate: str) -> Any:
    if arrays.standard is not None:
        return arrays.standard.gelu(x, approximate)
    x = arrays.at_least(x, -_LIMIT)
    return x * _probability(arrays, arrays.at_most(x, _LIMIT), approximate)


def gelu_gradient(arrays: Arrays, dy: Any, x: Any, approximate: str) -> Any:
    x = arrays.at_most(arrays.at_least(x, -_LIMIT), _LIMIT)
    probability = _probability(arrays, x, approximate)
    if approximate == "tanh":
        both_sides = probability * _probability(arrays, -x, approximate)
        density = both_sides * (_LINEAR + 3 * _CUBIC * x * x)
    else:
        density = _PEAK_DENSITY * arrays.exp(-0.5 * x * x)
    return dy * (probability + x * density)


GELU = Operator(
    name="gelu",
    summary='x times the normal distribution function of x. `approximate` is "none" or "tanh".',
    arguments=(Tensor("x"), APPROXIMATE),
    definition=Definition(gelu, gelu_gradient),
    native=Elementwise(AscendCost(19, 500, (2, 2)), AscendCost(38, 950, (2, 3))),
    layout=ELEMENTWISE,
    examples=Examples(variants=((), TANH)),
    autocast_like="gelu",
)

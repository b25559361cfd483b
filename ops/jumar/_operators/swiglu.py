"""SwiGLU, the gated activation of most language models' MLPs."""

from typing import Any

from jumar._operators.arguments import Tensor
from jumar._operators.declaration import Arrays, Definition, Layout, Operator
from jumar._operators.native import AscendCost, Elementwise

# Beyond this, a sigmoid is exactly 0 or 1 in float64. Clamping there keeps inf * 0 out.
_LIMIT = 750.0


def silu(arrays: Arrays, x: Any) -> Any:
    x = arrays.at_least(x, -_LIMIT)
    return x * arrays.sigmoid(x)


def silu_slope(arrays: Arrays, x: Any) -> Any:
    x = arrays.at_most(arrays.at_least(x, -_LIMIT), _LIMIT)
    return arrays.sigmoid(x) * (1.0 + x * arrays.sigmoid(-x))


def _formula(arrays: Arrays, gate: Any, up: Any) -> Any:
    return silu(arrays, gate) * up


def _gradient(arrays: Arrays, dy: Any, gate: Any, up: Any) -> Any:
    return silu_slope(arrays, gate) * up * dy, silu(arrays, gate) * dy


SWIGLU = Operator(
    name="swiglu",
    summary="silu(gate) * up, rounded once. The two may be the halves of one packed tensor.",
    arguments=(Tensor("gate"), Tensor("up")),
    definition=Definition(_formula, _gradient),
    native=Elementwise(AscendCost(13, 300, (1,)), AscendCost(25, 600, (3,))),
    layout=Layout(whole_axes=lambda **_: ()),
    autocast_like="silu",
)

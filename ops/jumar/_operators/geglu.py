"""GeGLU, the gated activation of Gemma's and T5's MLPs."""

from typing import Any

from jumar._operators.arguments import Tensor
from jumar._operators.declaration import Arrays, Definition, Examples, Layout, Operator
from jumar._operators.gelu import APPROXIMATE, TANH, gelu, gelu_gradient
from jumar._operators.native import AscendCost, Elementwise
from jumar._operators.swiglu import MLP_SHAPES


def _formula(arrays: Arrays, gate: Any, up: Any, approximate: str) -> Any:
    return gelu(arrays, gate, approximate) * up


def _gradient(arrays: Arrays, dy: Any, gate: Any, up: Any, approximate: str) -> Any:
    return gelu_gradient(arrays, up, gate, approximate) * dy, gelu(arrays, gate, approximate) * dy


GEGLU = Operator(
    name="geglu",
    summary="gelu(gate) * up, rounded once. The two may be the halves of one packed tensor.",
    arguments=(Tensor("gate"), Tensor("up"), APPROXIMATE),
    definition=Definition(_formula, _gradient),
    native=Elementwise(AscendCost(21, 550, (2, 2)), AscendCost(44, 1100, (4, 4))),
    layout=Layout(whole_axes=lambda **_: ()),
    examples=Examples(variants=((), TANH), timed_shapes=MLP_SHAPES),
    autocast_like="gelu",
)

"""SwiGLU, the gated activation of most language models' MLPs."""

from typing import Any

from jumar._operators.arguments import Tensor
from jumar._operators.declaration import Arrays, Definition, Examples, Layout, Operator
from jumar._operators.native import AscendCost, Elementwise

# Beyond this, a sigmoid is exactly 0 or 1 in float64. Clamping there keeps inf * 0 out.
_LIMIT = 750.0
# These are tokens x the MLP's width, for SmolLM2-135M, Qwen2.5-0.5B, Llama 2, Gemma 2, Qwen3-8B
# and Llama 3, in decoding and in training.
MLP_SHAPES = (
    *((1, 1536), (8, 12288), (128, 4864), (1024, 1536)),
    *((512, 11008), (1024, 9216), (1024, 12288), (2048, 14336)),
)


def silu(arrays: Arrays, x: Any) -> Any:
    if arrays.standard is None:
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
    examples=Examples(timed_shapes=MLP_SHAPES),
    autocast_like="silu",
)

"""What a chain of aclnn operators, of one launch each, is made of.

Any chain is right for any size. Where a graph's sizes are dynamic, it is chosen for typical ones.
"""

import math
from typing import Any, NamedTuple

from mindspore import Tensor, nn, ops

from jumar._operators import Operator
from jumar.mindspore._aclnn import aclnn_operator

UNKNOWN_SIZE, UNKNOWN_RANK = -1, -2

TYPICAL_SIZE = 1 << 14

# An operator and its attributes.
Step = tuple[ops.Custom, tuple[Any, ...]]


class Chain(NamedTuple):
    """Called as cell(*inputs), where each is its stand-in, or else the tensor cast to its dtype."""

    cell: nn.Cell
    dtypes: tuple[str, ...]
    stand_ins: tuple[Tensor | None, ...]


def step(
    name: str, inputs: int, attributes: tuple[Any, ...], *outputs: str, scalar: bool = False
) -> Step:
    return aclnn_operator(name, inputs, attributes, outputs, scalar), attributes


def typical(sizes: tuple[int, ...]) -> int:
    return TYPICAL_SIZE if min(sizes, default=0) < 0 else max(math.prod(sizes), 1)


def run_steps(steps: tuple[Step, ...], x: Tensor) -> Tensor:
    for op, attributes in steps:
        x = op(x, *attributes)
    return x


def aclnn_name(operator: Operator) -> str:
    return operator.name.title().replace("_", "")

"""Finds a GroupNorm, and any SiLU after it."""

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true

from jumar._operators.group_norm import MOST_GROUP_CHANNELS
from jumar.torch._compile.editing import is_contiguous
from jumar.torch._compile.nodes import (
    arguments,
    is_tensor,
    name_of,
    narrowed,
    number,
    only_user,
    unwidened,
    value_of,
)
from jumar.torch._compile.subgraph import Subgraph

_CONVOLUTIONS = ("conv2d", "conv3d", "conv_transpose2d", "conv_transpose3d")


def _silu_after(node: Node) -> Node | None:
    user = only_user(node)
    found = arguments(user, "silu", "input", inplace=False)
    if not found or not isinstance(found[1], bool):
        return None
    # Nothing else reads the norm's result, so it makes no difference whether that is overwritten.
    user.args, user.kwargs = (node,), {}
    silu: Node = user
    return silu


def _is_better_left(subgraph: Subgraph, x: Node) -> bool:
    """Around convolutions Inductor puts the channels last, and would transpose them back for us."""
    has_convolutions = any(name_of(node) in _CONVOLUTIONS for node in x.graph.nodes)
    is_transposed = has_convolutions and value_of(x).ndim > 3 and is_contiguous(x)
    return subgraph.competes_with_inductor() and (subgraph.is_small() or is_transposed)


def fuse_group_norm_at(node: Node) -> None:
    optional = {"weight": None, "bias": None, "eps": 1e-5, "cudnn_enabled": True}
    if not (found := arguments(node, "group_norm", "input", "num_groups", **optional)):
        return
    given, groups, weight, bias, eps, _ = found
    parameters = [unwidened(p) for p in (weight, bias) if p is not None]
    if (
        type(groups) is not int
        or number(eps) is None
        or not all(map(is_tensor, [given, *parameters]))
    ):
        return
    if statically_known_true(value_of(given).shape[1] > groups * MOST_GROUP_CHANNELS):
        return
    x = unwidened(given)
    dtype = value_of(x).dtype
    end = narrowed(node, dtype)
    if silu := _silu_after(end):
        end = narrowed(silu, dtype)
    # The operator's result has its input's dtype, so a float32 result needs the widened input.
    if value_of(end).dtype != dtype:
        x = given
    subgraph = Subgraph(end, x, *parameters)
    if _is_better_left(subgraph, x):
        return

    def build() -> Node:
        y = subgraph.operator(
            "group_norm",
            subgraph.call("contiguous", x) if is_contiguous(end) and not is_contiguous(x) else x,
            groups,
            unwidened(weight),
            unwidened(bias),
            float(number(eps)),
            activation="silu" if silu else None,
        )
        # Autocast may be on where this runs, and then widens the result.
        return subgraph.call("to", y, value_of(end).dtype) if dtype != torch.float32 else y

    subgraph.replace(build)

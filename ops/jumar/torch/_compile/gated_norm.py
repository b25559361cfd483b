"""Finds an RMSNorm whose input or result is multiplied by the SiLU of a gate."""

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from jumar._operators.gated_norm import GATED_RMS_NORM
from jumar.torch._compile.editing import ancestors
from jumar.torch._compile.glu import product_at
from jumar.torch._compile.nodes import HALVES, narrowed, only_user, unwidened, value_of
from jumar.torch._compile.norm_matching import Match, extend, match_at
from jumar.torch._compile.subgraph import Subgraph


def _gate_after(match: Match) -> Node | None:
    """Returns the gate, and extends the match past the product."""
    node = only_user(match.end)
    if not (product := product_at(node)) or product.approximate or product.up is not match.end:
        return None
    dtype = value_of(match.end).dtype
    end = narrowed(node, dtype if dtype in HALVES else value_of(match.x).dtype)
    # The operator does not round the norm's result, which a more precise product would show.
    if dtype not in (value_of(end).dtype, torch.float32):
        return None
    match.end = end
    return product.gate


def _gate_before(match: Match) -> Node | None:
    """Returns the gate, and moves the match's input to before the product."""
    if not (product := product_at(match.x)) or product.approximate:
        return None
    x, dtype = unwidened(product.up), value_of(match.x).dtype
    inner = ancestors(match.end, {match.x, match.weight})
    if not all(user in inner for user in match.x.users):
        return None
    # The operator does not round the product, and `round_before_weight` rounds to the dtype of x.
    if dtype in HALVES and {value_of(x).dtype, value_of(match.end).dtype} != {dtype}:
        return None
    match.x = x
    extend(match)
    return product.gate


def _has_kernel(match: Match) -> bool:
    has_kernel = GATED_RMS_NORM.definition.has_kernel
    assert has_kernel is not None
    is_last = match.axes[-1] == value_of(match.x).ndim - 1
    if match.centred or not is_last or free_unbacked_symbols(match.shape):
        return False
    return has_kernel(normalized_shape=match.shape, begin_dim=None)


def fuse_gated_norm_at(node: Node) -> None:
    if not (match := match_at(node)) or not _has_kernel(match):
        return
    gate_after = _gate_after(match)
    if not (gate := unwidened(gate_after or _gate_before(match))):
        return
    weights = [match.weight] if match.weight else []
    subgraph = Subgraph(match.end, match.x, gate, *weights)
    if subgraph.competes_with_inductor():
        return

    def build() -> Node:
        shape = [subgraph.call("size", match.x, axis) for axis in match.axes]
        return subgraph.operator(
            "gated_rms_norm",
            match.x,
            gate,
            shape,
            match.weight and subgraph.call("reshape", match.weight, shape),
            match.eps,
            weight_offset=match.weight_offset,
            round_before_weight=match.round_before_weight,
            out_dtype=value_of(match.end).dtype,
            gate_first=gate_after is None,
        )

    subgraph.replace(build)

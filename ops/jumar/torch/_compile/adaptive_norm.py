"""Finds a norm whose result is multiplied by 1 + scale, and then perhaps shifted."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from jumar.torch._compile.nodes import (
    HALVES,
    are_equal,
    arguments,
    cast_from,
    is_tensor,
    name_of,
    number,
    only_user,
    operands,
    unwidened,
    value_of,
)
from jumar.torch._compile.norm_matching import Match, absorb, bare_match_at
from jumar.torch._compile.subgraph import Subgraph

_NEW_AXES = ("getitem", "unsqueeze", "view", "reshape")


@dataclass
class _Modulation:
    end: Node
    factor: Node  # This is 1 + scale, in the shape that multiplies the norm.
    scale: Node
    views: list[Node]  # These lead from the sum to the factor.
    shift: Node | None = None


def _is_for_samples(match: Match, node: Any) -> bool:
    """Says whether the node has a row for each sample or token, which is what the kernels take."""
    x = value_of(match.x)
    if not is_tensor(node) or not 2 <= value_of(node).ndim <= x.ndim:
        return False
    shape = [1] * (x.ndim - value_of(node).ndim) + list(value_of(node).shape)
    first = match.axes[0]
    return any(
        are_equal(shape, [*x.shape[:axes], *[1] * (first - axes), *x.shape[first:]])
        for axes in range(first + 1)
    )


def _product_at(match: Match, node: Node, pair: tuple[Any, Any]) -> _Modulation | None:
    operand, factor = pair
    if operand is not match.end or factor is operand or not _is_for_samples(match, factor):
        return None
    total, views = unwidened(factor), list[Node]()
    while name_of(total) in _NEW_AXES and is_tensor(total.args[0]):
        total, views = unwidened(total.args[0]), [total, *views]
    for scale, one in operands(total, "add"):
        if is_tensor(scale) and number(one) == 1:
            return _Modulation(node, factor, unwidened(scale), views)
    return None


def _modulation_after(match: Match) -> _Modulation | None:
    node = only_user(match.end)
    pairs, shift = operands(node, "mul"), None
    if fused := arguments(node, "addcmul", "input", "tensor1", "tensor2"):
        pairs, shift = [(fused[1], fused[2]), (fused[2], fused[1])], fused[0]
    found = next(filter(None, (_product_at(match, node, pair) for pair in pairs)), None)
    if found is None:
        return None

    def is_shift(term: Any) -> bool:
        shape = value_of(found.factor).shape
        return term is not match.end and is_tensor(term) and are_equal(value_of(term).shape, shape)

    if fused:
        found.shift = shift
        return found if is_shift(shift) else None
    for product, term in operands(user := only_user(node), "add"):
        # The operator does not round the product, which a more precise sum would show.
        is_as_precise = is_tensor(user) and value_of(node).dtype == value_of(user).dtype
        if product is node and term is not node and is_shift(term) and is_as_precise:
            found.end, found.shift = user, term
    return found


def _find(node: Node) -> tuple[Match, _Modulation] | None:
    match = bare_match_at(node)
    if match is None or match.axes[-1] != value_of(match.x).ndim - 1:
        return None
    while not (modulation := _modulation_after(match)):
        if not (is_tensor(user := only_user(match.end)) and absorb(match, user)):
            return None
        match.end = user
    end = modulation.end
    if not is_tensor(end):
        return None
    if cast_from(user := only_user(end)) is end and value_of(end).dtype == torch.float32:
        modulation.end = end = user
    rounded = value_of(match.end).dtype
    if rounded in HALVES and rounded != value_of(end).dtype:
        # A more precise result shows how the norm was rounded, which only one option repeats.
        if match.weight or match.bias or rounded != value_of(match.x).dtype:
            return None
        match.round_before_weight = True
    return match, modulation


def fuse_adaptive_norm_at(node: Node) -> None:
    if not (found := _find(node)):
        return
    match, modulation = found
    dtype, total = value_of(modulation.end).dtype, unwidened(modulation.factor)
    # The same holds for 1 + scale. Taking the 1 from it again is exact.
    sum_dtype = value_of(
        unwidened(modulation.views[0].args[0]) if modulation.views else total
    ).dtype
    keeps_sum = sum_dtype not in (dtype, torch.float32)
    scale, shift = total if keeps_sum else modulation.scale, unwidened(modulation.shift)
    subgraph = Subgraph(
        modulation.end, match.x, scale, *filter(None, (match.weight, match.bias, shift))
    )
    if subgraph.competes_with_inductor() and subgraph.is_small():
        return

    def build() -> Node:
        shape = [subgraph.call("size", match.x, axis) for axis in match.axes]
        given = subgraph.call("sub", subgraph.cast(scale, torch.float32), 1) if keeps_sum else scale
        for view in [] if keeps_sum else modulation.views:
            given = subgraph.call(view.target, given, *view.args[1:], **view.kwargs)
        parameters = {"weight": match.weight, "bias": match.bias}
        return subgraph.operator(
            "adaptive_layer_norm" if match.centred else "adaptive_rms_norm",
            match.x,
            shape,
            **{name: subgraph.call("reshape", p, shape) for name, p in parameters.items() if p},
            eps=match.eps,
            scale=given,
            shift=shift,
            weight_offset=match.weight_offset,
            round_before_weight=match.round_before_weight,
            out_dtype=dtype,
        )

    subgraph.replace(build)

"""Finds x * cos + x, turned by a quarter in pairs, * sin."""

from itertools import product
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols

from jumar.torch._compile.nodes import (
    are_equal,
    arguments,
    is_tensor,
    name_of,
    narrowed,
    only_user,
    operands,
    unwidened,
    value_of,
)
from jumar.torch._compile.subgraph import Subgraph


def _is_last_axis(node: Node, dim: Any) -> bool:
    return type(dim) is int and dim in (-1, value_of(node).ndim - 1)


def _is_reshape(node: Any, source: Node | None = None) -> bool:
    """`view` also takes a dtype, with which it changes the values."""
    if name_of(node) not in ("view", "reshape", "flatten", "unflatten") or not node.args:
        return False
    is_same = is_tensor(node.args[0]) and value_of(node.args[0]).dtype == value_of(node).dtype
    return is_same and (source is None or unwidened(node.args[0]) is source)


def _columns(node: Any, x: Node) -> range | None:
    """Returns the places on the last axis of x, if the node is those and all of the other axes."""
    if name_of(node) != "getitem":
        return None
    (source, index), shape = node.args, value_of(x).shape
    width = int(shape[-1])
    if type(index) is int and index in (0, 1):
        halves = arguments(source, "chunk", "input", "chunks", dim=0)
        if halves and unwidened(halves[0]) is x and halves[1] == 2 and _is_last_axis(x, halves[2]):
            return range(index * width // 2, (index + 1) * width // 2)
        pairs = arguments(source, "unbind", "input", dim=0)
        if pairs and _is_reshape(pairs[0], x) and _is_last_axis(pairs[0], pairs[1]):
            is_paired = are_equal(value_of(pairs[0]).shape, (*shape[:-1], width // 2, 2))
            return range(index, width, 2) if is_paired else None
    if unwidened(source) is not x or not isinstance(index, tuple) or not index:
        return None
    *others, last = index
    is_last = len(index) == len(shape) or any(each is ... for each in others)
    if not (is_last and isinstance(last, slice) and all(e in (..., slice(None)) for e in others)):
        return None
    bounds = [value_of(bound) for bound in (last.start, last.stop, last.step)]
    if not all(b is None or isinstance(b, (int, torch.SymInt)) for b in bounds):
        return None
    return range(width)[slice(*(b if b is None else int(b) for b in bounds))]


def _is_quarter_turn(node: Any, x: Node, interleaved: bool) -> bool:
    """Says whether the node is x with each pair (a, b) turned into (-b, a)."""
    if interleaved and not _is_reshape(node):
        return False
    joined = node.args[0] if interleaved else node
    found = arguments(joined, "stack" if interleaved else "cat", "tensors", dim=0)
    if not (found and isinstance(found[0], (tuple, list)) and len(found[0]) == 2):
        return False
    negated, shape = arguments(found[0][0], "neg", "input"), value_of(x).shape
    if not (negated and _is_last_axis(joined, found[1])) or free_unbacked_symbols(shape):
        return False
    # A symbolic width becomes a guard here. It is a head's, so it does not vary between calls.
    places = range(width := int(shape[-1]))
    half = width // 2
    pairs = (places[::2], places[1::2]) if interleaved else (places[:half], places[half:])
    is_turned = (_columns(found[0][1], x), _columns(negated[0], x)) == pairs
    return is_turned and width > 0 and width % 2 == 0 and are_equal(value_of(node).shape, shape)


def _are_tables(x: Any, cos: Any, sin: Any) -> bool:
    # The kernels give a table no gradient.
    if cos.requires_grad or sin.requires_grad or cos.dtype != sin.dtype:
        return False
    return are_equal(cos.shape, sin.shape) and are_equal(cos.shape[-1:], x.shape[-1:])


def _match(node: Node) -> tuple[Node, Node, Node, bool] | None:
    """Returns x, cos, sin and whether the pairs are neighbours."""
    for first, second in operands(node, "add"):
        for (x, cos), (turned, sin) in product(operands(first, "mul"), operands(second, "mul")):
            x, turned = unwidened(x), unwidened(turned)
            if not all(is_tensor(each) and value_of(each).ndim for each in (x, cos, turned, sin)):
                continue
            is_private = only_user(first) is only_user(second) is node and only_user(turned)
            interleaved = name_of(turned) != "cat"
            if (
                is_private
                and value_of(first).dtype == value_of(second).dtype
                and _is_quarter_turn(turned, x, interleaved)
                and are_equal(value_of(node).shape, value_of(x).shape)
                and _are_tables(*map(value_of, (x, cos, sin)))
            ):
                return x, cos, sin, interleaved
    return None


def fuse_rotary_at(node: Node) -> None:
    if not (match := _match(node)):
        return
    x, cos, sin, interleaved = match
    subgraph = Subgraph(narrowed(node, value_of(x).dtype), x, cos, sin)
    # Inductor turns halves about as fast as we do, and neighbours more slowly.
    if subgraph.competes_with_inductor() and (
        not interleaved or subgraph.is_small() or subgraph.shares_a_loop(x)
    ):
        return

    def build() -> Node:
        # Tables of float32 widen the result, as they do under autocast.
        widened = subgraph.cast(x, value_of(subgraph.end).dtype)
        return subgraph.operator("rotary", widened, cos, sin, interleaved=interleaved)

    subgraph.replace(build)

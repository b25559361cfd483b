"""Finds the SiLU or GELU of a gate, times a value."""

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
    narrowed,
    only_user,
    operands,
    unwidened,
    value_of,
)
from jumar.torch._compile.subgraph import Subgraph


@dataclass
class Product:
    gate: Node
    up: Node
    approximate: str | None  # This is None for SiLU.


def _activation(node: Any) -> tuple[Any, str | None] | None:
    if (silu := arguments(node, "silu", "input", inplace=False)) and silu[1] is False:
        return silu[0], None
    gelu = arguments(node, "gelu", "input", approximate="none")
    return (gelu[0], gelu[1]) if gelu else None


def product_at(node: Any) -> Product | None:
    """The activation has no other reader, and is no less precise than the product."""
    for factor, up in operands(node, "mul"):
        source = cast_from(factor) or factor
        if not (is_tensor(source) and is_tensor(up) and (found := _activation(source))):
            continue
        is_private = only_user(factor) is node and only_user(source) in (factor, node)
        precise = value_of(node).dtype, torch.float32
        is_precise = all(value_of(n).dtype in precise for n in (source, factor))
        fits = is_tensor(found[0]) and are_equal(value_of(found[0]).shape, value_of(up).shape)
        if is_private and is_precise and fits and up is not factor:
            return Product(found[0], up, found[1])
    return None


def fuse_glu_at(node: Node) -> None:
    if not (product := product_at(node)):
        return
    gate, up = unwidened(product.gate), unwidened(product.up)
    end = narrowed(node, value_of(gate).dtype)
    # The operator's result has its inputs' dtype, so a float32 result needs the widened inputs.
    if {value_of(gate).dtype, value_of(up).dtype} != {value_of(end).dtype}:
        gate, up, end = product.gate, product.up, node
    if {value_of(gate).dtype, value_of(up).dtype} != {value_of(end).dtype}:
        return
    subgraph, is_silu = Subgraph(end, gate, up), product.approximate is None
    # In float32, Inductor's SiLU is about as fast as ours.
    is_faster = not is_silu or value_of(end).dtype in HALVES
    if subgraph.competes_with_inductor() and (
        not is_faster or subgraph.is_small() or subgraph.shares_a_loop(gate, up)
    ):
        return
    if is_silu:
        subgraph.replace(lambda: subgraph.operator("swiglu", gate, up))
    else:
        subgraph.replace(lambda: subgraph.operator("geglu", gate, up, product.approximate))

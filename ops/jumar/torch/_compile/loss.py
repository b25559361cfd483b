"""Finds the cross-entropy of rows of logits."""

from typing import Any

import torch
from torch.fx import Node

from jumar.torch import _compat
from jumar.torch._compile.nodes import (
    are_equal,
    arguments,
    is_tensor,
    name_of,
    number,
    unwidened,
    value_of,
)
from jumar.torch._compile.subgraph import Subgraph

_DEFAULTS = {
    **{"weight": None, "size_average": None, "ignore_index": -100, "reduce": None},
    **{"reduction": "mean", "label_smoothing": 0.0},
}


def _narrowest(logits: Node) -> Node:
    """Returns a node with the same rows, from before any widening, whose copy is then spared."""
    node: Node = unwidened(logits)
    found = node
    while name_of(node) in ("view", "reshape", "flatten", "contiguous") and node.args:
        source: Any = node.args[0]
        before, after = value_of(source), value_of(node)
        if not is_tensor(source) or before.ndim < 2 or before.dtype != after.dtype:
            break
        if not are_equal(before.shape[-1:], after.shape[-1:]):
            break
        node = unwidened(source)
        found = node if value_of(node).dtype != value_of(found).dtype else found
    return found


def _are_labels(labels: Any, logits: Any) -> bool:
    is_plain = type(labels) is _compat.FakeTensor and labels.dtype == torch.int64
    return is_plain and logits.ndim == 2 and are_equal(labels.shape, logits.shape[:1])


def fuse_loss_at(node: Node) -> None:
    if not (found := arguments(node, "cross_entropy", "input", "target", **_DEFAULTS)):
        return
    logits, labels, weight, size_average, ignored, reduce, reduction, smoothing = found
    if any(option is not None for option in (weight, size_average, reduce)):
        return
    if not (is_tensor(logits) and _are_labels(value_of(labels), value_of(logits))):
        return
    smoothing = number(smoothing)
    is_known = type(ignored) is int and smoothing is not None and 0 <= smoothing <= 1
    if not is_known or reduction not in ("mean", "sum", "none") or value_of(logits).shape[1] == 0:
        return
    source = _narrowest(logits)
    subgraph = Subgraph(node, source, labels)
    if subgraph.competes_with_inductor() and subgraph.is_small():
        return

    def build() -> Node:
        rows = subgraph.call("flatten", source, 0, -2)
        options = {"ignore_index": ignored, "label_smoothing": float(smoothing)}
        loss = subgraph.operator("cross_entropy", rows, labels, **options)
        if reduction != "none":
            loss = subgraph.call("sum", loss)
        if reduction == "mean":
            is_counted = subgraph.cast(subgraph.call("ne", labels, ignored), torch.float32)
            loss = subgraph.call("div", loss, subgraph.call("sum", is_counted))
        return subgraph.cast(loss, value_of(node).dtype)

    subgraph.replace(build)

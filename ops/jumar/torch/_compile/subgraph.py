"""Replaces the nodes between some inputs and one result by a call of an operator."""

from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true

from jumar._runtime.backend import choice
from jumar.torch import _compat
from jumar.torch._compile.editing import (
    VIEWS,
    add_call,
    ancestors,
    has_layout_of,
    is_undisturbed,
    prune,
    readers,
    takes_any_layout,
)
from jumar.torch._compile.nodes import is_idle_dropout, is_pointwise, name_of, value_of

# Below this many elements, a call from Python costs about as much as its kernel saves.
_LEAST_ELEMENTS = 1 << 18


def _is_stored(node: Node) -> bool:
    """Says whether Inductor writes the node's values to memory whatever reads them."""
    while name_of(node) in (*VIEWS, "chunk", "split") or is_idle_dropout(node):
        node = node.all_input_nodes[0]
    return not is_pointwise(node)


class Subgraph:
    def __init__(self, end: Node, *inputs: Node) -> None:
        self.end, self.inputs = end, inputs
        self._inner = ancestors(end, {*inputs})
        self._added: set[Node] = set()

    def competes_with_inductor(self) -> bool:
        return value_of(self.end).is_cpu and choice.name == "auto"

    def is_small(self) -> bool:
        return statically_known_true(value_of(self.inputs[0]).numel() < _LEAST_ELEMENTS)

    def shares_a_loop(self, *inputs: Node) -> bool:
        """Says whether Inductor would do pointwise work before or after this in the same loop."""
        return not all(map(_is_stored, inputs)) or all(map(is_pointwise, readers(self.end, VIEWS)))

    def _is_safe(self) -> bool:
        values = [value_of(node) for node in self.inputs]
        # The operators check their shapes, which they cannot do if those depend on the data.
        if any(v.device != value_of(self.end).device or free_unbacked_symbols(v) for v in values):
            return False
        # The backward kernels read inputs that torch's own would not have kept.
        if value_of(self.end).requires_grad and any(
            value.is_floating_point() and _compat.was_changed_in_place(value) for value in values
        ):
            return False
        return is_undisturbed(min(n for n in self._inner if n.op != "placeholder"), self.end)

    def call(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        node = add_call(self.end, target, *args, **kwargs)
        self._added.add(node)
        return node

    def operator(self, name: str, *args: Any, **kwargs: Any) -> Node:
        target = getattr(torch.ops.jumar, name).default
        return self.call(target, *args, **kwargs, backend=choice.name)

    def cast(self, node: Node, dtype: torch.dtype) -> Node:
        return node if value_of(node).dtype == dtype else self.call("to", node, dtype)

    def replace(self, build: Callable[[], Node]) -> None:
        """Puts what `build` adds in the place of the end, unless any difference could show."""
        if not self._is_safe():
            return
        with self.end.graph.inserting_before(self.end):
            y = build()
        if takes_any_layout(self.end) or has_layout_of(value_of(y), value_of(self.end)):
            self.end.replace_all_uses_with(y)
            prune(self.end, self._inner)
        prune(y, self._added)

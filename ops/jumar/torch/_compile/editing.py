"""Says where a graph may be changed, and changes it."""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg

import jumar
from jumar.torch._compile.nodes import (
    PERMUTATIONS,
    are_equal,
    has_effects,
    is_idle_dropout,
    is_tensor,
    name_of,
    reads_no_values,
    value_of,
)

_RESHAPES = ("view", "reshape", "flatten", "unflatten", "squeeze", "unsqueeze")
VIEWS = (*PERMUTATIONS, *_RESHAPES, "getitem")
# These operations' results are laid out in the same way whatever their inputs' strides.
_ANY_LAYOUT = ("conv1d", "conv_transpose1d", "linear", "contiguous")


def readers(node: Node, views: tuple[str, ...]) -> Iterator[Node]:
    for user in filterfalse(reads_no_values, node.users):
        is_view = name_of(user) in views or is_idle_dropout(user)
        yield from readers(user, views) if is_view else [user]


def ancestors(node: Node, sources: set[Node | None]) -> set[Node]:
    """Returns the node, and the tensors between it and `sources`."""
    found, pending = set(), [node]
    while pending:
        is_data = is_tensor(node := pending.pop()) or name_of(node) in ("chunk", "unbind")
        if node not in sources and node not in found and is_data:
            found.add(node)
            pending += node.all_input_nodes if node.op != "placeholder" else []
    return found


def is_undisturbed(first: Node, last: Node) -> bool:
    while first is not last:
        if has_effects(first := first.next):
            return False
    return True


def has_layout_of(value: Any, original: Any) -> bool:
    sizes = zip(original.shape, value.stride(), original.stride(), strict=True)
    return all(statically_known_true(size == 1) or are_equal([a], [b]) for size, a, b in sizes)


def is_contiguous(node: Node) -> bool:
    value = value_of(node)
    return has_layout_of(value, value.new_empty(value.shape))


def prune(node: Node, candidates: set[Node]) -> None:
    """Erases unused candidates. Pruning the whole graph would also drop in-place changes."""
    if node in candidates and not node.users and node.op != "placeholder":
        candidates.remove(node)
        inputs = node.all_input_nodes
        node.graph.erase_node(node)
        for source in inputs:
            prune(source, candidates)


def takes_any_layout(node: Node) -> bool:
    """Says whether the node's strides cannot show in any later result."""
    return all(name_of(reader) in _ANY_LAYOUT for reader in readers(node, PERMUTATIONS))


def add_call(origin: Node, target: Any, *args: Any, **kwargs: Any) -> Node:
    """Adds a call at the graph's insertion point, as if the code of `origin` had made it."""
    is_method = isinstance(target, str)
    # The compiler's cache is keyed by this graph's text, and must not outlive an upgrade.
    name = f"jumar_{jumar.__version__}_{target if is_method else target.__name__}"
    kind = "call_method" if is_method else "call_function"
    node = origin.graph.create_node(kind, target, args, kwargs, name)
    node.meta.update(origin.meta)
    values: Any = map_arg((args, kwargs), value_of)
    function = getattr(torch.Tensor, target) if is_method else target
    node.meta["example_value"] = function(*values[0], **values[1])
    return node

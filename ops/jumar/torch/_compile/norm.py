"""Replaces each norm in a graph, with the add before it or the GELU after it, by one operator."""

import math
import operator
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import is_concrete_int, statically_known_true

from jumar._runtime.backend import choice
from jumar.torch import _compat
from jumar.torch._compile.editing import (
    VIEWS,
    add_call,
    ancestors,
    has_layout_of,
    is_contiguous,
    is_undisturbed,
    prune,
    readers,
    takes_any_layout,
)
from jumar.torch._compile.nodes import (
    are_equal,
    is_pointwise,
    is_tensor,
    operands,
    reads_no_values,
    value_of,
)
from jumar.torch._compile.norm_matching import Match, match_at


class _Rewrite:
    def __init__(self, match: Match) -> None:
        self.match, self.graph = match, match.end.graph
        self.parameters = [p for p in (match.weight, match.bias) if p is not None]
        self.inner = ancestors(match.end, {match.x, *self.parameters})
        self.result = match.gelu or match.end
        self.added: set[Node] = set()

    def is_safe(self) -> bool:
        first = min(node for node in self.inner if node.op != "placeholder")
        # The backward kernel reads x, so x must not be changed in place later.
        is_changed = value_of(self.match.end).requires_grad and _compat.was_changed_in_place(
            value_of(self.match.x)
        )
        return is_undisturbed(first, self.result) and not is_changed

    def is_better_left(self) -> bool:
        """Says whether Inductor's loop would be faster than a call."""
        x = value_of(self.match.x)
        if not x.is_cpu or choice.name != "auto":
            return False
        # One row, as in decoding a token, takes less time than a call from Python.
        is_one_line = statically_known_true(x.numel() == math.prod(self.match.shape))
        # Pointwise work on the result goes into the norm's loop at no cost.
        return is_one_line or all(map(is_pointwise, readers(self.result, VIEWS)))

    def _addends(self) -> tuple[Node, Node] | None:
        """Returns the terms of an add that can be fused into the norm.

        The first has the sum's dtype, which `round_before_weight` rounds to.
        """
        total = self.match.x
        if self.match.gelu or not is_contiguous(total) or not is_undisturbed(total, self.result):
            return None
        ready = max([total, *self.parameters])
        if any(user <= ready for user in total.users if user not in self.inner):
            return None
        for pair in operands(total, "add"):
            fits = all(
                is_tensor(a) and are_equal(value_of(a).shape, value_of(total).shape) for a in pair
            )
            if fits and value_of(pair[0]).dtype == value_of(total).dtype:
                return pair
        return None

    def _call(self, target: Any, *args: Any, **kwargs: Any) -> Node:
        node = add_call(self.match.end, target, *args, **kwargs)
        self.added.add(node)
        return node

    def _dense(self, node: Node) -> Node:
        """Puts any copy in the graph, so that Inductor can fuse the copy or avoid it."""
        return node if is_contiguous(node) else self._call("contiguous", node)

    def _operator(self, name: str, *inputs: Node, in_place: bool = False, **options: Any) -> Node:
        match = self.match
        shape = [
            int(size) if is_concrete_int(size) else self._call("size", inputs[0], axis)
            for axis, size in zip(match.axes, match.shape, strict=True)
        ]
        for key, parameter in (("weight", match.weight), ("bias", match.bias)):
            if parameter is not None:
                fits = are_equal(value_of(parameter).shape, match.shape)
                options[key] = parameter if fits else self._call("reshape", parameter, shape)
        if in_place or match.axes[-1] != value_of(match.x).ndim - 1:
            options["begin_dim"] = match.axes[0]
        return self._call(
            getattr(torch.ops.jumar, name).default,
            *inputs,
            shape,
            **options,
            eps=match.eps,
            weight_offset=match.weight_offset,
            round_before_weight=match.round_before_weight,
            out_dtype=value_of(match.end).dtype,
            backend=choice.name,
        )

    def _with_add(self, name: str, addends: tuple[Node, Node]) -> Node:
        total, (x, residual) = self.match.x, map(self._dense, addends)
        self.inner.add(total)
        total.replace_all_uses_with(addends[0], reads_no_values)
        if all(user in self.inner for user in total.users):
            return self._operator(name, x, residual=residual)
        both = self._operator(f"add_{name}", x, residual)
        y, new_total = (self._call(operator.getitem, both, index) for index in range(2))
        if value_of(new_total).requires_grad and not value_of(total).requires_grad:
            new_total = self._call("detach", new_total)
        total.replace_all_uses_with(new_total, lambda user: user > new_total)
        prune(total, self.inner)
        return y

    def _alone(self, name: str) -> Node | None:
        """Later code may take views, so the result keeps its layout wherever that could show."""
        match, original = self.match, value_of(self.match.end)
        options: dict[str, Any] = {"approximate": match.approximate} if match.gelu else {}
        name = "layer_norm_gelu" if match.gelu else name
        is_free = takes_any_layout(self.result)
        # Inductor chooses the layout of what a convolution gives, and a copy would undo that.
        if not is_contiguous(match.x) and (
            not is_contiguous(match.end) or (is_free and match.gelu)
        ):
            y = self._operator(name, match.x, in_place=True, **options)
        else:
            y = self._operator(name, self._dense(match.x), **options)
        return y if is_free or has_layout_of(value_of(y), original) else None

    def apply(self) -> None:
        match, addends = self.match, self._addends()
        name = "layer_norm" if match.centred else "rms_norm"
        fuses_add = addends is not None and is_contiguous(match.end)
        place = max([match.x, *self.parameters]).next if fuses_add else match.end
        with self.graph.inserting_before(place):
            y = self._with_add(name, addends) if addends and fuses_add else self._alone(name)
        if y is not None:
            match.end.replace_all_uses_with(y)
            prune(match.end, self.inner)
            if match.gelu:
                match.gelu.replace_all_uses_with(match.gelu.all_input_nodes[0])
                self.graph.erase_node(match.gelu)
        for node in sorted(self.added):
            prune(node, self.added)


def fuse_norm_at(node: Node) -> None:
    if match := match_at(node):
        rewrite = _Rewrite(match)
        if rewrite.is_safe() and not rewrite.is_better_left():
            rewrite.apply()

"""Finds a norm in a graph, from the node that normalises back to its input and on to its end."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from jumar.torch._compile.nodes import (
    HALVES,
    PERMUTATIONS,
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


@dataclass
class Match:
    x: Node
    axes: tuple[int, ...]  # They ascend, and none is negative.
    centred: bool
    eps: float | None
    end: Node  # This is the last node that the operator replaces, apart from a GELU.
    weight: Node | None = None
    bias: Node | None = None
    weight_offset: float = 0.0
    round_before_weight: bool = False
    gelu: Node | None = None  # Only permutations lie between the end and this.
    approximate: str = "none"

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(value_of(self.x).shape[axis] for axis in self.axes)


def _axes(x: Any, dim: Any) -> tuple[int, ...] | None:
    dims = dim if isinstance(dim, (tuple, list)) else (dim,)
    if not (is_tensor(x) and value_of(x).ndim and dims and all(type(d) is int for d in dims)):
        return None
    axes = sorted(d % value_of(x).ndim for d in dims)
    return tuple(axes) if axes == list(range(axes[0], axes[-1] + 1)) else None


def _mean_of(node: Any) -> tuple[Node, tuple[int, ...]] | None:
    found = arguments(unwidened(node), "mean", "input", "dim", keepdim=False)
    axes = _axes(found[0], found[1]) if found and found[2] is True else None
    return (unwidened(found[0]), axes) if found and axes else None


def _square_of(node: Any) -> Any:
    if (power := arguments(node, "pow", "input", "exponent")) and number(power[1]) == 2:
        return unwidened(power[0])
    for first, second in operands(node, "mul"):
        if unwidened(first) is unwidened(second):
            return unwidened(first)
    square = arguments(node, "square", "input")
    return unwidened(square[0]) if square else None


def _uncentred(node: Any, axes: tuple[int, ...]) -> tuple[Node, bool]:
    """Returns x, and whether the node is x less its mean rather than x itself."""
    found = arguments(node, "sub", "input", "other")
    if found and _mean_of(found[1]) == (unwidened(found[0]), axes):
        return unwidened(found[0]), True
    return node, False


def _variance_of(node: Any) -> tuple[Node, tuple[int, ...], bool] | None:
    """If the node is a variance of x, returns x, the axes, and whether x is centred first."""
    if (mean := _mean_of(node)) and (squared := _square_of(mean[0])):
        x, centred = _uncentred(squared, mean[1])
        return x, mean[1], centred
    found = arguments(node, "var", "input", "dim", unbiased=True, keepdim=False, correction=None)
    if found and (found[2] is False or found[4] == 0) and found[3] is True:
        axes = _axes(found[0], found[1])
        return (unwidened(found[0]), axes, True) if axes else None
    return None


def _quotients(node: Node) -> list[tuple[Any, Any]]:
    """Returns each (a, b) for which the node is a / sqrt(b)."""
    found = []
    for numerator, factor in operands(node, "mul"):
        power = arguments(factor, "pow", "input", "exponent")
        inverse_root = power if power and number(power[1]) == -0.5 else None
        if root := arguments(factor, "rsqrt", "input") or inverse_root:
            found.append((numerator, root[0]))
    division = arguments(node, "div", "input", "other")
    if division and (root := arguments(division[1], "sqrt", "input")):
        found.append((division[0], root[0]))
    return found


def _written_out(node: Node) -> Match | None:
    for numerator, radicand in _quotients(node):
        for spread, eps in operands(radicand, "add"):
            if not (variance := _variance_of(unwidened(spread))) or number(eps) is None:
                continue
            x, axes, centred = variance
            match = Match(x, axes, centred, float(number(eps)), node)
            # Some models multiply by the weight before they divide.
            for scaled, weight in [(numerator, None), *operands(numerator, "mul")]:
                is_same = _uncentred(unwidened(scaled), axes) == (x, centred)
                if is_same and (weight is None or _take_weight(match, weight)):
                    return match
    return None


def _called(node: Node) -> Match | None:
    required = "input", "normalized_shape"
    centred = arguments(
        node, "layer_norm", *required, weight=None, bias=None, eps=1e-5, cudnn_enable=True
    )
    found = centred or arguments(node, "rms_norm", *required, weight=None, eps=None)
    if not found or not isinstance(shape := value_of(found[1]), (tuple, list)):
        return None
    x, weight = found[0], found[2]
    bias, eps = found[3:5] if centred else (None, found[3])
    axes = _axes(x, tuple(range(-len(shape), 0)))
    if not axes or (eps is not None and number(eps) is None):
        return None
    if not all(p is None or is_tensor(p) for p in (weight, bias)):
        return None
    return Match(
        unwidened(x), axes, bool(centred), number(eps), node, unwidened(weight), unwidened(bias)
    )


def _is_parameter(match: Match, node: Any) -> bool:
    """Says whether the node has one value for each element of a row, the same for every row."""
    if not is_tensor(node) or value_of(node).device != value_of(match.x).device:
        return False
    x, shape = value_of(match.x), value_of(node).shape
    spread = [size if axis in match.axes else 1 for axis, size in enumerate(x.shape)]
    return are_equal([1] * (x.ndim - len(shape)) + list(shape), spread)


def _take_weight(match: Match, node: Any) -> bool:
    if not _is_parameter(match, node):
        return False
    match.weight = unwidened(node)
    for weight, offset in operands(match.weight, "add"):
        if is_tensor(weight) and value_of(weight).dtype == torch.float32 and number(offset):
            match.weight, match.weight_offset = unwidened(weight), float(number(offset))
    return True


def absorb(match: Match, node: Node) -> bool:
    """Extends the match by the node after its end, if the operator can do its work."""
    before, after = value_of(match.end).dtype, value_of(node).dtype
    if cast_from(node) is match.end:
        return before in (after, torch.float32)
    is_rounded = before in HALVES
    has_parameters = match.weight is not None or match.bias is not None
    if not has_parameters and before in (torch.float32, value_of(match.x).dtype):
        for operand, weight in operands(node, "mul"):
            if operand is match.end and weight is not operand and _take_weight(match, weight):
                match.round_before_weight = is_rounded
                return True
    if match.centred and match.bias is None and before == after:
        for operand, bias in operands(node, "add"):
            if operand is match.end and bias is not operand and _is_parameter(match, bias):
                match.bias = unwidened(bias)
                return True
    return False


def extend(match: Match) -> None:
    """Moves the end past the casts, weight and bias that follow it."""
    while is_tensor(user := only_user(match.end)) and absorb(match, user):
        match.end = user


def bare_match_at(node: Node) -> Match | None:
    """The match ends at the node itself."""
    return (_called(node) or _written_out(node)) if is_tensor(node) else None


def match_at(node: Node) -> Match | None:
    if (match := bare_match_at(node)) is None:
        return None
    extend(match)
    user = only_user(match.end)
    while name_of(user) in PERMUTATIONS:
        user = only_user(user)
    if match.centred and (gelu := arguments(user, "gelu", "input", approximate="none")):
        match.gelu, match.approximate = user, gelu[1]
    return match

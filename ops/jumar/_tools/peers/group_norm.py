"""Computes GroupNorm in the other libraries."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import silu

from jumar._operators.group_norm import channels_last_order
from jumar._tools.peers._interface import Expression, Peers, Sample
from jumar._verify.cases import Case


def _baseline(
    x: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    activation: str | None = None,
    out_dtype: torch.dtype | None = None,
    channels_last: bool = False,
) -> Tensor:
    """torch has few mixed types, so this computes in float32 and rounds."""
    wide = torch.promote_types(x.dtype, torch.float32)
    h = (x.movedim(-1, 1) if channels_last else x).to(wide).contiguous()
    ones = h.new_ones(h.shape[1])  # torch has no gradient for a bias without a weight.
    weight, bias = (
        ones if weight is None else weight.to(wide),
        None if bias is None else bias.to(wide),
    )
    y = torch.group_norm(h, num_groups, weight, bias, eps)
    y = (silu(y) if activation else y).to(out_dtype or x.dtype)
    return y.movedim(1, -1) if channels_last else y


def _is_last(case: Case) -> bool:
    return bool(case.keywords.get("channels_last"))


def _in_layout(case: Case, function: Expression) -> Expression:
    """A case holds channels-last tensors as they lie in memory. torch sees the channels second."""
    if not _is_last(case):
        return function
    return lambda x, w, b: function(x.movedim(-1, 1), w, b).movedim(1, -1)


def _ours(case: Case, function: Expression) -> Expression:
    groups, activation = case.keywords["num_groups"], case.keywords["activation"]
    return _in_layout(case, lambda x, w, b: function(x, groups, w, b, activation=activation))


def _torch(case: Case) -> Expression:
    groups = case.keywords["num_groups"]
    if case.keywords["activation"]:
        return _in_layout(case, lambda x, w, b: silu(torch.group_norm(x, groups, w, b)))
    return _in_layout(case, lambda x, w, b: torch.group_norm(x, groups, w, b))


def _onnx(case: Case, node: Callable[..., Any]) -> list[Any]:
    order = channels_last_order(len(case.shape)) if _is_last(case) else range(len(case.shape))
    groups, last = case.keywords["num_groups"], "activated" if case.keywords["activation"] else "z"
    return [
        node("Transpose", ["x"], ["first"], perm=[order.index(a) for a in range(len(order))]),
        node("GroupNormalization", ["first", "weight", "bias"], ["z"], num_groups=groups),
        node("Sigmoid", ["z"], ["sigmoid"]),
        node("Mul", ["z", "sigmoid"], ["activated"]),
        node("Transpose", [last], ["y"], perm=list(order)),
    ]


def _mindspore(case: Case, ops: Any) -> Expression:
    groups = case.keywords["num_groups"]
    if case.keywords["activation"]:
        return _in_layout(case, lambda x, w, b: ops.silu(ops.group_norm(x, groups, w, b)))
    return _in_layout(case, lambda x, w, b: ops.group_norm(x, groups, w, b))


def _sample(case: Case) -> Sample:
    """Takes the last groups of the last sample."""
    groups = case.keywords["num_groups"]
    count = min(groups, max(1, 2**17 * groups // math.prod(case.shape[1:])))
    channels = slice(case.shape[1] // groups * (groups - count), None)
    lines = (slice(-1, None), ..., channels) if _is_last(case) else (slice(-1, None), channels)
    part = replace(case, options=(*case.options, ("num_groups", count)))
    return Sample(part, lines, {"weight": (channels,), "bias": (channels,)})


PEERS = {"group_norm": Peers(_baseline, _ours, _torch, _onnx, _mindspore, sample=_sample)}

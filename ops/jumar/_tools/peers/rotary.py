"""Computes rotary in the other libraries."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case


def _rotary(x: Tensor, cos: Tensor, sin: Tensor, interleaved: bool = False) -> Tensor:
    """This is how transformers writes it."""
    width = cos.shape[-1]
    head = x if width == x.shape[-1] else x[..., :width]
    if interleaved:
        partners = torch.stack((-head[..., 1::2], head[..., ::2]), -1).flatten(-2)
    else:
        partners = torch.cat((-head[..., width // 2 :], head[..., : width // 2]), -1)
    turned = (head * cos + partners * sin).to(x.dtype)
    return turned if head is x else torch.cat((turned, x[..., width:]), -1)


def _ours(case: Case, function: Expression) -> Expression:
    interleaved = case.keywords["interleaved"]
    return lambda x, cos, sin: function(x, cos, sin, interleaved=interleaved)


def _onnx(case: Case, node: Callable[..., Any]) -> list[Any]:
    """ONNX's RotaryEmbedding takes each angle once, and the examples' tables do not repeat."""
    width, half = case.shape[-1], case.shape[-1] // 2
    interleaved = case.keywords["interleaved"]
    order = [k ^ 1 if interleaved else (k + half) % width for k in range(width)]
    signs = [-1.0 if partner > k else 1.0 for k, partner in enumerate(order)]
    return [
        node("Constant", [], ["order"], value_ints=order),
        node("Constant", [], ["float_signs"], value_floats=signs),
        node("CastLike", ["float_signs", "x"], ["signs"]),
        node("Gather", ["x", "order"], ["partners"], axis=-1),
        node("Mul", ["sin", "signs"], ["signed"]),
        node("Mul", ["partners", "signed"], ["turn"]),
        node("Mul", ["x", "cos"], ["scaled"]),
        node("Add", ["scaled", "turn"], ["y"]),
    ]


def _mindspore(case: Case, ops: Any) -> Expression:
    half = case.shape[-1] // 2
    if case.keywords["interleaved"]:
        return lambda x, cos, sin: (
            x * cos + ops.stack((-x[..., 1::2], x[..., ::2]), -1).reshape(x.shape) * sin
        )
    return lambda x, cos, sin: x * cos + ops.cat((-x[..., half:], x[..., :half]), -1) * sin


PEERS = {
    "rotary": Peers(
        baseline=_rotary,
        ours=_ours,
        torch=lambda case: _ours(case, _rotary),
        onnx=_onnx,
        mindspore=_mindspore,
        # Attention gives a view in which the tokens come before the heads in memory.
        arrange=lambda x: x.transpose(1, 2).contiguous().transpose(1, 2) if x.ndim == 4 else x,
    )
}

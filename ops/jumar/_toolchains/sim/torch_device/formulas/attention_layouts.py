"""Cuts attention's tensors into sequences, each a view of shape [heads, length, width].

In a layout's name B is the batch, S a sequence, N the heads and D a head's width. H is N times D,
and T is all the sequences end to end.
"""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor

from .checks import require, require_one_of


def is_packed(layout: str) -> bool:
    return "T" in layout


def as_bnsd(name: str, tensor: Tensor, layout: str, heads: int) -> Tensor:
    """Returns a view of shape [B, N, S, D]. A packed tensor has one long sequence."""
    require_one_of(f"in layout {layout}, the rank of {name}", tensor.dim(), (len(layout),))
    if layout.endswith("H"):
        hidden = tensor.shape[-1]
        require(heads > 0 and hidden % heads == 0, f"{name} does not divide into {heads} heads")
        tensor, layout = tensor.unflatten(-1, (heads, hidden // heads)), layout[:-1] + "ND"
    if is_packed(layout):
        tensor, layout = tensor[None], "B" + layout.replace("T", "S")
    view = tensor.permute(*map(layout.index, "BNSD"))
    require(view.shape[1] == heads, f"{name} must have {heads} heads, not {view.shape[1]}")
    return view


def from_bnsd(tensor: Tensor, layout: str) -> Tensor:
    order = layout.replace("H", "ND").replace("T", "S")
    if is_packed(layout):
        return tensor[0].permute(*map("NSD".index, order)).contiguous()
    tensor = tensor.permute(*map("BNSD".index, order)).contiguous()
    return tensor.flatten(-2) if layout.endswith("H") else tensor


def packed_spans(name: str, ends: Sequence[int] | None, total: int) -> list[slice]:
    """Returns where each packed sequence lies, given where each ends."""
    require(bool(ends), f"a packed layout needs {name}")
    bounds = [0, *(ends or ())]
    while len(bounds) > 2 and bounds[-1] == 0:  # Zeros at the end stand for unused sequences.
        bounds.pop()
    require(
        bounds == sorted(bounds) and bounds[-1] <= total,
        f"{name} must be running totals of at most {total}, and is {ends}",
    )
    return [slice(begin, end) for begin, end in pairwise(bounds)]


def sequences(tensor: Tensor, spans: Sequence[slice]) -> list[Tensor]:
    """Cuts a [B, N, S, D] tensor. Each span lies in its own sample, or all lie in the only one."""
    return [tensor[index % len(tensor), :, span] for index, span in enumerate(spans)]

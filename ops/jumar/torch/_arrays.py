"""The `Arrays` protocol in torch."""

import torch
from torch import Tensor

from jumar._operators.cross_entropy import label_error
from jumar.torch import _compat

magnitude, sqrt, exp = torch.abs, torch.sqrt, torch.exp
log, where, round = torch.log, torch.where, torch.round
erfc, sigmoid = torch.erfc, torch.sigmoid
standard = None


def cast(x: Tensor, dtype: str) -> Tensor:
    return x.to(getattr(torch, dtype))


def rounded(x: Tensor, dtype: str) -> Tensor:
    near = cast(x.detach(), dtype).to(x.dtype)
    return torch.where(near == x, x, x + (near - x.detach()))


def as_integers(x: Tensor, dtype: str) -> Tensor:
    end = 2 ** (int(dtype[3:]) - 1)
    if not x.is_floating_point():
        return cast(x.long().clamp(-end, end - 1), dtype)
    near = x.detach().round()
    inside = cast(near.masked_fill(~(near.abs() < float(end)), 0), dtype)
    return inside.masked_fill(near >= float(end), end - 1).masked_fill(near <= -float(end), -end)


def largest(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return x.amax(axes, True) if axes and x.numel() else x


def total(x: Tensor, axes: tuple[int, ...], keepdim: bool) -> Tensor:
    return x.sum(axes, keepdim) if axes else x.clone()


def mean(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return x.mean(axes, True)


def spread(x: Tensor, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    for axis in new_axes:
        x = x.unsqueeze(axis)
    return x.expand(shape)


def constant(x: Tensor) -> Tensor:
    return x.detach()


# The gradient of clamp drops a NaN.
def at_least(x: Tensor, bound: float) -> Tensor:
    return x.masked_fill(x < bound, bound)


def at_most(x: Tensor, bound: float) -> Tensor:
    return x.masked_fill(x > bound, bound)


def join(parts: tuple[Tensor, ...]) -> Tensor:
    return torch.cat(parts, -1)


def one_hot(labels: Tensor, classes: int, ignore_index: int) -> Tensor:
    is_traced = _compat.is_tracing_graph() or _compat.is_transformed()
    if not is_traced and type(labels) is Tensor and labels.is_cpu:
        wrong = labels[((labels < 0) | (labels >= classes)) & (labels != ignore_index)]
        if len(wrong):
            raise label_error(int(wrong[0]), classes)
    return labels[..., None] == torch.arange(classes, device=labels.device)

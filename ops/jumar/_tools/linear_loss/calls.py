"""Calls the linear loss in torch: ours, and torch's own."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from jumar._tools.linear_loss import LinearLossCase
from jumar._tools.peers import peers_of

RESULTS = ("loss", "dx", "dweight")
# It is looked up here, because torch.compile cannot trace the search for it.
_cross_entropy = peers_of("cross_entropy").baseline


def unfused(x: Tensor, weight: Tensor, labels: Tensor, **options: Any) -> Tensor:
    losses = _cross_entropy(functional.linear(x, weight), labels, **options)
    mean: Tensor = losses.sum() / (labels != options.get("ignore_index", -100)).sum()
    return mean


def operands(case: LinearLossCase, device: str, dtype: str | None = None) -> tuple[Tensor, ...]:
    """Returns x, the weight and the labels. Another `dtype` gives the same values in that type."""
    (tokens, width, classes), generator = case.shape, torch.Generator().manual_seed(0)
    try:
        x = torch.randn(tokens, width, generator=generator)
        weight = torch.randn(classes, width, generator=generator) / width**0.5
    except RuntimeError as error:
        raise MemoryError(error) from error
    rounded = [tensor.to(getattr(torch, case.dtype)) for tensor in (x, weight)]
    floats = [tensor.to(device, getattr(torch, dtype or case.dtype)) for tensor in rounded]
    return *floats, torch.randint(classes, (tokens,), generator=generator).to(device)


def results_of(
    function: Callable[..., Tensor],
    case: LinearLossCase,
    tensors: tuple[Tensor, ...],
    backward: bool,
) -> tuple[Tensor, ...]:
    """Returns the first of RESULTS, or with `backward` all of them."""
    x, weight = (tensor.detach().requires_grad_(backward) for tensor in tensors[:2])
    loss = function(x, weight, tensors[2], **dict(case.options))
    return loss.detach(), *(torch.autograd.grad(loss, (x, weight)) if backward else ())

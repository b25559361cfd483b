"""The `Arrays` protocol for `torch.onnx.export`, in operations that become standard nodes."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from jumar.torch._arrays import (  # noqa: F401
    as_integers,
    cast,
    exp,
    join,
    log,
    magnitude,
    mean,
    round,
    sigmoid,
    spread,
    sqrt,
    total,
    where,
)

standard: Any = sys.modules[__name__]
at_least, at_most = torch.clamp_min, torch.clamp_max


@contextmanager
def without_tracer_warnings() -> Iterator[None]:
    """The tracer warns of each size that a check reads, though none ends up in the file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        yield


def rounded(x: Tensor, dtype: str) -> Tensor:
    return cast(x, dtype).to(x.dtype)


def constant(x: Tensor) -> Tensor:
    return x


def largest(x: Tensor, axes: tuple[int, ...]) -> Tensor:
    return x.amax(axes, True) if axes else x


def erfc(x: Tensor) -> Tensor:
    return 1.0 - torch.erf(x)


def one_hot(labels: Tensor, classes: int, ignore_index: int) -> Tensor:
    return labels[..., None] == torch.arange(classes, device=labels.device)


def turn_pairs(x: Tensor) -> Tensor:
    return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)


def gelu(x: Tensor, approximate: str) -> Tensor:
    return functional.gelu(x, approximate=approximate)


def softmax(x: Tensor, axis: int) -> Tensor:
    return torch.softmax(x, axis)


def layer_norm(
    x: Tensor, rank: int, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    return functional.layer_norm(x, [int(size) for size in x.shape[-rank:]], weight, bias, eps)

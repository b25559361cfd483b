from collections.abc import Sequence

import torch
from torch import Tensor

from jumar._operators import LAYER_NORM, LAYER_NORM_GELU, REDUCE_SUM
from jumar.torch._dispatch import run


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the trailing `normalized_shape`."""
    return run(LAYER_NORM, (x, weight, bias), (normalized_shape, eps))


def layer_norm_gelu(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    approximate: str = "none",
) -> Tensor:
    """GELU of `layer_norm`, with no rounding in between. `approximate` is "none" or "tanh"."""
    return run(LAYER_NORM_GELU, (x, weight, bias), (normalized_shape, eps, approximate))


def reduce_sum(
    x: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Tensor:
    """The sum over the axes `dim`, or over all of them, as `torch.sum`."""
    return run(REDUCE_SUM, (x,), (dim, keepdim, dtype))

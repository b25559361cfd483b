"""RMSNorm, LayerNorm and GroupNorm, with what torch_npu fuses into them."""

import torch
from torch import Tensor

from .checks import require, require_floats, require_one_of, require_shape


def _axes(x: Tensor, gamma: Tensor) -> tuple[int, ...]:
    """Returns the last axes of x, which gamma must span."""
    require(gamma.dim() > 0, "gamma must have an axis")
    require_shape("gamma", gamma, x.shape[-gamma.dim() :])
    return tuple(range(-gamma.dim(), 0))


def _rms_norm(x: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    x = x.float()
    rstd = torch.rsqrt(x.square().mean(_axes(x, gamma), keepdim=True) + epsilon)
    return x * rstd * gamma.float(), rstd


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    require_floats(input=input)
    require_one_of("the dtype of gamma", gamma.dtype, (input.dtype, torch.float32))
    y, rstd = _rms_norm(input, gamma, epsilon)
    return y.to(input.dtype), rstd


def npu_rms_norm_backward(
    dy: Tensor, input: Tensor, gamma: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor]:
    normed, scaled = input.float() * rstd, dy.float() * gamma.float()
    dx = rstd * (scaled - normed * (scaled * normed).mean(_axes(input, gamma), keepdim=True))
    return dx.to(input.dtype), (dy.float() * normed).sum_to_size(gamma.shape)

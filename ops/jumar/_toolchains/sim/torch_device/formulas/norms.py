"""Computes RMSNorm, LayerNorm and GroupNorm, with what torch_npu fuses into them."""

import torch
from torch import Tensor

from .activations import swish, swish_slope
from .checks import HALVES, require, require_floats, require_one_of, require_shape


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


def npu_gemma_rms_norm(input: Tensor, gamma: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    require_floats(input=input, gamma=gamma)
    y, rstd = _rms_norm(input, gamma.float() + 1, epsilon)
    return y.to(input.dtype), rstd


def npu_add_rms_norm_cast(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    require_one_of("the dtype of x1", x1.dtype, HALVES)
    require_floats(x1=x1, x2=x2, gamma=gamma)
    y, rstd, x = npu_add_rms_norm(x1.float(), x2.float(), gamma.float(), epsilon)
    return y, y.to(x1.dtype), rstd, x.to(x1.dtype)


def npu_add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float
) -> tuple[Tensor, Tensor, Tensor]:
    require_floats(x1=x1, x2=x2, gamma=gamma)
    require_shape("x2", x2, x1.shape)
    x = x1.float() + x2.float()
    y, rstd = _rms_norm(x, gamma, epsilon)
    return y.to(x1.dtype), rstd, x.to(x1.dtype)


def _standardise(x: Tensor, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """Returns x with mean 0 and variance 1 along its last axis, the mean, and 1 / deviation."""
    mean = x.mean(-1, keepdim=True)
    rstd = torch.rsqrt((x - mean).square().mean(-1, keepdim=True) + epsilon)
    return (x - mean) * rstd, mean, rstd


def _standardise_backward(grad: Tensor, normed: Tensor, rstd: Tensor) -> Tensor:
    along_normed = normed * (grad * normed).mean(-1, keepdim=True)
    return rstd * (grad - grad.mean(-1, keepdim=True) - along_normed)


def npu_add_layer_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, beta: Tensor, epsilon: float, additional_output: bool
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    require_floats(x1=x1)
    require_floats(x2=x2)
    require_floats(gamma=gamma, beta=beta)
    require_shape("x2", x2, x1.shape)
    require_shape("beta", beta, gamma.shape)
    dtype = x1.dtype if x1.dtype == x2.dtype else torch.float32
    x = x1.float() + x2.float()
    normed, mean, rstd = _standardise(x.flatten(_axes(x, gamma)[0]), epsilon)
    y = normed.reshape(x.shape) * gamma.float() + beta.float()
    # A device leaves the sum unwritten unless it is asked for. NaN shows whoever reads it anyway.
    total = x if additional_output else torch.full_like(x, torch.nan)
    return y.to(dtype), mean, rstd, total.to(dtype)


def npu_add_layer_norm_backward(
    dy_opt: Tensor | None,
    x1: Tensor,
    x2: Tensor,
    rstd: Tensor,
    mean: Tensor,
    gamma: Tensor,
    dsum_opt: Tensor | None,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    x, axis = x1.float() + x2.float(), -gamma.dim()
    dy = torch.zeros_like(x) if dy_opt is None else dy_opt.float()
    normed = (x.flatten(axis) - mean) * rstd
    dx = _standardise_backward((dy * gamma.float()).flatten(axis), normed, rstd).reshape(x.shape)
    dx = (dx if dsum_opt is None else dx + dsum_opt.float()).to(x1.dtype)
    dgamma = (dy * normed.reshape(x.shape)).sum_to_size(gamma.shape)
    return dx, dx, dgamma, dy.sum_to_size(gamma.shape)


def _by_channel(x: Tensor) -> Tensor:
    return x.float().reshape(*x.shape[:2], -1)


def _group_norm_swish(
    x: Tensor, groups: int, weight: Tensor | None, bias: Tensor | None, eps: float, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    require_floats(input=x)
    require(x.dim() >= 2 and x.numel() > 0, "input must have a batch, channels, and some elements")
    require(
        groups > 0 and x.shape[1] % groups == 0,
        f"{x.shape[1]} channels do not divide into {groups} groups",
    )
    normed, mean, rstd = _standardise(x.float().reshape(len(x), groups, -1), eps)
    y = normed.reshape(*x.shape[:2], -1)
    for name, parameter, apply in (("weight", weight, torch.mul), ("bias", bias, torch.add)):
        if parameter is not None:
            require_one_of(f"the dtype of {name}", parameter.dtype, (x.dtype, torch.float32))
            require_shape(name, parameter, x.shape[1:2])
            y = apply(y, parameter.float()[:, None])
    y = swish(y, scale).reshape(x.shape)
    return y.to(x.dtype), mean[..., 0].to(x.dtype), rstd[..., 0].to(x.dtype)


def npu_group_norm_silu(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, group: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    return _group_norm_swish(input, group, weight, bias, eps, 1.0)


def npu_group_norm_swish(
    input: Tensor,
    num_groups: int,
    weight: Tensor,
    bias: Tensor,
    eps: float | None,
    swish_scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    require_floats(input=input, weight=weight, bias=bias)
    eps, scale = 1e-5 if eps is None else eps, 1.0 if swish_scale is None else swish_scale
    return _group_norm_swish(input, num_groups, weight, bias, eps, scale)


def npu_group_norm_swish_grad(
    grad: Tensor,
    input: Tensor,
    num_groups: int,
    weight: Tensor,
    bias: Tensor,
    mean: Tensor,
    rstd: Tensor,
    grad_input_mask: list[bool],  # Autograd drops the gradients that it did not ask for.
    swish_scale: float | None,
) -> tuple[Tensor, Tensor, Tensor]:
    by_group, dy = (len(input), num_groups, -1), _by_channel(grad)
    rstd, gamma = rstd.float()[..., None], weight.float()[:, None]
    grouped = (input.float().reshape(by_group) - mean.float()[..., None]) * rstd
    normed = grouped.reshape(dy.shape)
    scale = 1.0 if swish_scale is None else swish_scale
    dy = dy * swish_slope(normed * gamma + bias.float()[:, None], scale)
    dx = _standardise_backward((dy * gamma).reshape(by_group), grouped, rstd)
    return (
        dx.reshape(input.shape).to(input.dtype),
        (dy * normed).sum((0, 2)).to(weight.dtype),
        dy.sum((0, 2)).to(bias.dtype),
    )

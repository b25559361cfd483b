"""Computes activations, gated linear units and the masked softmax."""

import torch
from torch import Tensor
from torch.nn import functional

from .checks import NotSimulatedError, require, require_broadcasts, require_floats, require_one_of

# The A2 and A3 chips take GELU to be x * sigmoid(1.702 x).
_FAST_GELU_SCALE = 1.702
# npu_geglu selects among these by position.
_APPROXIMATIONS = ("none", "tanh")
# The softmax kernel puts this, and not minus infinity, where the mask is set.
_MASKED_SCORE = -10000.0


def swish(x: Tensor, scale: float = 1.0) -> Tensor:
    return x * torch.sigmoid(scale * x)


def swish_slope(x: Tensor, scale: float = 1.0) -> Tensor:
    gate = torch.sigmoid(scale * x)
    return gate * (1 + scale * x * (1 - gate))


def _gelu(x: Tensor, approximate: str) -> Tensor:
    require_one_of("approximate", approximate, _APPROXIMATIONS)
    return functional.gelu(x, approximate=approximate)


def _gelu_backward(grad: Tensor, x: Tensor, approximate: str) -> Tensor:
    dx: Tensor = torch.ops.aten.gelu_backward(grad, x, approximate=approximate)
    return dx


def _halves(x: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    require_floats(input=x)
    require(-x.dim() <= dim < x.dim(), f"dim is {dim}, and the input has {x.dim()} axes")
    require(x.shape[dim] % 2 == 0, f"axis {dim} must have an even size, not {x.shape[dim]}")
    left, right = x.float().tensor_split(2, dim)
    return left, right


def npu_silu(input: Tensor) -> Tensor:
    require_floats(input=input)
    return swish(input.float()).to(input.dtype)


def npu_silu_backward(grad_output: Tensor, x0: Tensor, x1: Tensor) -> Tensor:
    """x0 is the input, and x1 the result, which the slope does not need."""
    return (grad_output.float() * swish_slope(x0.float())).to(x0.dtype)


def npu_fast_gelu(input: Tensor) -> Tensor:
    require_floats(input=input)
    return swish(input.float(), _FAST_GELU_SCALE).to(input.dtype)


def npu_fast_gelu_backward(grad: Tensor, input: Tensor) -> Tensor:
    return (grad.float() * swish_slope(input.float(), _FAST_GELU_SCALE)).to(input.dtype)


def npu_gelu(input: Tensor, approximate: str) -> Tensor:
    require_floats(input=input)
    return _gelu(input.float(), approximate).to(input.dtype)


def npu_gelu_backward(grad_output: Tensor, input: Tensor, approximate: str) -> Tensor:
    dx = _gelu_backward(grad_output.float(), input.float(), approximate)
    return dx.to(torch.promote_types(grad_output.dtype, input.dtype))


def npu_gelu_mul(input: Tensor, approximate: str) -> Tensor:
    gate, up = _halves(input, -1)
    return (_gelu(gate, approximate) * up).to(input.dtype)


def npu_swiglu(input: Tensor, dim: int) -> Tensor:
    gate, up = _halves(input, dim)
    return (swish(gate) * up).to(input.dtype)


def npu_swiglu_backward(grad_output: Tensor, input: Tensor, dim: int) -> Tensor:
    (gate, up), grad = _halves(input, dim), grad_output.float()
    return torch.cat((grad * up * swish_slope(gate), grad * swish(gate)), dim).to(input.dtype)


def npu_clipped_swiglu(
    x: Tensor, dim: int, alpha: float, limit: float, bias: float, interleaved: bool
) -> Tensor:
    gate, up = _halves(x, dim)
    if interleaved:
        # The documents flatten the later axes first, which would pair other elements.
        if dim % x.dim() != x.dim() - 1:
            raise NotSimulatedError("interleaved=True on an axis other than the last")
        gate, up = x.float()[..., ::2], x.float()[..., 1::2]
    return (swish(gate.clamp(max=limit), alpha) * (up.clamp(-limit, limit) + bias)).to(x.dtype)


def npu_geglu(
    input: Tensor, dim: int, approximate: int, activate_left: bool
) -> tuple[Tensor, Tensor]:
    require_one_of("approximate", approximate, range(len(_APPROXIMATIONS)))
    left, right = _halves(input, dim)
    gate, up = (left, right) if activate_left else (right, left)
    gelu = _gelu(gate, _APPROXIMATIONS[approximate])
    return (gelu * up).to(input.dtype), gelu.to(input.dtype)


def npu_geglu_grad(
    grad_output: Tensor,
    input: Tensor,
    gelu: Tensor,
    dim: int,
    approximate: int,
    activate_left: bool,
) -> Tensor:
    (left, right), grad = _halves(input, dim), grad_output.float()
    gate, up = (left, right) if activate_left else (right, left)
    dgate, dup = _gelu_backward(grad * up, gate, _APPROXIMATIONS[approximate]), grad * gelu.float()
    return torch.cat((dgate, dup) if activate_left else (dup, dgate), dim).to(input.dtype)


def npu_scaled_masked_softmax(x: Tensor, mask: Tensor, scale: float) -> Tensor:
    require_floats(x=x)
    require_one_of("the dtype of mask", mask.dtype, (torch.bool,))
    require_broadcasts("mask", mask, x.shape)
    return (x.float() * scale).masked_fill(mask, _MASKED_SCORE).softmax(-1).to(x.dtype)


def npu_scaled_masked_softmax_backward(
    y_grad: Tensor, y: Tensor, mask: Tensor, scale: float, fixed_triu_mask: bool
) -> Tensor:
    if fixed_triu_mask:
        raise NotSimulatedError("the argument fixed_triu_mask")
    weighted = y_grad.float() * y.float()
    dx = (weighted - y.float() * weighted.sum(-1, keepdim=True)) * scale
    return dx.masked_fill(mask, 0).to(y.dtype)

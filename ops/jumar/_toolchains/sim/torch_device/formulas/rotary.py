"""Applies rotary position embeddings."""

import torch
from torch import Tensor

from .checks import (
    HALVES,
    require,
    require_broadcasts,
    require_floats,
    require_one_of,
    require_shape,
)


def _quarter_turn(x: Tensor, mode: str) -> Tensor:
    """Maps each pair (a, b) to (-b, a)."""
    if mode == "half":
        first, second = x.tensor_split(2, -1)
        return torch.cat((-second, first), -1)
    return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)


def _rotate(x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Tensor:
    require(x.shape[-1] % 2 == 0, f"the last axis must have an even size, not {x.shape[-1]}")
    return (x.float() * cos.float() + _quarter_turn(x.float(), mode) * sin.float()).to(x.dtype)


def npu_rotary_mul(input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half") -> Tensor:
    require_floats(input=input)
    require_one_of("rotary_mode", rotary_mode, ("half", "interleave"))
    require_one_of("the rank of input", input.dim(), (3, 4))
    require(
        r1.dim() == input.dim() and r1.shape[-1] == input.shape[-1],
        f"r1 must have the rank and last size of input, {list(input.shape)}, not {list(r1.shape)}",
    )
    require_broadcasts("r1", r1, input.shape)
    require_shape("r2", r2, r1.shape)
    # torch_npu rounds the angles to the input's dtype before the launch.
    return _rotate(input, r1.to(input.dtype), r2.to(input.dtype), rotary_mode)


def npu_rotary_mul_backward(
    grad: Tensor, input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half"
) -> tuple[Tensor, ...]:
    dy, x, cos, sin = (tensor.to(input.dtype).float() for tensor in (grad, input, r1, r2))
    dx = dy * cos - _quarter_turn(dy * sin, rotary_mode)
    dcos = (dy * x).sum_to_size(cos.shape)
    dsin = (dy * _quarter_turn(x, rotary_mode)).sum_to_size(sin.shape)
    return tuple(gradient.to(input.dtype) for gradient in (dx, dcos, dsin))


def npu_apply_rotary_pos_emb(
    query: Tensor, key: Tensor, cos: Tensor, sin: Tensor, layout: str
) -> tuple[Tensor, Tensor]:
    require_floats(query=query, key=key, cos=cos, sin=sin)
    # torch_npu gives CANN one number for BSND and BSH, which is the default in older releases.
    require_one_of("layout", layout, ("BSND", "BSH", "TND"))
    rank = 3 if layout == "TND" else 4
    for name, x in (("query", query), ("key", key)):
        require_one_of(f"the rank of {name}", x.dim(), (rank,))
        require_shape("cos", cos, (*x.shape[:-2], 1, x.shape[-1]))
    require_shape("sin", sin, cos.shape)
    turned_query, turned_key = (_rotate(x, cos, sin, "half") for x in (query, key))
    return query.copy_(turned_query), key.copy_(turned_key)


def npu_interleave_rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    require_floats(x=x, cos=cos, sin=sin)
    require_one_of("the dtype of x", x.dtype, HALVES)
    require_one_of("the rank of x", x.dim(), (4,))
    batch, _, length, width = x.shape
    require_shape("cos", cos, (batch, 1, length, width), (batch, 1, 1, width))
    require_shape("sin", sin, cos.shape)
    return _rotate(torch.cat((x[..., ::2], x[..., 1::2]), -1), cos, sin, "half")

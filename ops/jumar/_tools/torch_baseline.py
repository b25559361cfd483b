"""Each operator as a model would write it in torch's own operations, to compare ours with."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional


def _norm(
    name: str,
    x: Tensor,
    normalized_shape: tuple[int, ...],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float | None = 1e-5,
    approximate: str = "none",
    begin_dim: int | None = None,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    out_dtype: torch.dtype | None = None,
    residual: Tensor | None = None,
    residual_dtype: torch.dtype | None = None,
) -> Tensor | tuple[Tensor, Tensor]:
    """torch has few mixed types and options, so those are computed in float32 and rounded."""
    total = x
    if residual is not None:
        total = (x.float() if residual_dtype == torch.float32 else x) + residual
        total = total.to(residual_dtype or total.dtype)
    count = len(normalized_shape)
    trailing = tuple(range(-count, 0))
    axes = trailing if begin_dim is None else tuple(range(begin_dim, begin_dim + count))
    h, dtype = total.movedim(axes, trailing), out_dtype or x.dtype
    mixed = any(t is not None and t.dtype != dtype for t in (h, weight, bias))
    if mixed or weight_offset or round_before_weight:
        wide = torch.promote_types(h.dtype, torch.float32)
        h, bias = h.to(wide), None if bias is None else bias.to(wide)
        weight = None if weight is None else weight.to(wide) + weight_offset

    def normalise(weight: Tensor | None, bias: Tensor | None) -> Tensor:
        if name.endswith("rms_norm"):
            return functional.rms_norm(h, normalized_shape, weight, eps)
        return functional.layer_norm(h, normalized_shape, weight, bias, eps or 0.0)

    if round_before_weight:
        y = normalise(None, None).to(x.dtype).to(h.dtype) * (1 if weight is None else weight)
        y = y if bias is None else y + bias
    else:
        y = normalise(weight, bias)
    if name.endswith("gelu"):
        y = functional.gelu(y, approximate=approximate)
    y = y.movedim(trailing, axes).to(dtype)
    return (y, total) if name.startswith("add_") else y


def torch_baseline(name: str, x: Tensor, **keywords: Any) -> Any:
    """Takes the keyword arguments of Jumar's function."""
    if name == "reduce_sum":
        return torch.sum(x, **keywords)
    if name == "softmax":
        return torch.softmax(x, keywords.get("dim", -1), keywords.get("dtype"))
    if name == "gelu":
        return functional.gelu(x, **keywords)
    return _norm(name, x, **{"eps": None} | keywords if name.endswith("rms_norm") else keywords)

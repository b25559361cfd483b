"""Computes the norms in the other libraries."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, layer_norm, rms_norm

from jumar._operators.arguments import Epsilon
from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case

_NAMES = ("layer_norm", "layer_norm_gelu", "rms_norm", "add_layer_norm", "add_rms_norm")


def _baseline(
    name: str,
    x: Tensor,
    normalized_shape: tuple[int, ...],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float | None = None,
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
            return rms_norm(h, normalized_shape, weight, eps)
        return layer_norm(h, normalized_shape, weight, bias, 1e-5 if eps is None else eps)

    if round_before_weight:
        y = normalise(None, None).to(x.dtype).to(h.dtype) * (1 if weight is None else weight)
        y = y if bias is None else y + bias
    else:
        y = normalise(weight, bias)
    if name.endswith("gelu"):
        y = gelu(y, approximate=approximate)
    y = y.movedim(trailing, axes).to(dtype)
    return (y, total) if name.startswith("add_") else y


def _ours(case: Case, function: Expression) -> Expression:
    shape, options = case.keywords["normalized_shape"], dict(case.options)
    if options:
        return lambda x, w, b: function(x, shape, w, b, **options)
    forms: dict[str, Expression] = {
        "layer_norm": lambda x, w, b: function(x, shape, w, b),
        "layer_norm_gelu": lambda x, w, b: function(x, shape, w, b),
        "rms_norm": lambda x, w: function(x, shape, w),
        "add_layer_norm": lambda x, r, w, b: function(x, r, shape, w, b),
        "add_rms_norm": lambda x, r, w: function(x, r, shape, w),
    }
    return forms[case.operator.name]


def _torch(case: Case) -> Expression:
    shape, form = case.keywords["normalized_shape"], case.keywords.get("approximate", "none")
    if case.keywords["begin_dim"] == 0:
        # As SAM and wav2vec2 do, this leaves the result transposed in memory.
        return lambda x, w, b: gelu(layer_norm(x.movedim(0, -1), shape, w, b).movedim(-1, 0))
    forms: dict[str, Expression] = {
        "layer_norm": lambda x, w, b: layer_norm(x, shape, w, b),
        "layer_norm_gelu": lambda x, w, b: gelu(layer_norm(x, shape, w, b), approximate=form),
        "rms_norm": lambda x, w: rms_norm(x, shape, w),
        "add_layer_norm": lambda x, r, w, b: (layer_norm(s := x + r, shape, w, b), s),
        "add_rms_norm": lambda x, r, w: (rms_norm(s := x + r, shape, w), s),
    }
    return forms[case.operator.name]


def _onnx(case: Case, node: Any) -> list[Any]:
    """Uses each fused operator that ONNX Runtime has."""
    name, inputs = case.operator.name, [tensor.name for tensor in case.tensors]
    eps = case.keywords["eps"] or Epsilon.OF_FLOAT32
    if name.startswith("add_"):
        fused = f"Skip{'Simplified' * name.endswith('rms_norm')}LayerNormalization"
        return [node(fused, inputs, ["y", "", "", "sum"], domain="com.microsoft", epsilon=eps)]
    if name != "layer_norm_gelu":
        norm = {"rms_norm": "RMSNormalization", "layer_norm": "LayerNormalization"}[name]
        return [node(norm, inputs, ["y"], epsilon=eps)]
    rank, moves = len(case.shape), case.keywords["begin_dim"] == 0
    return [
        node("Transpose", ["x"], ["rows"], perm=[*range(moves, rank), *[0] * moves]),
        node("LayerNormalization", ["rows", *inputs[1:]], ["normalised"], epsilon=eps),
        node("Gelu", ["normalised"], ["activated"], approximate=case.keywords["approximate"]),
        node("Transpose", ["activated"], ["y"], perm=[*[rank - 1] * moves, *range(rank - moves)]),
    ]


def _mindspore(case: Case, ops: Any) -> Expression:
    norm, form = ops.LayerNorm(-1, -1, case.keywords["eps"]), case.keywords.get("approximate")
    forms: dict[str, Expression] = {
        "layer_norm": lambda x, w, b: norm(x, w, b)[0],
        "layer_norm_gelu": lambda x, w, b: ops.gelu(norm(x, w, b)[0], form),
        "add_layer_norm": lambda x, r, w, b: (norm(s := x + r, w, b)[0], s),
    }
    along_rows = forms[case.operator.name]
    if case.keywords["begin_dim"] == 0:
        return lambda x, w, b: along_rows(x.movedim(0, -1), w, b).movedim(-1, 0)
    return along_rows


PEERS = {
    name: Peers(
        partial(_baseline, name), _ours, _torch, _onnx, None if "rms" in name else _mindspore
    )
    for name in _NAMES
}

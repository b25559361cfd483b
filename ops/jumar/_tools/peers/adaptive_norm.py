"""Computes the adaptive norms in the other libraries."""

import math
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import layer_norm, rms_norm

from jumar._operators.arguments import Epsilon
from jumar._tools.peers import peers_of
from jumar._tools.peers._interface import Expression, Peers, Sample
from jumar._verify.cases import Case


def _baseline(
    plain: str,
    x: Tensor,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    **others: Any,
) -> Tensor:
    wide = torch.promote_types(x.dtype, torch.float32)
    y: Tensor = peers_of(plain).baseline(x, **others, out_dtype=wide)
    y = y if scale is None else y * (1 + scale.to(wide))
    return (y if shift is None else y + shift.to(wide)).to(out_dtype or x.dtype)


def _is_centred(case: Case) -> bool:
    return case.operator.function_name == "layer_norm"


def _has_parameters(case: Case) -> bool:
    return any(tensor.is_parameter for tensor in case.tensors)


def _ours(case: Case, function: Expression) -> Expression:
    shape = case.keywords["normalized_shape"]
    return lambda x, *others: function(x, shape, *others[:-2], scale=others[-2], shift=others[-1])


def _torch(case: Case) -> Expression:
    shape, eps = case.keywords["normalized_shape"], Epsilon.OF_FLOAT32
    if _is_centred(case):
        return lambda x, *others: layer_norm(x, shape, *others[:-2]) * (1 + others[-2]) + others[-1]
    return lambda x, w, scale, shift: rms_norm(x, shape, w, eps) * (1 + scale) + shift


def _onnx(case: Case, node: Callable[..., Any]) -> list[Any]:
    parameters, ones = ["weight", "bias"], []
    if not _has_parameters(case):
        parameters, ones = (
            ["ones"],
            [
                node("Constant", [], ["wide_ones"], value_floats=[1.0] * case.shape[-1]),
                node("CastLike", ["wide_ones", "x"], ["ones"]),
            ],
        )
    norm = (
        node("LayerNormalization", ["x", *parameters], ["z"], epsilon=case.keywords["eps"])
        if _is_centred(case)
        else node("RMSNormalization", ["x", "weight"], ["z"], epsilon=Epsilon.OF_FLOAT32)
    )
    return [
        *ones,
        norm,
        node("Constant", [], ["wide_one"], value_float=1.0),
        node("CastLike", ["wide_one", "scale"], ["one"]),
        node("Add", ["scale", "one"], ["factor"]),
        node("Mul", ["z", "factor"], ["scaled"]),
        node("Add", ["scaled", "shift"], ["y"]),
    ]


def _mindspore(case: Case, ops: Any) -> Expression:
    norm = ops.LayerNorm(-1, -1, case.keywords["eps"])
    if _has_parameters(case):
        return lambda x, w, b, scale, shift: norm(x, w, b)[0] * (1 + scale) + shift
    ones = ops.cast(ops.ones(case.shape[-1:]), getattr(import_module("mindspore"), case.dtype))
    zeros = ones - ones
    return lambda x, scale, shift: norm(x, ones, zeros)[0] * (1 + scale) + shift


def _sample(case: Case) -> Sample:
    """Takes some tokens of every sample."""
    if len(case.shape) == 1:
        return Sample(case, (...,))
    tokens = case.shape[-2]
    count = max(2, 2**17 * tokens // math.prod(case.shape))
    return Sample(
        case, (..., np.unique(np.linspace(0, tokens - 1, count).astype(int)), slice(None))
    )


PEERS = {
    f"adaptive_{plain}": Peers(
        partial(_baseline, plain), _ours, _torch, _onnx, mindspore, sample=_sample
    )
    for plain, mindspore in (("layer_norm", _mindspore), ("rms_norm", None))
}

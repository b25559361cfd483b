"""Computes reduce_sum in the other libraries."""

from typing import Any

import torch

from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case


def _along_dim(case: Case, function: Expression) -> Expression:
    dim = case.keywords["dim"]
    return (lambda x: function(x)) if dim is None else (lambda x: function(x, dim))


def _onnx(case: Case, node: Any) -> list[Any]:
    if case.keywords["dim"] is None:
        return [node("ReduceSum", ["x"], ["y"], keepdims=0)]
    axes = node("Constant", [], ["axes"], value_ints=[case.keywords["dim"]])
    return [axes, node("ReduceSum", ["x", "axes"], ["y"], keepdims=0)]


PEERS = {
    "reduce_sum": Peers(
        baseline=lambda x, **keywords: torch.sum(x, **keywords),
        ours=_along_dim,
        torch=lambda case: _along_dim(case, torch.sum),
        onnx=_onnx,
        mindspore=lambda case, ops: _along_dim(case, ops.sum),
    )
}

"""Computes the gated RMSNorm in the other libraries."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import rms_norm, silu

from jumar._operators.arguments import Epsilon
from jumar._tools.peers import peers_of
from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case


def _baseline(
    x: Tensor, gate: Tensor, gate_first: bool = False, out_dtype: Any = None, **others: Any
) -> Tensor:
    wide = torch.float64 if x.dtype == torch.float64 else torch.float32
    share, norm = silu(gate.to(wide)), peers_of("rms_norm").baseline
    if gate_first:
        y = norm((x * share).to(x.dtype), **others, out_dtype=wide)
    else:
        y = norm(x, **others, out_dtype=wide) * share
    result: Tensor = y.to(out_dtype or x.dtype)
    return result


def _ours(case: Case, function: Expression) -> Expression:
    width, first = case.shape[-1], case.keywords["gate_first"]
    return lambda x, gate, weight: function(x, width, weight, gate=gate, gate_first=first)


def _torch(case: Case) -> Expression:
    shape, eps = [case.shape[-1]], Epsilon.OF_FLOAT32
    if case.keywords["gate_first"]:
        return lambda x, gate, weight: rms_norm(x * silu(gate), shape, weight, eps)
    return lambda x, gate, weight: rms_norm(x, shape, weight, eps) * silu(gate)


def _onnx(case: Case, node: Callable[..., Any]) -> list[Any]:
    def norm(source: str, result: str) -> Any:
        return node("RMSNormalization", [source, "weight"], [result], epsilon=Epsilon.OF_FLOAT32)

    share = [node("Sigmoid", ["gate"], ["sigmoid"]), node("Mul", ["gate", "sigmoid"], ["share"])]
    if case.keywords["gate_first"]:
        return [*share, node("Mul", ["x", "share"], ["gated"]), norm("gated", "y")]
    return [*share, norm("x", "normalised"), node("Mul", ["normalised", "share"], ["y"])]


PEERS = {"gated_rms_norm": Peers(_baseline, _ours, _torch, _onnx, mindspore=None)}

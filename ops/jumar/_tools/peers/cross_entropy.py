"""Computes each row's cross-entropy in the other libraries."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case

_ONNX_FLOAT = 1


def _baseline(
    logits: Tensor, labels: Tensor, softcap: float | None = None, **keywords: Any
) -> Tensor:
    z = logits if logits.dtype == torch.float64 else logits.float()
    z = z if softcap is None else softcap * torch.tanh(z / softcap)
    rows = z.reshape(-1, z.shape[-1]), labels.flatten().long()
    return cross_entropy(*rows, reduction="none", **keywords).reshape(labels.shape)


def _onnx(case: Case, node: Callable[..., Any]) -> list[Any]:
    return [
        node("Cast", ["logits"], ["wide"], to=_ONNX_FLOAT),
        node("SoftmaxCrossEntropyLoss", ["wide", "labels"], ["losses"], reduction="none"),
    ]


def _mindspore(case: Case, ops: Any) -> Expression:
    return lambda logits, labels: ops.cross_entropy(logits.float(), labels.int(), reduction="none")


PEERS = {
    "cross_entropy": Peers(
        baseline=_baseline,
        ours=lambda case, function: (
            lambda logits, labels: function(logits, labels, reduction="none")
        ),
        torch=lambda case: (
            lambda logits, labels: cross_entropy(logits.float(), labels, reduction="none")
        ),
        onnx=_onnx,
        mindspore=_mindspore,
    )
}

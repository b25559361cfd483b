"""Computes gelu in the other libraries."""

from typing import Any

from torch.nn.functional import gelu

from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case


def _ours(case: Case, function: Expression) -> Expression:
    form = case.keywords["approximate"]
    return (lambda x: function(x)) if form == "none" else (lambda x: function(x, form))


def _torch(case: Case) -> Expression:
    form = case.keywords["approximate"]
    return (lambda x: gelu(x)) if form == "none" else (lambda x: gelu(x, approximate=form))


def _mindspore(case: Case, ops: Any) -> Expression:
    form = case.keywords["approximate"]
    return lambda x: ops.gelu(x, form)


PEERS = {
    "gelu": Peers(
        baseline=lambda x, **keywords: gelu(x, **keywords),
        ours=_ours,
        torch=_torch,
        onnx=lambda case, node: [node("Gelu", ["x"], ["y"], **case.keywords)],
        mindspore=_mindspore,
    )
}

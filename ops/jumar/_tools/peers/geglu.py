"""Computes geglu in the other libraries."""

from typing import Any

from torch.nn.functional import gelu

from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case


def _ours(case: Case, function: Expression) -> Expression:
    form = case.keywords["approximate"]
    return lambda gate, up: function(gate, up, form)


def _torch(case: Case) -> Expression:
    form = case.keywords["approximate"]
    return lambda gate, up: gelu(gate, approximate=form) * up


def _mindspore(case: Case, ops: Any) -> Expression:
    form = case.keywords["approximate"]
    return lambda gate, up: ops.gelu(gate, form) * up


PEERS = {
    "geglu": Peers(
        baseline=lambda gate, up, **keywords: gelu(gate, **keywords) * up,
        ours=_ours,
        torch=_torch,
        onnx=lambda case, node: [
            node("Gelu", ["gate"], ["activated"], **case.keywords),
            node("Mul", ["activated", "up"], ["y"]),
        ],
        mindspore=_mindspore,
    )
}

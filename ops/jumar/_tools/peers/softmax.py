"""Computes softmax in the other libraries."""

import torch

from jumar._tools.peers._interface import Expression, Peers
from jumar._verify.cases import Case


def _along_dim(case: Case, function: Expression) -> Expression:
    dim = case.keywords["dim"]
    return lambda x: function(x, dim)


PEERS = {
    "softmax": Peers(
        baseline=lambda x, dim=-1, dtype=None: torch.softmax(x, dim, dtype),
        ours=_along_dim,
        torch=lambda case: _along_dim(case, torch.softmax),
        onnx=lambda case, node: [node("Softmax", ["x"], ["y"], axis=case.keywords["dim"])],
        mindspore=lambda case, ops: _along_dim(case, ops.softmax),
    )
}

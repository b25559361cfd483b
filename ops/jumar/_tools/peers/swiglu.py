"""Computes swiglu in the other libraries."""

from torch import Tensor
from torch.nn.functional import silu

from jumar._tools.peers._interface import Peers


def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    return silu(gate) * up


PEERS = {
    "swiglu": Peers(
        baseline=_swiglu,
        ours=lambda case, function: lambda gate, up: function(gate, up),
        torch=lambda case: _swiglu,
        onnx=lambda case, node: [
            node("Sigmoid", ["gate"], ["share"]),
            node("Mul", ["gate", "share"], ["activated"]),
            node("Mul", ["activated", "up"], ["y"]),
        ],
        mindspore=lambda case, ops: lambda gate, up: ops.silu(gate) * up,
    )
}

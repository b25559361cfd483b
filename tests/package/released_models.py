"""The models in tests/released/0.2.0. A pickle names `Block` and `turn`, so they must not move."""

import torch
from torch import nn
from torch.nn import functional


def turn(x, cos, sin):
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat((-second, first), dim=-1) * sin


class Block(nn.Module):
    """It has one of each kind of site that a swap redirects."""

    def __init__(self):
        super().__init__()
        self.norm = nn.Sequential(nn.GroupNorm(2, 4), nn.SiLU())
        self.gate, self.up, self.head = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 5)
        with torch.no_grad():
            for index, parameter in enumerate(self.parameters()):
                parameter.view(-1).copy_(torch.arange(parameter.numel()).add(index).cos())

    def forward(self, x, labels):
        h = turn(self.norm(x), x.cos(), x.sin())
        logits = self.head(functional.silu(self.gate(h)) * self.up(h))
        return functional.cross_entropy(logits, labels)


def later_operators(functions, x, weight, labels):
    """Calls each operator that 0.2.0 added, with options, on a front end's tensors."""
    y = functions.group_norm(x, 2, weight, weight, 0.1, activation="silu")
    y = functions.rotary(y, x, x, interleaved=True)
    y = functions.geglu(functions.swiglu(y, x), x, "tanh")
    y = functions.rms_norm(y, 4, weight, 0.2, gate=x, gate_first=True)
    y = functions.layer_norm(y, 4, weight, None, 0.3, scale=x, shift=x)
    y = functions.rms_norm(y, 4, weight, 0.4, scale=x, shift=x)
    return functions.cross_entropy(
        y, labels, ignore_index=1, reduction="none", label_smoothing=0.1, softcap=5.0
    )

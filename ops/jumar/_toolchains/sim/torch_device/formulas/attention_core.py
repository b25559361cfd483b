"""Computes attention over one sequence, in float32, on tensors of shape [heads, length, width]."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .checks import require


def require_matching(query: Tensor, key: Tensor, value: Tensor) -> None:
    """Checks three tensors whose last axes are heads, length and width."""
    heads, key_heads = query.shape[-3], key.shape[-3]
    require(
        key_heads > 0 and heads % key_heads == 0,
        f"{heads} query heads cannot share {key_heads} key heads",
    )
    require(key.shape[:-1] == value.shape[:-1], "key and value may differ only in a head's width")
    require(
        query.shape[-1] == key.shape[-1] >= value.shape[-1],
        "the heads of query and key must be equally wide, and those of value no wider",
    )


@dataclass
class Attention:
    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    hidden: Tensor | None
    bias: Tensor | None = None  # It is added before the scaling.
    dropout: Tensor | float = 1.0  # It multiplies the probabilities.

    def __post_init__(self) -> None:
        self.sharing = len(self.query) // len(self.key)
        self.query = self.query.float()
        self.key = self.key.float().repeat_interleave(self.sharing, 0)
        self.value = self.value.float().repeat_interleave(self.sharing, 0)

    def _scores(self) -> Tensor:
        scores = self.query @ self.key.mT
        scores = (scores if self.bias is None else scores + self.bias.float()) * self.scale
        return scores if self.hidden is None else scores.masked_fill(self.hidden, -torch.inf)

    @staticmethod
    def _probabilities(scores: Tensor, maximum: Tensor, total: Tensor) -> Tensor:
        """A query that sees no key gets zeros."""
        return torch.where(total == 0, 0, (scores - maximum).exp() / total)

    def forward(self) -> tuple[Tensor, Tensor, Tensor]:
        """Returns the result, and the maximum and the sum of each row's softmax."""
        scores = self._scores()
        # The padding gives a finite maximum to a row whose keys are all hidden, or that has none.
        padded = torch.nn.functional.pad(scores, (0, 1), value=torch.finfo(scores.dtype).min)
        maximum = padded.amax(-1, keepdim=True)
        total = (scores - maximum).exp().sum(-1, keepdim=True)
        weights = self._probabilities(scores, maximum, total) * self.dropout
        return weights @ self.value, maximum, total

    def backward(
        self, grad: Tensor, result: Tensor, maximum: Tensor, total: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Returns the gradients of query, key, value and bias.

        Like the kernel, it trusts the given result and statistics. Ring attention relies on that,
        for it passes those of a longer sequence.
        """
        grad = grad.float()
        probabilities = self._probabilities(self._scores(), maximum, total)
        centred = grad @ self.value.mT * self.dropout - (grad * result).sum(-1, keepdim=True)
        dscores = probabilities * centred * self.scale
        dkey, dvalue = (
            per_head.unflatten(0, (-1, self.sharing)).sum(1)
            for per_head in (dscores.mT @ self.query, (probabilities * self.dropout).mT @ grad)
        )
        return dscores @ self.key, dkey, dvalue, dscores

"""Trains a tiny sentiment model in a second, so that the demo can run offline."""

import re
from collections.abc import Callable

import torch
from torch import nn

POSITIVE = ["warm", "funny", "beautifully", "wonderful", "worth", "great"]
NEGATIVE = ["dull", "worse", "never", "boring", "long", "awful"]
# Every other word is number 0.
VOCABULARY = {word: number for number, word in enumerate(POSITIVE + NEGATIVE, 1)}
LENGTH, WIDTH = 12, 64


class ToyModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(VOCABULARY) + 1, WIDTH)
        self.norm = nn.LayerNorm(WIDTH)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.final_norm = nn.LayerNorm(WIDTH)
        self.head = nn.Linear(WIDTH, 1)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        words = self.norm(self.embedding(tokens))
        sentence = self.final_norm(self.mix(words).relu().mean(1))
        return torch.sigmoid(self.head(sentence))[:, 0]


def tokenize(sentence: str) -> list[int]:
    numbers = [VOCABULARY.get(word, 0) for word in re.findall(r"[a-z]+", sentence.lower())]
    return (numbers + [0] * LENGTH)[:LENGTH]


def train_toy_model() -> tuple[nn.Module, Callable[[list[str]], torch.Tensor]]:
    torch.manual_seed(0)
    model = ToyModel()
    tokens = torch.tensor([tokenize(word) for word in VOCABULARY])
    labels = torch.tensor([float(word in POSITIVE) for word in VOCABULARY])
    optimiser = torch.optim.Adam(model.parameters(), lr=0.003)
    for _ in range(60):
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy(model(tokens), labels).backward()
        optimiser.step()
    return model.eval(), lambda sentences: model(torch.tensor(list(map(tokenize, sentences))))

"""A loss that a model writes by hand is fused only where that gives the same results."""

import pickle

import pytest
import torch
from torch import nn
from torch.nn import functional

import jumar
from tests.swap.sites import (
    compare,
    leaf,
    results,
    swapped,
)
from tests.swap.test_fused_loss import FUSED, Square, fused, times_fused


class Classifier(nn.Module):
    def __init__(self, between=torch.Tensor.contiguous, **options):
        super().__init__()
        self.head, self.between, self.options = nn.Linear(8, 6), between, options

    def forward(self, x, labels):
        logits = self.head(x)
        logits = self.between(logits)
        return functional.cross_entropy(logits, labels, **self.options), logits


def masked(logits):
    logits[:, 5] = -30
    logits.mul_(2)
    return logits


LABELS = torch.tensor([0, 4, -100, 2])
CLASSIFIERS = {
    "smoothing": ({"label_smoothing": 0.2}, 1),
    "no reduction": ({"reduction": "none"}, 1),
    "a cap and two scales": ({"between": lambda logits: 3 * torch.tanh(logits * 2) / 5}, 1),
    "class weights": ({"weight": torch.arange(1.0, 7.0)}, 0),
    "a negative scale": ({"between": lambda logits: logits * -2}, 0),
    "two caps": ({"between": lambda logits: logits.tanh().tanh()}, 0),
    "fewer classes": ({"between": lambda logits: logits[:, :5]}, 0),
    "a mask in place": ({"between": masked}, 0),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_hand_written_loss_is_fused_only_where_that_is_exact(name):
    def run(model, x):
        def call(x):
            loss, logits = model(x, LABELS)
            return loss, Square.apply(logits)

        return results(model, x, call=call)

    options, count = CLASSIFIERS[name]
    model = Classifier(**options)
    assert min(compare(model, fused(model), leaf(4, 8), run=run)[FUSED], 1) == count


class NestsItsCalls(Classifier):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x, labels):
        return functional.cross_entropy(self.head(self.inner(x)), labels)


@pytest.mark.parametrize("inner", [nn.Tanh, lambda: nn.Linear(8, 8)], ids=["tanh", "linear"])
def test_the_head_is_the_outermost_of_nested_calls(inner):
    def run(model, x):
        return results(model, x, call=lambda x: model(x, LABELS))

    model = NestsItsCalls(inner())
    assert compare(model, fused(model), leaf(4, 8), run=run)[FUSED] > 0


class ReusesItsInput(Classifier):
    def forward(self, x, labels):
        logits = self.head(x)
        x.zero_()
        return functional.cross_entropy(logits, labels), logits


def test_the_input_of_the_head_may_change_before_the_loss():
    def run(model, x):
        with torch.no_grad():
            return model(x.clone(), labels=LABELS)

    assert times_fused(ReusesItsInput(), torch.randn(4, 8), run) == 1


def tempered(logits, labels):
    return functional.cross_entropy(logits.float() / 0.07, labels)


class Tempered(nn.Module):
    def forward(self, logits, labels):
        return tempered(logits, labels)


def test_logits_that_are_widened_and_then_scaled_are_not_rounded_again():
    logits = leaf(4, 6, dtype=torch.bfloat16)
    assert compare(Tempered(), swapped(Tempered()), logits, LABELS)["cross_entropy"] == 1


def test_a_patch_of_torchs_loss_applies_once(monkeypatch):
    model, original = Classifier(weight=torch.arange(1.0, 7.0)), functional.cross_entropy
    twin = fused(model)
    monkeypatch.setattr(functional, "cross_entropy", lambda *a, **k: 2 * original(*a, **k))
    assert not compare(model, twin, leaf(4, 8), LABELS)


class MakesItsCriterion(Classifier):
    def configure(self):
        self.criterion = nn.CrossEntropyLoss()

    def forward(self, x, labels):
        criterion = nn.CrossEntropyLoss(label_smoothing=0.1)
        return criterion(self.head(x), labels)


class MakesItsCriterionLast(MakesItsCriterion):
    def forward(self, x, labels):
        logits = self.head(x)
        return nn.CrossEntropyLoss(label_smoothing=0.1)(logits, labels)


def test_a_criterion_that_is_made_at_each_call():
    first, last = MakesItsCriterion(), MakesItsCriterionLast()
    assert compare(first, fused(first), leaf(4, 8), LABELS)["cross_entropy"] == 1
    assert compare(last, fused(last), leaf(4, 8), LABELS)[FUSED] == 1


def test_a_criterion_that_the_model_keeps_is_left_as_it_is():
    twin = fused(MakesItsCriterion())
    twin.configure()
    jumar.restore(twin)
    with jumar.record() as launches:
        pickle.loads(pickle.dumps(twin)).criterion(leaf(4, 6), LABELS)
    assert not launches

"""Applies random sequences of changes to a model and to a twin of it that is never swapped."""

import os
from collections import Counter
from contextlib import ExitStack

import hypothesis
import numpy as np
from hypothesis import strategies

import jumar


class Twins:
    """A subclass has a method for each kind of change, and `changes` lists the calls to draw."""

    changes = ()

    def __init__(self, model, twin, patches):
        """Each patch is an object that both models share, the name of an attribute, and a value."""
        self.model, self.twin, self.undo, self.hooks = model, twin, ExitStack(), []
        self.patches = patches
        self.unpatched = {name: getattr(*patch[:2]) for name, patch in patches.items()}

    def both(self, index):
        return self.model[index], self.twin[index]

    def set(self, index, name, value):
        for layer in self.both(index):
            setattr(layer, name, value)

    def unhook(self):
        while self.hooks:
            self.hooks.pop().remove()

    def patch(self, name):
        self.assign(*self.patches[name])

    def unpatch(self, name):
        self.assign(*self.patches[name][:2], self.unpatched[name])

    def swap(self):
        jumar.swap(self.model)

    def restore(self):
        try:
            jumar.restore(self.model)
        except RuntimeError as refusal:
            if "nothing was restored" not in str(refusal):
                raise

    def assign(self, target, name, value):
        """Changes something that both models share, such as a class, until the sequence ends."""
        self.undo.callback(setattr, target, name, getattr(target, name))
        setattr(target, name, value)

    def agree(self, results, expected, tolerance):
        assert [r is None for r in results] == [e is None for e in expected]
        pairs = [(r, e) for r, e in zip(results, expected, strict=True) if e is not None]
        for result, value in pairs:
            assert (result.shape, result.dtype) == (value.shape, value.dtype)
            result, value = result.astype(np.float64), value.astype(np.float64)
            assert np.linalg.norm(result - value) <= tolerance * max(np.linalg.norm(value), 1)


def run_sequences(twins_class, count):
    """JUMAR_TEST_SEQUENCES asks for another number of sequences."""
    reached, count = Counter(), int(os.environ.get("JUMAR_TEST_SEQUENCES", count))
    changes = strategies.lists(strategies.sampled_from(twins_class.changes), min_size=3, max_size=8)

    @hypothesis.settings(max_examples=count)
    @hypothesis.given(changes, strategies.integers(0, 3))
    def run(sequence, swap_at):
        twins = twins_class()
        with twins.undo, jumar.record() as launches:
            for name, *arguments in [*sequence[:swap_at], ("swap",), *sequence[swap_at:]]:
                getattr(twins, name)(*arguments)
            twins.compare()
        reached.update(["sequences", *{launch.backend for launch in launches}])

    run()
    print(dict(reached))
    # A swap that always fell back would agree too.
    assert reached["cpu"] > reached["sequences"] / 2

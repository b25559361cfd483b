"""Holds a user's gradient to the slopes of the formula, which differences in float64 give."""

import math
from typing import Any

import numpy as np

from jumar._operators import Tensors
from jumar._operators.call import Call
from jumar._verify.accuracy import Verdict, relative_error
from jumar.reference import _arrays
from jumar.reference._arrays import Array

_STEP = 1e-6
# These are shares of an element's own slope, and of the steepest one.
_TOLERANCE, _FLOOR = 1e-4, 1e-5
# Each sampled element costs two evaluations, so a larger call gets fewer.
_EVALUATED_ELEMENTS, _FEWEST_SAMPLES, _MOST_SAMPLES = 2_000_000, 6, 256


class _HoldingArrays:
    """NumPy's `Arrays`, where a `constant` keeps the value that it had in the first evaluation."""

    def __init__(self) -> None:
        self._held: list[Array] = []
        self._next = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(_arrays, name)

    def rewind(self) -> Any:
        self._next = 0
        return self

    def constant(self, x: Array) -> Array:
        if self._next == len(self._held):
            self._held.append(np.array(x))
        self._next += 1
        return self._held[self._next - 1]

    def rounded(self, x: Array, dtype: str) -> Array:
        return x + self.constant(_arrays.rounded(x, dtype) - x)

    def cast(self, x: Array, dtype: str) -> Array:
        """A framework's gradient passes through a cast to a floating dtype."""
        is_smooth = "float" in dtype
        return (
            self.rounded(_arrays.cast(x, "float64"), dtype) if is_smooth else _arrays.cast(x, dtype)
        )


class Slopes:
    """The slopes of sum(dy * y), over a call's floating results. Its tensors are in float64."""

    def __init__(self, call: Call, tensors: Tensors, dys: Tensors) -> None:
        self._formula, self._arrays = call.formula(None), _HoldingArrays()
        self._floating = call.operator.floating_results
        self._tensors, self._dys = tuple(map(np.array, tensors)), dys
        self._centre = self._evaluate()

    def _evaluate(self) -> list[Array]:
        results = self._formula(self._arrays.rewind(), self._tensors)
        return [np.array(results[k], np.float64) for k in self._floating]

    def _slope(self, x: Array, index: int, step: float) -> tuple[float, float]:
        """Returns the slope to one side, and how far float64's roundings may have moved it."""
        original = x.flat[index]
        x.flat[index] += step
        results, step = self._evaluate(), x.flat[index] - original
        x.flat[index] = original
        rise = size = 0.0
        for y, centre, dy in zip(results, self._centre, self._dys, strict=True):
            moved = (y != centre) & ~(np.isnan(y) & np.isnan(centre))
            rise += float(((y - centre) * dy)[moved].sum())
            size += float(np.abs(centre * dy)[moved].sum())
        return rise / step, 2.0**-48 * size / abs(step)

    def _samples(self, x: Array, gradient: Array) -> Array:
        elements = sum(tensor.size for tensor in self._tensors)
        count = min(max(_EVALUATED_ELEMENTS // elements, _FEWEST_SAMPLES), _MOST_SAMPLES, x.size)
        chosen = np.random.default_rng(0).choice(x.size, count, replace=False)
        notable = [0, x.size - 1, x.argmin(), x.argmax(), np.abs(x).argmin()]
        return np.unique([*chosen, *notable, np.abs(gradient).argmax()])

    def judge(self, place: int, gradient: Array) -> Verdict:
        """At a kink, such as that of a maximum, any value between the two slopes is right."""
        x = self._tensors[place]
        if gradient.shape != x.shape:
            return Verdict(math.inf, f"has shape {gradient.shape}, not {x.shape}")
        indices, typical = self._samples(x, gradient), np.abs(x[np.isfinite(x)]).mean()
        steps = _STEP * np.maximum(np.abs(x.flat[indices]), typical / 100 or 1.0)
        sides = np.array(
            [
                [self._slope(x, k, -h), self._slope(x, k, h)]
                for k, h in zip(indices, steps, strict=True)
            ]
        )
        known = np.isfinite(sides).all((1, 2))
        indices, slopes, noise = indices[known], sides[known, :, 0], sides[known, :, 1].max(1)
        found, sizes = gradient.flat[indices], np.abs(slopes).min(1)
        slack = noise + _TOLERANCE * sizes + _FLOOR * sizes.max(initial=_FLOOR)
        nearest = np.clip(np.nan_to_num(found), slopes.min(1), slopes.max(1))
        wrong = ~(np.abs(found - nearest) <= slack)
        error = relative_error(found, nearest)
        if not wrong.any():
            return Verdict(error, None)
        first = wrong.argmax()
        where = list(map(int, np.unravel_index(indices[first], x.shape)))
        return Verdict(
            error,
            f"is not the formula's gradient in {wrong.sum()} of the {wrong.size} elements tried: "
            f"{where} is {found[first]:.6g}, not {nearest[first]:.6g}",
        )

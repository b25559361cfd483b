"""Adds to the cases of `jumar check` those that only a user's operator gets."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from jumar._tools.own.gradient import backward_cases
from jumar._verify.cases import Case
from jumar._verify.extremes import EXTREMES

# Few tilings refuse this shape. A gradient is checked without a kernel, so its shape can be tiny.
_EXTREME_SHAPE, _GRADIENT_SHAPE = (8, 256), (5, 37)
_LARGE = "values near 100"


def _one_shape(cases: Sequence[Case], shape: tuple[int, ...] | None) -> list[Case]:
    """Returns each call once: with this shape, or else with the smallest that they have."""
    chosen = shape or min((case.shape for case in cases), key=math.prod)
    return list(dict.fromkeys(replace(case, shape=chosen) for case in cases))


def with_extremes(cases: Sequence[Case], shapes_are_chosen: bool) -> list[Case]:
    extremes = [
        replace(case, values=values)
        for case in _one_shape(cases, None if shapes_are_chosen else _EXTREME_SHAPE)
        if any(tensor.role.is_floating for tensor in case.tensors)
        for values in EXTREMES
    ]
    return [*cases, *extremes]


def gradient_cases(cases: Sequence[Case], shapes_are_chosen: bool) -> list[Case]:
    """A gradient is checked in float64, so the first dtype stands for all."""
    if cases[0].given:
        return list({case.values: case for case in reversed(cases)}.values())
    small = _one_shape(cases, None if shapes_are_chosen else _GRADIENT_SHAPE)
    by_call = {(case.operator, case.options): case for case in reversed(small)}
    return [replace(c, values=values) for c in by_call.values() for values in ("", _LARGE)]


def with_backward_kernels(cases: Sequence[Case]) -> list[Case]:
    """Adds the calls that the gradients make, of operators that are not checked already."""
    checked, called = {case.operator for case in cases}, []
    for case in cases:
        with suppress(ValueError):  # The check of the gradient reports what is wrong with it.
            called += [replace(each, values=case.values) for each in backward_cases(case)]
    return [*cases, *dict.fromkeys(case for case in called if case.operator not in checked)]

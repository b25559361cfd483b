"""Picks a bprop's gradients from what its kernels gave, and converts them.

The graph compiler fails on a function that branches, if one bprop differentiates another. So every
choice is made before the graph is built.
"""

from collections.abc import Sequence
from typing import Any

from mindspore import ops

from jumar._operators import Tensors
from jumar.mindspore._arrays import dtype_named

# These are the places to convert, each with its dtype, and then the places to pick.
Picks = tuple[tuple[tuple[int, Any], ...], tuple[int, ...]]


def picks_of(places: Sequence[int | None], dtypes: Sequence[str | None]) -> Picks:
    """A place of None gives no gradient, and a dtype of None leaves one as it is."""
    pairs = list(zip(places, dtypes, strict=True))
    casts = [(place, dtype) for place, dtype in pairs if place is not None and dtype]
    order = [
        0 if place is None else 1 + (casts.index((place, dtype)) if dtype else len(casts) + place)
        for place, dtype in pairs
    ]
    return tuple((place, dtype_named(dtype)) for place, dtype in casts), tuple(order)


def picked(values: Tensors, picks: Picks) -> Tensors:
    casts, order = picks
    choices = (None,) + tuple([ops.cast(values[k], dtype) for k, dtype in casts]) + values  # noqa: RUF005
    return tuple([choices[k] for k in order])

"""Picks a bprop's gradients from what its kernels gave, and converts them.

The graph compiler fails on a bprop whose functions branch, or are shared with another's. So every
choice is made before the graph is built, and each bprop gets a function of its own.
"""

from collections.abc import Callable, Sequence

from mindspore import ops

from jumar._operators import Tensors
from jumar.mindspore._arrays import dtype_named


def picker_of(
    places: Sequence[int | None], dtypes: Sequence[str | None]
) -> Callable[[Tensors], Tensors]:
    """A place of None gives no gradient, and a dtype of None leaves one as it is."""
    pairs = list(zip(places, dtypes, strict=True))
    casts = [(place, dtype) for place, dtype in pairs if place is not None and dtype]
    order = tuple(
        0 if place is None else 1 + (casts.index((place, dtype)) if dtype else len(casts) + place)
        for place, dtype in pairs
    )
    conversions = tuple((place, dtype_named(dtype)) for place, dtype in casts)

    def pick(values: Tensors) -> Tensors:
        converted = tuple([ops.cast(values[k], dtype) for k, dtype in conversions])
        choices = (None,) + converted + values  # noqa: RUF005
        return tuple([choices[k] for k in order])

    return pick

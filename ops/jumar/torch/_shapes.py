"""Questions about sizes and strides that may be symbolic, and may depend on a tensor's values."""

from typing import Any

from torch import Tensor
from torch.compiler import is_compiling


def is_known(condition: Any) -> bool:
    """A condition that only the data could decide counts as false."""
    if not is_compiling() and type(condition) is bool:
        return condition
    from torch.fx.experimental import symbolic_shapes

    # torch 2.7 lacks the first. The second takes a data-dependent size to be at least 2.
    decide = (
        getattr(symbolic_shapes, "guard_or_false", None) or symbolic_shapes.guard_size_oblivious
    )
    return bool(decide(condition))


def is_known_contiguous(x: Tensor) -> bool:
    if not is_compiling() and type(x) is Tensor:
        return x.is_contiguous()
    step: Any = 1
    for axis in range(x.ndim - 1, -1, -1):
        if not (is_known(x.shape[axis] == 1) or is_known(x.stride(axis) == step)):
            return False
        step = step * x.shape[axis]
    return True

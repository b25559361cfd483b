"""The four operations of jumar.numpy."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jumar._operators.arguments import DType, Flag, Number, Tensor
from jumar._operators.declaration import (
    Arrays,
    Backward,
    Definition,
    Examples,
    Operator,
    Sizes,
    Spec,
    Specs,
)
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._operators.native import Kernel, Native

_KERNEL = Kernel("arithmetic", "arithmetic", "Arithmetic", "a b out", runs_on_cuda=False)


def _infer(x: Spec, other: Spec | None, dtype: str | None, **_: Any) -> Specs:
    other = other or x
    dtype = dtype or (x.dtype if x.dtype == other.dtype else "float32")
    return (Spec(np.broadcast_shapes(x.shape, other.shape), dtype),)


def _example_shapes(shape: Sizes, other: str | None = None, **_: Any) -> dict[str, Sizes]:
    shapes = {None: shape, "same": shape, "row": shape[-1:], "column": (*shape[:-1], 1)}
    if other not in shapes:
        raise ValueError(f"other must be same, row, column or None, got {other!r}")
    return {"other": shapes[other]}


def _declare(name: str, combine: Callable[[Any, Any], Any], dtypes: tuple[str, ...]) -> Operator:
    def formula(arrays: Arrays, x: Any, other: Any, number: float, swapped: bool) -> Any:
        other = number if other is None else other
        return combine(other, x) if swapped else combine(x, other)

    return Operator(
        name=name,
        arguments=(
            Tensor("x", dtypes=dtypes),
            Tensor("other", optional=True, keyword_only=True, dtypes=dtypes),
            Number("number", 3.0),  # It stands in for an absent `other`.
            Flag("swapped", False),
            DType("dtype", None),
        ),
        definition=Definition(formula, infer=_infer),
        native=Native(
            "Arithmetic", (_KERNEL,), constants={"kOperation": f"Operation::k{name.title()}"}
        ),
        backward=Backward.NONE,
        examples=Examples(
            variants=tuple((("other", other),) for other in ("same", "row", "column", None)),
            shapes=_example_shapes,
        ),
        numpy_only=True,
    )


ADD = _declare("add", operator.add, (*KERNEL_DTYPES, "int32"))
SUBTRACT = _declare("subtract", operator.sub, (*KERNEL_DTYPES, "int32"))
MULTIPLY = _declare("multiply", operator.mul, (*KERNEL_DTYPES, "int32"))
DIVIDE = _declare("divide", operator.truediv, KERNEL_DTYPES)

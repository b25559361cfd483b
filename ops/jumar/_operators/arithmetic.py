"""The four operations of jumar.numpy, for the commands that check, profile and tune them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from jumar._operators.arguments import DType, Flag, Number, Tensor
from jumar._operators.declaration import Arrays, Attributes, Operator, Spec, Specs, Tensors

# The values of the option `other`, each with the shape that it gives beside an x.
_OTHERS: dict[object, Callable[[tuple[int, ...]], tuple[int, ...]]] = {
    "same": lambda shape: shape,
    "row": lambda shape: shape[-1:],
    "column": lambda shape: (*shape[:-1], 1),
}


def _infer(specs: Specs, attributes: Attributes) -> Specs:
    x, other = specs[0], specs[1] or specs[0]
    assert x is not None
    assert other is not None
    dtype = attributes[-1] or (x.dtype if x.dtype == other.dtype else "float32")
    return (Spec(np.broadcast_shapes(x.shape, other.shape), dtype),)


def _example_shapes(shape: tuple[int, ...], options: dict[str, Any]) -> list[tuple[int, ...]]:
    if options.get("other") is None:
        return [shape]
    if options["other"] not in _OTHERS:
        raise ValueError(f"other must be same, row, column or None, got {options['other']!r}")
    return [shape, _OTHERS[options["other"]](shape)]


def _declare(name: str, combine: Callable[[Any, Any], Any]) -> Operator:
    def formula(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Tensors:
        (x, other), (number, swapped, _) = tensors, attributes
        other = number if other is None else other
        return (combine(other, x) if swapped else combine(x, other),)

    return Operator(
        name=name,
        arguments=(
            Tensor("x"),
            Tensor("other", optional=True, keyword_only=True),
            Number("number", 3.0),  # in place of an absent `other`
            Flag("swapped", False),
            DType("dtype", None),
        ),
        infer=_infer,
        formula=formula,
        backward_kernel=False,
        example_shapes=_example_shapes,
        flavours=tuple((("other", other),) for other in (*_OTHERS, None)),
    )


ARITHMETIC = {
    name: _declare(name, combine)
    for name, combine in (
        ("add", operator.add),
        ("subtract", operator.sub),
        ("multiply", operator.mul),
        ("divide", operator.truediv),
    )
}

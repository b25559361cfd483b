"""Softmax over one axis."""

from jumar._operators.arguments import Axis, DType, Tensor, check_axis, check_floating
from jumar._operators.declaration import (
    Arrays,
    Attributes,
    Operator,
    Spec,
    Specs,
    Tensors,
    converted_to,
)


def _infer(specs: Specs, attributes: Attributes) -> Specs:
    (x,), (dim, dtype) = specs, attributes
    assert x is not None
    check_axis(dim, x.shape)
    check_floating("dtype" if dtype else "x", dtype or x.dtype)
    return (Spec(x.shape, dtype or x.dtype),)


def _formula(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Tensors:
    x = tensors[0]
    axes = (attributes[0],) if x.ndim else ()
    terms = arrays.exp(x - arrays.constant(arrays.largest(x, axes)))
    return (terms / arrays.total(terms, axes, True),)


def _gradient(arrays: Arrays, dys: Tensors, kept: Tensors, attributes: Attributes) -> Tensors:
    dy, y = dys[0], kept[0]
    return (y * (dy - arrays.total(y * dy, (attributes[0],) if y.ndim else (), True)),)


SOFTMAX = Operator(
    name="softmax",
    arguments=(Tensor("x", kept_as="y"), Axis("dim", -1), DType("dtype", None, keyword_only=True)),
    infer=_infer,
    formula=_formula,
    gradient=_gradient,
    torch_counterpart="softmax.int",
    input_dtype=converted_to,
    line_axes=lambda attributes: attributes[:1],
    flavours=((), (("dim", 0),)),
    corner=(("dtype", "float32"),),
)

"""Softmax over one axis."""

from typing import Any

from jumar._operators.arguments import ANY_DTYPE, Axis, DType, Tensor, check_axis, check_dtype
from jumar._operators.declaration import Arrays, Definition, Examples, Layout, Operator, Spec, Specs
from jumar._operators.native import ALONG_ROWS_OR_COLUMNS, Kernel, Native


def _infer(x: Spec, dim: int, dtype: str | None) -> Specs:
    check_axis(dim, x.shape)
    check_dtype("dtype" if dtype else "x", dtype or x.dtype)
    return (Spec(x.shape, dtype or x.dtype),)


def _formula(arrays: Arrays, x: Any, dim: int) -> Any:
    if arrays.standard is not None and x.ndim:
        return arrays.standard.softmax(x, dim)
    axes = (dim,) if x.ndim else ()
    terms = arrays.exp(x - arrays.constant(arrays.largest(x, axes)))
    return terms / arrays.total(terms, axes, True)


def _gradient(arrays: Arrays, dy: Any, y: Any, dim: int) -> Any:
    return y * (dy - arrays.total(y * dy, (dim,) if y.ndim else (), True))


SOFTMAX = Operator(
    name="softmax",
    summary="exp(x) over its sum along the axis `dim`, as `torch.softmax`.",
    arguments=(
        Tensor("x", dtypes=ANY_DTYPE, saved_as="y"),
        Axis("dim", -1),
        DType("dtype", None, keyword_only=True, converts_input=True),
    ),
    definition=Definition(_formula, _gradient, _infer),
    native=Native(
        "Softmax",
        (
            Kernel("softmax", "softmax", "Axis", "x y partials", ALONG_ROWS_OR_COLUMNS),
            Kernel(
                "softmax_backward", "softmax", "Axis", "dy y dx partials", ALONG_ROWS_OR_COLUMNS
            ),
        ),
    ),
    layout=Layout(whole_axes=lambda dim, **_: (dim,)),
    examples=Examples(variants=((), (("dim", 0),)), edge_case=(("dtype", "float32"),)),
    autocast_like="softmax.int",
)

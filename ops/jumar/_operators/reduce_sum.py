"""The sum over any set of axes."""

from typing import Any

from jumar._operators.arguments import ANY_DTYPE, Axes, DType, Flag, Tensor, check_axis
from jumar._operators.declaration import (
    Arrays,
    Backward,
    Definition,
    Examples,
    Operator,
    Spec,
    Specs,
)
from jumar._operators.native import ALONG_ROWS_OR_COLUMNS, Aclnn, AttributeKind, Kernel, Native


def _summed_axes(rank: int, dims: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([axis for axis in range(rank) if not dims or axis in dims or axis - rank in dims])


def _infer(x: Spec, dim: tuple[int, ...], keepdim: bool, dtype: str | None) -> Specs:
    if not x.dtype.startswith(("float", "bfloat", "int", "uint", "bool", "complex")):
        raise TypeError(f"x must hold numbers, got {x.dtype}")
    rank = max(len(x.shape), 1)
    for axis in dim:
        check_axis(axis, x.shape)
    if len({axis % rank for axis in dim}) != len(dim):
        raise ValueError(f"dim must name each axis once, got {dim} for shape {x.shape}")
    axes = _summed_axes(len(x.shape), dim)
    sizes = enumerate(x.shape)
    shape = tuple(1 if axis in axes else n for axis, n in sizes if keepdim or axis not in axes)
    if dtype is None:
        dtype = "int64" if x.dtype.startswith(("int", "uint", "bool")) else x.dtype
    return (Spec(shape, dtype),)


def _formula(arrays: Arrays, x: Any, dim: tuple[int, ...], keepdim: bool) -> Any:
    return arrays.total(x, _summed_axes(x.ndim, dim), keepdim)


def _gradient(arrays: Arrays, dy: Any, x: Spec, dim: tuple[int, ...], keepdim: bool) -> Any:
    shape, dtype = x
    dropped = () if keepdim else _summed_axes(len(shape), dim)
    return arrays.spread(arrays.cast(dy, dtype), dropped, shape)


_KERNEL = Kernel("sum", "sum", "Sum", "x y second_y", ALONG_ROWS_OR_COLUMNS)
_AXES: dict[str, AttributeKind] = {
    "first_axis": "Integer",
    "last_axis": "Integer",
    "keepdim": "Flag",
}
_ACLNN = (
    Aclnn("reduce_sum", _KERNEL, {"x": "Input"}, {**_AXES, "dtype": "DType"}, {"y": "Result"}),
    Aclnn(
        "reduce_sum_partial",
        _KERNEL,
        {"x": "Input"},
        {**_AXES, "parts": "Integer"},
        {"partials": "Float32"},
        addresses={"partials": "y"},
    ),
)

REDUCE_SUM = Operator(
    name="reduce_sum",
    summary="The sum over the axes `dim`, or over all of them, as `torch.sum`.",
    arguments=(
        Tensor("x", dtypes=ANY_DTYPE),
        Axes("dim", None),
        Flag("keepdim", False),
        DType("dtype", None, keyword_only=True, converts_input=True),
    ),
    definition=Definition(_formula, _gradient, _infer),
    native=Native("ReduceSum", (_KERNEL,), _ACLNN),
    backward=Backward.VIEW,
    examples=Examples(variants=tuple((("dim", dim),) for dim in (-1, 0, None))),
    autocast_like="sum",
)

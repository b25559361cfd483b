"""The sum over any set of axes."""

from jumar._operators.arguments import Axes, DType, Flag, Tensor, check_axis
from jumar._operators.declaration import (
    Arrays,
    Attributes,
    Operator,
    Spec,
    Specs,
    Tensors,
    converted_to,
)


def _summed_axes(rank: int, dims: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([axis for axis in range(rank) if not dims or axis in dims or axis - rank in dims])


def _infer(specs: Specs, attributes: Attributes) -> Specs:
    (x,), (dims, keepdim, dtype) = specs, attributes
    assert x is not None
    if not x.dtype.startswith(("float", "bfloat", "int", "uint", "bool", "complex")):
        raise TypeError(f"x must hold numbers, got {x.dtype}")
    rank = max(len(x.shape), 1)
    for dim in dims:
        check_axis(dim, x.shape)
    if len({dim % rank for dim in dims}) != len(dims):
        raise ValueError(f"dim must name each axis once, got {dims} for shape {x.shape}")
    axes = _summed_axes(len(x.shape), dims)
    sizes = enumerate(x.shape)
    shape = tuple(1 if axis in axes else n for axis, n in sizes if keepdim or axis not in axes)
    if dtype is None:
        dtype = "int64" if x.dtype.startswith(("int", "uint", "bool")) else x.dtype
    return (Spec(shape, dtype),)


def _formula(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Tensors:
    x = tensors[0]
    return (arrays.total(x, _summed_axes(x.ndim, attributes[0]), attributes[1]),)


def _gradient(arrays: Arrays, dys: Tensors, specs: Tensors, attributes: Attributes) -> Tensors:
    shape, dtype = specs[0]
    dropped = () if attributes[1] else _summed_axes(len(shape), attributes[0])
    return (arrays.spread(arrays.cast(dys[0], dtype), dropped, shape),)


REDUCE_SUM = Operator(
    name="reduce_sum",
    arguments=(
        Tensor("x"),
        Axes("dim", None),
        Flag("keepdim", False),
        DType("dtype", None, keyword_only=True),
    ),
    infer=_infer,
    formula=_formula,
    gradient=_gradient,
    backward_kernel=False,
    gradient_is_view=True,
    torch_counterpart="sum",
    input_dtype=converted_to,
    flavours=tuple((("dim", dim),) for dim in (-1, 0, None)),
)

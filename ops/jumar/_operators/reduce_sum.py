"""The sum over any set of axes."""

from typing import Any

from jumar._operators.arguments import Axes, DType, Flag, Tensor
from jumar._operators.declaration import Arrays, Attributes, Operator, Spec, Specs, Tensors


def _summed_axes(rank: int, dims: tuple[int, ...]) -> tuple[int, ...]:
    return tuple([axis for axis in range(rank) if not dims or axis in dims or axis - rank in dims])


def _infer(specs: Specs, attributes: Attributes) -> tuple[Spec, ...]:
    (x,), (dims, keepdim, dtype) = specs, attributes
    assert x is not None
    if not x.dtype.startswith(("float", "bfloat", "int", "uint", "bool", "complex")):
        raise TypeError(f"x must hold numbers, got {x.dtype}")
    rank = max(len(x.shape), 1)
    for dim in dims:
        if not -rank <= dim < rank:
            raise IndexError(
                f"dim must be from {-rank} to {rank - 1} for shape {x.shape}, got {dim}"
            )
    if len({dim % rank for dim in dims}) != len(dims):
        raise ValueError(f"dim must name each axis once, got {dims} for shape {x.shape}")
    axes = _summed_axes(len(x.shape), dims)
    sizes = enumerate(x.shape)
    shape = tuple(1 if axis in axes else n for axis, n in sizes if keepdim or axis not in axes)
    if dtype is None:
        dtype = "int64" if x.dtype.startswith(("int", "uint", "bool")) else x.dtype
    return (Spec(shape, dtype),)


def _input_dtype(specs: Specs, attributes: Attributes) -> str | None:
    """As in torch, the input is converted to `dtype` first. The kernels widen as they read."""
    (x,), dtype = specs, attributes[2]
    assert x is not None
    widens = dtype == "float32" and x.dtype in ("float16", "bfloat16")
    return None if widens or dtype == x.dtype else dtype


def _formula(arrays: Arrays, tensors: Tensors, attributes: Attributes) -> Any:
    x = tensors[0]
    return arrays.total(x, _summed_axes(x.ndim, attributes[0]), attributes[1])


def _gradient(arrays: Arrays, dy: Any, specs: Tensors, attributes: Attributes) -> Tensors:
    shape, dtype = specs[0]
    dropped = () if attributes[1] else _summed_axes(len(shape), attributes[0])
    return (arrays.spread(arrays.cast(dy, dtype), dropped, shape),)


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
    torch_counterpart="sum",
    input_dtype=_input_dtype,
)

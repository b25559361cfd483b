"""The norm family: one formula, with options."""

from functools import partial
from typing import Any

from jumar._operators.arguments import (
    BeginAxis,
    DType,
    Epsilon,
    Flag,
    Number,
    Role,
    Shape,
    Tensor,
    check_dtype,
)
from jumar._operators.declaration import (
    Arrays,
    Definition,
    Examples,
    Layout,
    Operator,
    Options,
    Sizes,
    Spec,
    Specs,
    Tensors,
)
from jumar._operators.gelu import APPROXIMATE, TANH, gelu, gelu_gradient
from jumar._operators.norm_native import describe_norm


def _infer(
    x: Spec,
    residual: Spec | None,
    weight: Spec | None,
    normalized_shape: Sizes,
    begin_dim: int | None,
    out_dtype: str | None,
    bias: Spec | None = None,
    residual_dtype: str | None = None,
    **_: Any,
) -> Specs:
    shape, rank = normalized_shape, max(len(x.shape), 1)
    if begin_dim is not None and not -rank <= begin_dim < rank:
        raise IndexError(
            f"begin_dim must be from {-rank} to {rank - 1} for shape {x.shape}, got {begin_dim}"
        )
    first = max(0, rank - len(shape)) if begin_dim is None else begin_dim % rank
    if x.shape[first : first + len(shape)] != shape:
        expected = "end with" if begin_dim is None else f"have, from axis {begin_dim} on,"
        raise ValueError(f"x must {expected} normalized_shape {shape}, got shape {x.shape}")
    for name, spec in (("weight", weight), ("bias", bias)):
        if spec is not None and spec.shape != shape:
            raise ValueError(f"{name} must have normalized_shape {shape}, got shape {spec.shape}")
    check_dtype("out_dtype", out_dtype or x.dtype)
    check_dtype("residual_dtype", residual_dtype or x.dtype)
    y = Spec(x.shape, out_dtype or x.dtype)
    stats = Spec((2, *x.shape[:first], *x.shape[first + len(shape) :]), "float32")
    if residual is None:
        return y, None, stats
    if residual.shape != x.shape:
        raise ValueError(f"residual must have the shape of x, {x.shape}, got {residual.shape}")
    wide = "float64" if "float64" in (x.dtype, residual.dtype) else "float32"
    promoted = x.dtype if x.dtype == residual.dtype else wide
    return y, Spec(x.shape, residual_dtype or promoted), stats


def axes_of(normalized_shape: Sizes, begin_dim: int | None, **_: Any) -> tuple[int, ...]:
    first = -len(normalized_shape) if begin_dim is None else begin_dim
    return tuple(range(first, first + len(normalized_shape)))


def norm_options(
    centred: bool,
    x: Spec,
    eps: float | None,
    round_before_weight: bool,
    sum: Spec | None = None,
    **others: Any,
) -> dict[str, Any]:
    if eps is None:
        eps = 2.0**-52 if (sum or x).dtype == "float64" else Epsilon.OF_FLOAT32
    return {
        "axes": axes_of(**others),
        "eps": eps,
        "centred": centred,
        "rounded_to": x.dtype if round_before_weight else None,
        "sum_dtype": None if sum is None else sum.dtype,
    }


def normalise(arrays: Arrays, x: Any, axes: tuple[int, ...], eps: float, centred: bool) -> Tensors:
    """Returns (x - mean) * rstd, and rstd."""
    if arrays.standard is not None:  # No exported formula needs rstd.
        x = x - arrays.mean(x, axes) if centred else x
        return x / arrays.sqrt(arrays.mean(x * x, axes) + eps), None
    if centred:
        # The second mean removes the rounding error of the first.
        x = x - arrays.constant(arrays.mean(x, axes))
        x = x - arrays.mean(x, axes)
    # The scale is exactly 1 unless the squares could overflow, and is finite even beside an inf.
    size = arrays.constant(arrays.mean(arrays.magnitude(x), axes))
    scale = arrays.at_most(arrays.at_least(size * 2.0**-40, 1.0), 2.0**100)
    x = x / scale
    deviation = arrays.sqrt(arrays.mean(x * x, axes) + eps / scale / scale)
    return x / deviation, 1.0 / (deviation * scale)


def through_norm(
    arrays: Arrays, g: Any, normalised: Any, rstd: Any, axes: tuple[int, ...], centred: bool
) -> Any:
    """Takes the gradient of what `normalise` gave, and returns that of its input."""
    dx = g - arrays.mean(g, axes) if centred else g
    return rstd * (dx - normalised * arrays.mean(g * normalised, axes))


def along_axes(parameter: Any, x: Any, axes: tuple[int, ...], offset: float) -> Any:
    """Returns parameter + offset, with an axis of size 1 for each that x has after `axes`."""
    if parameter is None:
        return None
    if axes[-1] != -1:
        after = x.ndim - 1 - axes[-1] % x.ndim
        parameter = parameter.reshape(tuple(parameter.shape) + (1,) * after)
    return parameter if offset == 0 else parameter + offset


def other_axes(x: Any, axes: tuple[int, ...]) -> tuple[int, ...]:
    """A parameter's gradient is summed over these."""
    return tuple([a for a in range(x.ndim) if a not in axes and a - x.ndim not in axes])


def affine(normalised: Any, weight: Any, bias: Any) -> Any:
    scaled = normalised if weight is None else normalised * weight
    return scaled if bias is None else scaled + bias


def _formula(
    arrays: Arrays,
    x: Any,
    residual: Any,
    weight: Any,
    axes: tuple[int, ...],
    eps: float,
    centred: bool,
    weight_offset: float,
    rounded_to: str | None,
    sum_dtype: str,
    bias: Any = None,
    approximate: str | None = None,
) -> Tensors:
    total = None
    if residual is not None:
        x = arrays.rounded(x + residual, sum_dtype)
        total = x
    weight, bias = along_axes(weight, x, axes, weight_offset), along_axes(bias, x, axes, 0.0)
    is_plain = centred and rounded_to is None
    if arrays.standard is not None and is_plain and axes[-1] in (-1, x.ndim - 1):
        y = arrays.standard.layer_norm(x, len(axes), weight, bias, eps)
    else:
        normalised = normalise(arrays, x, axes, eps, centred)[0]
        if rounded_to is not None:
            normalised = arrays.rounded(normalised, rounded_to)
        y = affine(normalised, weight, bias)
    return y if approximate is None else gelu(arrays, y, approximate), total


def _gradient(
    arrays: Arrays,
    dy: Any,
    dsum: Any,
    sum: Any,
    weight: Any,
    axes: tuple[int, ...],
    eps: float,
    centred: bool,
    weight_offset: float,
    bias: Any = None,
    approximate: str | None = None,
) -> Tensors:
    """Takes both roundings to be exact. Without a residual, `sum` is x itself."""
    normalised, rstd = normalise(arrays, sum, axes, eps, centred)
    weight, bias = along_axes(weight, sum, axes, weight_offset), along_axes(bias, sum, axes, 0.0)
    if approximate is not None:
        dy = gelu_gradient(arrays, dy, affine(normalised, weight, bias), approximate)
    g = dy if weight is None else dy * weight
    dx = through_norm(arrays, g, normalised, rstd, axes, centred)
    dx = dx if dsum is None else dx + dsum
    others = other_axes(sum, axes)
    dweight = None if weight is None else arrays.total(dy * normalised, others, False)
    dbias = None if bias is None else arrays.total(dy, others, False)
    return (dx, dweight, dbias) if centred else (dx, dweight)


def _permuted(
    order: tuple[int, ...], normalized_shape: Sizes, begin_dim: int, **_: Any
) -> dict[str, Any] | None:
    first, count = begin_dim % len(order), len(normalized_shape)
    begin = order.index(first)
    are_neighbours = order[begin : begin + count] == tuple(range(first, first + count))
    return {"begin_dim": begin} if are_neighbours else None


def _example_shapes(shape: Sizes, begin_dim: int = -1, **options: Any) -> dict[str, Sizes]:
    line = options.get("normalized_shape", shape[begin_dim:][:1])
    return {"normalized_shape": line, "weight": line, "bias": line}


def _norm(
    name: str, summary: str, *, centred: bool, adds: bool = False, has_gelu: bool = False
) -> Operator:
    variants: tuple[Options, ...] = ((), TANH, (("begin_dim", 0),)) if has_gelu else ((),)
    stream = ("residual_dtype", "float32") if adds else ("residual", True)
    # Beside a bias, a flipped rounding is too large a share of some results to compare with torch.
    arithmetic = ("out_dtype", "float32") if centred else ("round_before_weight", True)
    edge_case = (("begin_dim", 0), ("weight_offset", 1.0), arithmetic, stream)
    return Operator(
        name=name,
        summary=summary,
        arguments=(
            Tensor("x", saved_as="sum"),
            Tensor("residual", optional=not adds, keyword_only=not adds, saved_as="sum"),
            Shape("normalized_shape"),
            Tensor("weight", Role.PARAMETER, optional=True),
            *[Tensor("bias", Role.PARAMETER, optional=True)] * centred,
            Epsilon("eps", 1e-5 if centred else None),
            *[APPROXIMATE] * has_gelu,
            BeginAxis("begin_dim", None, keyword_only=True),
            Number("weight_offset", 0.0, keyword_only=True),
            Flag("round_before_weight", False, keyword_only=True),
            DType("out_dtype", None, keyword_only=True),
            *[DType("residual_dtype", None, keyword_only=True)] * adds,
        ),
        definition=Definition(_formula, _gradient, _infer, partial(norm_options, centred)),
        native=describe_norm(name, centred, adds, has_gelu),
        outputs=(Tensor("y"), Tensor("sum", optional=not adds), Tensor("stats", Role.STATISTIC)),
        layout=Layout(axes_of, lambda begin_dim, **_: begin_dim is not None, _permuted),
        examples=Examples(variants, edge_case, _example_shapes),
        autocast_like="layer_norm" if centred else "rms_norm",
    )


LAYER_NORM = _norm(
    "layer_norm",
    "(x - mean) / sqrt(variance + eps) * weight + bias, over the axes of `normalized_shape`.",
    centred=True,
)
LAYER_NORM_GELU = _norm(
    "layer_norm_gelu",
    'GELU of `layer_norm`, with no rounding in between. `approximate` is "none" or "tanh".',
    centred=True,
    has_gelu=True,
)
RMS_NORM = _norm(
    "rms_norm",
    "x / sqrt(mean(x * x) + eps) * weight. As in torch, `eps=None` is float32's epsilon.",
    centred=False,
)
ADD_LAYER_NORM = _norm(
    "add_layer_norm", "`layer_norm` of x + residual, and that sum.", centred=True, adds=True
)
ADD_RMS_NORM = _norm(
    "add_rms_norm", "`rms_norm` of x + residual, and that sum.", centred=False, adds=True
)

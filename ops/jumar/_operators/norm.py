"""The norm family: one formula, with options."""

from functools import partial
from typing import Any

from jumar._operators.arguments import (
    Attribute,
    BeginAxis,
    DType,
    Epsilon,
    Flag,
    Number,
    Shape,
    Tensor,
    check_floating,
)
from jumar._operators.declaration import (
    Arrays,
    Attributes,
    Operator,
    Options,
    Spec,
    Specs,
    Tensors,
)
from jumar._operators.gelu import APPROXIMATE, TANH, gelu, gelu_slope

_NAMES = ("x", "residual", "weight", "bias")


def _infer(names: tuple[str, ...], specs: Specs, attributes: Attributes) -> Specs:
    given = dict(zip(names, attributes, strict=True))
    x, residual, shape, begin = specs[0], specs[1], given["normalized_shape"], given["begin_dim"]
    assert x is not None
    rank = max(len(x.shape), 1)
    if begin is not None and not -rank <= begin < rank:
        raise IndexError(
            f"begin_dim must be from {-rank} to {rank - 1} for shape {x.shape}, got {begin}"
        )
    first = max(0, rank - len(shape)) if begin is None else begin % rank
    if x.shape[first : first + len(shape)] != shape:
        expected = "end with" if begin is None else f"have, from axis {begin} on,"
        raise ValueError(f"x must {expected} normalized_shape {shape}, got shape {x.shape}")
    for name, spec in zip(_NAMES[: len(specs)], specs, strict=True):
        if spec is not None:
            check_floating(name, spec.dtype)
        if spec is not None and name in ("weight", "bias") and spec.shape != shape:
            raise ValueError(f"{name} must have normalized_shape {shape}, got shape {spec.shape}")
    for name in ("out_dtype", "residual_dtype"):
        check_floating(name, given.get(name) or x.dtype)
    y = Spec(x.shape, given["out_dtype"] or x.dtype)
    stats = Spec((2, *x.shape[:first], *x.shape[first + len(shape) :]), "float32")
    if residual is None:
        return y, None, stats
    if residual.shape != x.shape:
        raise ValueError(f"residual must have the shape of x, {x.shape}, got {residual.shape}")
    wide = "float64" if "float64" in (x.dtype, residual.dtype) else "float32"
    promoted = x.dtype if x.dtype == residual.dtype else wide
    return y, Spec(x.shape, given.get("residual_dtype") or promoted), stats


def _axes(place: int, attributes: Attributes) -> tuple[int, ...]:
    count, begin = len(attributes[0]), attributes[place]
    first = -count if begin is None else begin
    return tuple(range(first, first + count))


def _settle(
    names: tuple[str, ...], centred: bool, attributes: Attributes, dtypes: tuple[str | None, ...]
) -> Attributes:
    given = dict(zip(names, attributes, strict=True))
    eps = given["eps"]
    if eps is None:
        eps = 2.0**-52 if (dtypes[2] or dtypes[0]) == "float64" else Epsilon.OF_FLOAT32
    return (
        _axes(names.index("begin_dim"), attributes),
        eps,
        centred,
        given["weight_offset"],
        given.get("approximate"),
        dtypes[0] if given["round_before_weight"] else None,
        dtypes[2],
    )


def _normalise(arrays: Arrays, x: Any, settings: Attributes) -> tuple[Any, Any]:
    """(x - mean) * rstd, and rstd."""
    axes, eps, centred = settings[:3]
    if centred:
        # The second mean removes the rounding error of the first.
        x = x - arrays.constant(arrays.mean(x, axes))
        x = x - arrays.mean(x, axes)
    # Exactly 1 unless the squares could overflow, and finite even beside an inf.
    size = arrays.constant(arrays.mean(arrays.magnitude(x), axes))
    scale = arrays.at_most(arrays.at_least(size * 2.0**-40, 1.0), 2.0**100)
    x = x / scale
    deviation = arrays.sqrt(arrays.mean(x * x, axes) + eps / scale / scale)
    return x / deviation, 1.0 / (deviation * scale)


def _along_axes(parameter: Any, x: Any, axes: tuple[int, ...]) -> Any:
    """The parameter, with an axis of size 1 for each that x has after `axes`."""
    if parameter is None or axes[-1] == -1:
        return parameter
    return parameter.reshape(tuple(parameter.shape) + (1,) * (x.ndim - 1 - axes[-1] % x.ndim))


def _parameters(x: Any, given: Tensors, settings: Attributes) -> tuple[Any, Any]:
    weight = _along_axes(given[0], x, settings[0])
    if weight is not None and settings[3] != 0:
        weight = weight + settings[3]
    return weight, _along_axes(given[1], x, settings[0]) if len(given) > 1 else None


def _affine(normalised: Any, weight: Any, bias: Any) -> Any:
    scaled = normalised if weight is None else normalised * weight
    return scaled if bias is None else scaled + bias


def _formula(arrays: Arrays, tensors: Tensors, settings: Attributes) -> Tensors:
    approximate, rounded_to, sum_dtype = settings[4:]
    x, total = tensors[0], None
    if tensors[1] is not None:
        x = arrays.rounded(x + tensors[1], sum_dtype)
        total = x
    normalised = _normalise(arrays, x, settings)[0]
    if rounded_to is not None:
        normalised = arrays.rounded(normalised, rounded_to)
    weight, bias = _parameters(x, tensors[2:], settings)
    y = _affine(normalised, weight, bias)
    return y if approximate is None else gelu(arrays, y, approximate), total


def _gradient(arrays: Arrays, dys: Tensors, kept: Tensors, settings: Attributes) -> Tensors:
    """Both roundings count as exact."""
    (dy, dsum), x = dys, kept[0]
    axes, centred, approximate = settings[0], settings[2], settings[4]
    normalised, rstd = _normalise(arrays, x, settings)
    weight, bias = _parameters(x, kept[1:], settings)
    if approximate is not None:
        dy = dy * gelu_slope(arrays, _affine(normalised, weight, bias), approximate)
    g = dy if weight is None else dy * weight
    dx = g - arrays.mean(g, axes) if centred else g
    dx = rstd * (dx - normalised * arrays.mean(g * normalised, axes))
    others = tuple([a for a in range(x.ndim) if a not in axes and a - x.ndim not in axes])
    dweight = None if weight is None else arrays.total(dy * normalised, others, False)
    dbias = None if bias is None else arrays.total(dy, others, False)
    return (dx if dsum is None else dx + dsum, dweight, dbias)[: len(kept)]


def _reorder(place: int, attributes: Attributes, order: tuple[int, ...]) -> Attributes | None:
    first, count = attributes[place] % len(order), len(attributes[0])
    begin = order.index(first)
    if order[begin : begin + count] != tuple(range(first, first + count)):
        return None
    return (*attributes[:place], begin, *attributes[place + 1 :])


def _norm(
    name: str, *, centred: bool, adds: bool = False, flavours: tuple[Options, ...] = ()
) -> Operator:
    has_gelu = name.endswith("_gelu")
    arguments: tuple[Tensor | Attribute, ...] = (
        Tensor("x", kept_as="sum"),
        Tensor("residual", optional=not adds, keyword_only=not adds, kept_as="sum"),
        Shape("normalized_shape"),
        Tensor("weight", optional=True, is_parameter=True),
        *[Tensor("bias", optional=True, is_parameter=True)] * centred,
        Epsilon("eps", 1e-5 if centred else None),
        *[APPROXIMATE] * has_gelu,
        BeginAxis("begin_dim", None, keyword_only=True),
        Number("weight_offset", 0.0, keyword_only=True),
        Flag("round_before_weight", False, keyword_only=True),
        DType("out_dtype", None, keyword_only=True),
        *[DType("residual_dtype", None, keyword_only=True)] * adds,
    )
    names = tuple(a.name for a in arguments if isinstance(a, Attribute))
    place = names.index("begin_dim")
    stream = ("residual_dtype", "float32") if adds else ("residual", True)
    # Beside a bias, a flipped rounding is too large a share of some results to compare with torch.
    arithmetic = ("out_dtype", "float32") if centred else ("round_before_weight", True)
    return Operator(
        name=name,
        arguments=arguments,
        infer=partial(_infer, names),
        settle=partial(_settle, names, centred),
        formula=_formula,
        gradient=_gradient,
        torch_counterpart="layer_norm" if centred else "rms_norm",
        results=("y", "sum"),
        returned=2 if adds else 1,
        saved=("stats",),
        keeps_layout=lambda attributes: attributes[place] is not None,
        reorder=partial(_reorder, place),
        line_axes=partial(_axes, place),
        flavours=((), *flavours),
        corner=(("begin_dim", 0), ("weight_offset", 1.0), arithmetic, stream),
    )


NORMS = (
    _norm("layer_norm", centred=True),
    _norm("layer_norm_gelu", centred=True, flavours=(TANH, (("begin_dim", 0),))),
    _norm("rms_norm", centred=False),
    _norm("add_layer_norm", centred=True, adds=True),
    _norm("add_rms_norm", centred=False, adds=True),
)

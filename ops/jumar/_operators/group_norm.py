"""GroupNorm, with an optional SiLU after it."""

import math
from typing import Any

from jumar._operators.arguments import Choice, DType, Flag, Integer, Number, Role, Tensor
from jumar._operators.declaration import (
    Arrays,
    Attributes,
    Definition,
    Examples,
    Layout,
    Operator,
    Sizes,
    Spec,
    Specs,
    Tensors,
)
from jumar._operators.native import (
    ALONG_ROWS_OR_COLUMNS,
    Aclnn,
    AttributeKind,
    Kernel,
    Native,
    Slot,
)
from jumar._operators.norm import affine, along_axes, normalise, other_axes, through_norm
from jumar._operators.swiglu import silu, silu_slope

MOST_GROUP_CHANNELS = 2048  # kernels/problem.h has the same limit.
ACTIVATION = Choice("activation", None, keyword_only=True, choices=(None, "silu"))


def parse_activation(value: Any) -> str | None:
    """Checks the argument of a layer's constructor."""
    try:
        activation: str | None = ACTIVATION.parse(value, lambda _: None)
    except ValueError as error:
        raise ValueError(f"GroupNorm: activation {error}") from None
    return activation


def _infer(
    x: Spec,
    weight: Spec | None,
    bias: Spec | None,
    num_groups: int,
    out_dtype: str | None,
    channels_last: bool,
    **_: Any,
) -> Specs:
    if len(x.shape) < 2:
        raise ValueError(f"x must have a batch axis and a channel axis, got shape {x.shape}")
    channels = x.shape[-1 if channels_last else 1]
    if num_groups < 1 or (channels > 0 and channels % num_groups != 0):
        raise ValueError(
            f"num_groups must be a positive divisor of the {channels} channels, got {num_groups}"
        )
    for name, spec in (("weight", weight), ("bias", bias)):
        if spec is not None and spec.shape != (channels,):
            raise ValueError(f"{name} must have shape ({channels},), got shape {spec.shape}")
    return Spec(x.shape, out_dtype or x.dtype), Spec((2, x.shape[0], num_groups), "float32")


def _options(x: Spec, channels_last: bool, **_: Any) -> dict[str, Any]:
    """`axes` are those of a group, once the channels are split into groups."""
    rank = len(x.shape)
    axis = rank - 1 if channels_last else 1
    return {"axis": axis, "axes": tuple([a for a in range(1, rank + 1) if a != axis])}


def _has_kernel(x: Spec, num_groups: int, channels_last: bool, **_: Any) -> bool:
    return not x.shape[-1 if channels_last else 1] > num_groups * MOST_GROUP_CHANNELS


def _grouped(shape: Sizes, num_groups: int, axis: int) -> Sizes:
    return shape[:axis] + (num_groups, shape[axis] // num_groups) + shape[axis + 1 :]  # noqa: RUF005


def _formula(
    arrays: Arrays,
    x: Any,
    weight: Any,
    bias: Any,
    num_groups: int,
    eps: float,
    activation: str | None,
    axis: int,
    axes: tuple[int, ...],
) -> Any:
    # MindSpore's exporter writes the example's sizes into a reshape, so the batch's is left open.
    shape = tuple(x.shape) if arrays.standard is None else (-1,) + tuple(x.shape[1:])  # noqa: RUF005
    in_groups = x.reshape(_grouped(shape, num_groups, axis))
    normalised = normalise(arrays, in_groups, axes, eps, True)[0]
    weight, bias = along_axes(weight, x, (axis,), 0.0), along_axes(bias, x, (axis,), 0.0)
    y = affine(normalised.reshape(shape), weight, bias)
    return y if activation is None else silu(arrays, y)


def _gradient(
    arrays: Arrays,
    dy: Any,
    x: Any,
    weight: Any,
    bias: Any,
    num_groups: int,
    eps: float,
    activation: str | None,
    axis: int,
    axes: tuple[int, ...],
) -> Tensors:
    grouped = _grouped(tuple(x.shape), num_groups, axis)
    in_groups, rstd = normalise(arrays, x.reshape(grouped), axes, eps, True)
    normalised = in_groups.reshape(x.shape)
    weight, bias = along_axes(weight, x, (axis,), 0.0), along_axes(bias, x, (axis,), 0.0)
    if activation is not None:
        dy = dy * silu_slope(arrays, affine(normalised, weight, bias))
    g = (dy if weight is None else dy * weight).reshape(grouped)
    dx = through_norm(arrays, g, in_groups, rstd, axes, True).reshape(x.shape)
    others = other_axes(x, (axis,))
    dweight = None if weight is None else arrays.total(dy * normalised, others, False)
    dbias = None if bias is None else arrays.total(dy, others, False)
    return dx, dweight, dbias


def channels_last_order(rank: int) -> tuple[int, ...]:
    return (0, *range(2, rank), 1)


def _permuted(order: tuple[int, ...], **_: Any) -> dict[str, Any] | None:
    """The spatial axes may come in any order, after the channels or before them."""
    if order[0] != 0 or 1 not in (order[1], order[-1]):
        return None
    return {"channels_last": order[1] != 1}


def _channels_last(strides: Sizes, attributes: Attributes) -> tuple[Sizes, Attributes] | None:
    """The last attribute is `channels_last`."""
    if len(strides) < 3 or strides[1] != 1 or attributes[-1]:
        return None
    return channels_last_order(len(strides)), (*attributes[:-1], True)


def _example_shapes(shape: Sizes, channels_last: bool = False, **_: Any) -> dict[str, Any]:
    """`shape` has the channels second, whatever the order in memory."""
    order = channels_last_order(len(shape)) if channels_last else range(len(shape))
    return {
        "x": tuple(shape[axis] for axis in order),
        "num_groups": math.gcd(shape[1], 32),
        "weight": shape[1:2],
        "bias": shape[1:2],
    }


def _as_images(shape: Sizes) -> Sizes:
    """Takes the rows as the channels of one or more samples."""
    rows = math.prod(shape[:-1])
    return max(1, rows // 512), min(rows, 512), shape[-1]


_FORWARD = Kernel(
    "group_norm", "group_norm", "GroupNorm", "x weight bias y stats partials", ALONG_ROWS_OR_COLUMNS
)
_BACKWARD = Kernel(
    "group_norm_backward",
    "group_norm_backward",
    "GroupNorm",
    "dy x weight bias stats dx dweights dbiases partials",
    ALONG_ROWS_OR_COLUMNS,
)
_INPUTS: dict[str, Slot] = {"x": "Input", "weight": "Parameter", "bias": "Parameter"}
_SAVED: dict[str, Slot] = {"dy": "Input", **_INPUTS, "stats": "Float32"}
_PARTIALS: dict[str, Slot] = {"partials": "Float32"}
_GROUPING: dict[str, AttributeKind] = {
    "num_groups": "Integer",
    "channels_last": "Flag",
    "parts": "Integer",
}
_ACTIVATED: dict[str, AttributeKind] = {**_GROUPING, "silu": "Flag"}
_ACLNN = (
    Aclnn(
        "group_norm",
        _FORWARD,
        _INPUTS | _PARTIALS,
        {**_ACTIVATED, "eps": "Real"},
        {"y": "Input", "stats": "Float32"},
        optional=("partials",),
    ),
    Aclnn("group_norm_partial", _FORWARD, {"x": "Input"}, _GROUPING, _PARTIALS),
    Aclnn("group_norm_backward", _BACKWARD, _SAVED | _PARTIALS, _ACTIVATED, {"dx": "Input"}),
    Aclnn(
        "group_norm_backward_partial",
        _BACKWARD,
        _SAVED,
        _ACTIVATED,
        {**_PARTIALS, "dweights": "Float32", "dbiases": "Float32"},
    ),
)
_SILU = ("activation", "silu")

GROUP_NORM = Operator(
    name="group_norm",
    summary='Normalises each group of channels, which are on axis 1. `activation` may be "silu".',
    arguments=(
        Tensor("x"),
        Integer("num_groups"),
        Tensor("weight", Role.PARAMETER, optional=True),
        Tensor("bias", Role.PARAMETER, optional=True),
        Number("eps", 1e-5),  # torch takes a negative one, and its own tests pass some.
        ACTIVATION,
        DType("out_dtype", None, keyword_only=True),
        Flag("channels_last", False, keyword_only=True),
    ),
    # Autocast sets the first, and a tensor's strides set the second.
    internal=("out_dtype", "channels_last"),
    definition=Definition(_formula, _gradient, _infer, _options, _has_kernel),
    native=Native("GroupNorm", (_FORWARD, _BACKWARD), _ACLNN),
    outputs=(Tensor("y"), Tensor("stats", Role.STATISTIC)),
    layout=Layout(
        follows_input=lambda channels_last, **_: not channels_last,
        permuted=_permuted,
        usual_view=_channels_last,
    ),
    examples=Examples(
        variants=((_SILU,), (_SILU, ("channels_last", True))),
        edge_case=(("eps", 1e-6),),
        shapes=_example_shapes,
        adapt=_as_images,
        # These are from the UNets of Stable Diffusion 1.5 and XL, with guidance, and then from the
        # decoder of their VAE and that of a video VAE.
        timed_shapes=(
            *((2, 1280, 8, 8), (2, 1280, 16, 16), (2, 640, 32, 32), (2, 320, 64, 64)),
            *((2, 320, 128, 128), (1, 512, 128, 128), (1, 128, 512, 512), (1, 256, 5, 96, 96)),
        ),
    ),
    autocast_like="group_norm",
)

"""The norms with a scale and a shift for each sample or token, which `scale=` and `shift=` call."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from jumar._operators.arguments import Role, Tensor
from jumar._operators.declaration import (
    Arrays,
    Definition,
    Examples,
    Layout,
    Operator,
    Sizes,
    Spec,
    Specs,
    Tensors,
)
from jumar._operators.norm import (
    LAYER_NORM,
    RMS_NORM,
    affine,
    along_axes,
    axes_of,
    norm_options,
    normalise,
    other_axes,
    through_norm,
)
from jumar._operators.norm_native import describe_adaptive_norm


def _padded(spec: Spec, x: Spec) -> Sizes:
    return (1,) * (len(x.shape) - len(spec.shape)) + spec.shape


def _infer(x: Spec, scale: Spec | None, shift: Spec | None, **others: Any) -> Specs:
    y, _, stats = LAYER_NORM.definition.infer(x=x, residual=None, **others)
    for name, spec in (("scale", scale), ("shift", shift)):
        if spec is None:
            continue
        shape = _padded(spec, x)
        if len(shape) > len(x.shape) or not all(
            shape[axis] == x.shape[axis] or shape[axis] == 1 for axis in range(len(shape))
        ):
            raise ValueError(
                f"{name} must broadcast to the shape of x, {x.shape}, got shape {spec.shape}"
            )
    return y, stats


def _has_kernel(
    x: Spec,
    scale: Spec | None,
    shift: Spec | None,
    normalized_shape: Sizes,
    begin_dim: int | None,
    round_before_weight: bool,
    bias: Spec | None = None,
    **_: Any,
) -> bool:
    """Runs of neighbouring rows must share a scale and a shift, which have a row's whole shape."""
    # The CPU kernels scale the bias apart from the rounded value, and would lose their exact sum.
    if round_before_weight and bias is not None:
        return False
    shapes = [_padded(spec, x) for spec in (scale, shift) if spec is not None]
    first = len(x.shape) - len(normalized_shape)
    if begin_dim is not None or not shapes or shapes[0] != shapes[-1]:
        return False
    shape = shapes[0]
    # A size that a MindSpore graph does not know equals any number, and is below none.
    is_shared = [shape[axis] > 0 and shape[axis] == 1 for axis in range(first)]
    varying = max([axis + 1 for axis in range(first) if not is_shared[axis]] + [0])
    return shape[first:] == x.shape[first:] and shape[:varying] == x.shape[:varying]


def _formula(
    arrays: Arrays,
    x: Any,
    weight: Any,
    scale: Any,
    shift: Any,
    axes: tuple[int, ...],
    eps: float,
    centred: bool,
    weight_offset: float,
    rounded_to: str | None,
    bias: Any = None,
) -> Any:
    normalised = normalise(arrays, x, axes, eps, centred)[0]
    if rounded_to is not None:
        normalised = arrays.rounded(normalised, rounded_to)
    weight, bias = along_axes(weight, x, axes, weight_offset), along_axes(bias, x, axes, 0.0)
    return affine(affine(normalised, weight, bias), None if scale is None else scale + 1.0, shift)


def _summed_to(arrays: Arrays, terms: Any, like: Any) -> Any:
    """Sums over the axes along which `like` was broadcast."""
    missing = terms.ndim - like.ndim
    axes = tuple([a for a in range(terms.ndim) if a < missing or like.shape[a - missing] == 1])
    return arrays.total(terms, axes, True).reshape(like.shape)


def _gradient(
    arrays: Arrays,
    dy: Any,
    x: Any,
    weight: Any,
    scale: Any,
    shift: Any,
    axes: tuple[int, ...],
    eps: float,
    centred: bool,
    weight_offset: float,
    bias: Any = None,
) -> Tensors:
    normalised, rstd = normalise(arrays, x, axes, eps, centred)
    weight, bias = along_axes(weight, x, axes, weight_offset), along_axes(bias, x, axes, 0.0)
    dshift = None if shift is None else _summed_to(arrays, dy, shift)
    dscale = None
    if scale is not None:
        dscale = _summed_to(arrays, dy * affine(normalised, weight, bias), scale)
        dy = dy * (scale + 1.0)
    g = dy if weight is None else dy * weight
    dx = through_norm(arrays, g, normalised, rstd, axes, centred)
    others = other_axes(x, axes)
    dweight = None if weight is None else arrays.total(dy * normalised, others, False)
    dbias = None if bias is None else arrays.total(dy, others, False)
    return (dx, dweight, dbias, dscale, dshift) if centred else (dx, dweight, dscale, dshift)


def _example_shapes(shape: Sizes, per_token: bool = False, **_: Any) -> dict[str, Sizes]:
    line = shape[-1:]
    modulation = shape if per_token or len(shape) < 2 else (*shape[:-2], 1, *line)
    return dict.fromkeys(("normalized_shape", "weight", "bias"), line) | {
        "scale": modulation,
        "shift": modulation,
    }


def _as_samples(shape: Sizes) -> Sizes:
    """Shares the rows between two samples."""
    rows = math.prod(shape[:-1])
    return min(rows, 2), (rows + 1) // 2, shape[-1]


def _adaptive(plain: Operator, centred: bool) -> Operator:
    name = f"adaptive_{plain.name}"
    x, _, *others = plain.arguments
    arithmetic = ("out_dtype", "float32") if centred else ("weight_offset", 1.0)
    return Operator(
        name=name,
        arguments=(
            replace(x, saved_as=None),  # type: ignore[arg-type]
            *[argument for argument in others if not argument.keyword_only],
            Tensor("scale", optional=True),
            Tensor("shift", optional=True),
            *[argument for argument in others if argument.keyword_only],
        ),
        definition=Definition(
            _formula, _gradient, _infer, partial(norm_options, centred), _has_kernel
        ),
        native=describe_adaptive_norm(name, centred),
        outputs=(Tensor("y"), Tensor("stats", Role.STATISTIC)),
        layout=Layout(axes_of),
        examples=Examples(
            # The diffusion transformers' LayerNorms have no parameters, and their RMSNorms do.
            variants=((("weight", False), ("bias", False)) if centred else (),),
            edge_case=(("per_token", True), arithmetic),
            shapes=_example_shapes,
            adapt=_as_samples,
            # These are batch x tokens x width, for DiT-XL at 256 and 512 pixels, PixArt, Stable
            # Diffusion 3, the text and the image of Flux, Lumina 2, and a short clip in Wan 14B.
            timed_shapes=(
                *((2, 256, 1152), (2, 1024, 1152), (2, 4096, 1152), (2, 4096, 1536)),
                *((1, 512, 3072), (1, 4096, 3072), (1, 4096, 2304), (1, 4680, 5120)),
            ),
        ),
        autocast_like=plain.autocast_like,
        option_of=plain.name,
    )


ADAPTIVE_LAYER_NORM = _adaptive(LAYER_NORM, centred=True)
ADAPTIVE_RMS_NORM = _adaptive(RMS_NORM, centred=False)

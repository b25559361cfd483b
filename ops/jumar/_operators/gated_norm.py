"""RMSNorm with a SiLU gate, which `rms_norm(..., gate=)` calls."""

import math
from functools import partial
from typing import Any

from jumar._operators.arguments import BeginAxis, DType, Epsilon, Flag, Number, Role, Shape, Tensor
from jumar._operators.declaration import (
    Arrays,
    Definition,
    Examples,
    Layout,
    Operator,
    Sizes,
    Spec,
    Specs,
)
from jumar._operators.native import Aclnn, AttributeKind, Kernel, Native, Slot
from jumar._operators.norm import (
    RMS_NORM,
    along_axes,
    axes_of,
    norm_options,
    other_axes,
    through_norm,
)
from jumar._operators.swiglu import silu, silu_slope

MOST_WIDTH = 8192  # kernels/problem.h has the same limit.


def _infer(x: Spec, gate: Spec, **others: Any) -> Specs:
    if gate.shape != x.shape:
        raise ValueError(f"gate must have the shape of x, {x.shape}, got {gate.shape}")
    return RMS_NORM.definition.infer(x=x, residual=None, **others)[:1]


def _has_kernel(normalized_shape: Sizes, begin_dim: int | None, **_: Any) -> bool:
    return begin_dim is None and not math.prod(normalized_shape) > MOST_WIDTH


def _formula(
    arrays: Arrays,
    x: Any,
    gate: Any,
    weight: Any,
    axes: tuple[int, ...],
    eps: float,
    weight_offset: float,
    rounded_to: str | None,
    gate_first: bool,
) -> Any:
    u = x * silu(arrays, gate) if gate_first else x
    y = u / arrays.sqrt(arrays.mean(u * u, axes) + eps)
    if rounded_to is not None:
        y = arrays.rounded(y, rounded_to)
    if weight is not None:
        y = y * along_axes(weight, x, axes, weight_offset)
    return y if gate_first else y * silu(arrays, gate)


def _gradient(
    arrays: Arrays,
    dy: Any,
    x: Any,
    gate: Any,
    weight: Any,
    axes: tuple[int, ...],
    eps: float,
    weight_offset: float,
    gate_first: bool,
) -> Any:
    share = silu(arrays, gate)
    u = x * share if gate_first else x
    rstd = 1.0 / arrays.sqrt(arrays.mean(u * u, axes) + eps)
    normalised = u * rstd
    weighted = dy if weight is None else dy * along_axes(weight, x, axes, weight_offset)
    dn = weighted if gate_first else weighted * share
    du = through_norm(arrays, dn, normalised, rstd, axes, False)
    dshare = du * x if gate_first else weighted * normalised
    terms = (dy if gate_first else dy * share) * normalised
    dweight = None if weight is None else arrays.total(terms, other_axes(x, axes), False)
    return du * share if gate_first else du, dshare * silu_slope(arrays, gate), dweight


_FORWARD = Kernel("gated_norm", "gated_norm", "GatedNorm", "x gate weight y")
_BACKWARD = Kernel(
    "gated_norm_backward", "gated_norm", "GatedNorm", "dy x gate weight dx dgate dweights"
)
_INPUTS: dict[str, Slot] = {"x": "Input", "gate": "Input", "weight": "Parameter"}
_ATTRIBUTES: dict[str, AttributeKind] = {
    "eps": "Real",
    "weight_offset": "Real",
    "round_before_weight": "Flag",
    "gate_first": "Flag",
}

GATED_RMS_NORM = Operator(
    name="gated_rms_norm",
    arguments=(
        Tensor("x"),
        Tensor("gate"),
        Shape("normalized_shape"),
        Tensor("weight", Role.PARAMETER, optional=True),
        Epsilon("eps", None),
        BeginAxis("begin_dim", None, keyword_only=True),
        Number("weight_offset", 0.0, keyword_only=True),
        Flag("round_before_weight", False, keyword_only=True),
        DType("out_dtype", None, keyword_only=True),
        Flag("gate_first", False, keyword_only=True),
    ),
    definition=Definition(_formula, _gradient, _infer, partial(norm_options, False), _has_kernel),
    native=Native(
        "GatedNorm",
        (_FORWARD, _BACKWARD),
        (
            Aclnn("gated_rms_norm", _FORWARD, _INPUTS, _ATTRIBUTES, {"y": "Input"}),
            Aclnn(
                "gated_rms_norm_backward",
                _BACKWARD,
                {"dy": "Input", **_INPUTS},
                _ATTRIBUTES,
                {"dx": "Input", "dgate": "Input", "dweights": "Float32"},
            ),
        ),
    ),
    layout=Layout(axes_of),
    examples=Examples(
        variants=((), (("gate_first", True),)),
        edge_case=(("weight_offset", 1.0), ("round_before_weight", True)),
        shapes=lambda shape, **_: {"normalized_shape": shape[-1:], "weight": shape[-1:]},
        adapt=lambda shape: (*shape[:-1], min(shape[-1], MOST_WIDTH)),
        # These are the rows of the heads of Qwen3-Next and Kimi Linear, and the tokens of Mamba 2.
        timed_shapes=(
            *((32, 128), (4096, 128), (32768, 128), (131072, 128)),
            *((1, 1536), (1024, 1536), (2048, 5120), (2048, 8192)),
        ),
    ),
    autocast_like="rms_norm",
    option_of="rms_norm",
)

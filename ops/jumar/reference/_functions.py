# `make generate` writes this file, so do not edit it.
from collections.abc import Sequence

from numpy.typing import DTypeLike

from jumar.reference._arrays import Array
from jumar.reference._oracle import run

__all__ = [
    "add_layer_norm",
    "add_rms_norm",
    "geglu",
    "gelu",
    "group_norm",
    "layer_norm",
    "layer_norm_gelu",
    "reduce_sum",
    "rms_norm",
    "rotary",
    "softmax",
    "swiglu",
]


def layer_norm(
    x: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-05,
    *,
    begin_dim: int | None = None,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    out_dtype: DTypeLike | None = None,
    residual: Array | None = None,
    scale: Array | None = None,
    shift: Array | None = None,
) -> Array:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the axes of `normalized_shape`."""
    if scale is not None or shift is not None:
        x = x if residual is None else x + residual
        return run(
            "adaptive_layer_norm",
            (x, weight, bias, scale, shift),
            (normalized_shape, eps, begin_dim, weight_offset, round_before_weight, out_dtype),
        )
    return run(
        "layer_norm",
        (x, residual, weight, bias),
        (normalized_shape, eps, begin_dim, weight_offset, round_before_weight, out_dtype),
    )


def layer_norm_gelu(
    x: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-05,
    approximate: str = "none",
    *,
    begin_dim: int | None = None,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    out_dtype: DTypeLike | None = None,
    residual: Array | None = None,
) -> Array:
    """GELU of `layer_norm`, with no rounding in between. `approximate` is "none" or "tanh"."""
    return run(
        "layer_norm_gelu",
        (x, residual, weight, bias),
        (
            normalized_shape,
            eps,
            approximate,
            begin_dim,
            weight_offset,
            round_before_weight,
            out_dtype,
        ),
    )


def rms_norm(
    x: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    eps: float | None = None,
    *,
    begin_dim: int | None = None,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    out_dtype: DTypeLike | None = None,
    residual: Array | None = None,
    gate: Array | None = None,
    gate_first: bool = False,
    scale: Array | None = None,
    shift: Array | None = None,
) -> Array:
    """x / sqrt(mean(x * x) + eps) * weight. As in torch, `eps=None` is float32's epsilon."""
    if gate is not None:
        if scale is not None or shift is not None:
            raise ValueError("rms_norm: gate cannot go with scale or shift")
        x = x if residual is None else x + residual
        return run(
            "gated_rms_norm",
            (x, gate, weight),
            (
                normalized_shape,
                eps,
                begin_dim,
                weight_offset,
                round_before_weight,
                out_dtype,
                gate_first,
            ),
        )
    if scale is not None or shift is not None:
        x = x if residual is None else x + residual
        return run(
            "adaptive_rms_norm",
            (x, weight, scale, shift),
            (normalized_shape, eps, begin_dim, weight_offset, round_before_weight, out_dtype),
        )
    return run(
        "rms_norm",
        (x, residual, weight),
        (normalized_shape, eps, begin_dim, weight_offset, round_before_weight, out_dtype),
    )


def add_layer_norm(
    x: Array,
    residual: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-05,
    *,
    begin_dim: int | None = None,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    out_dtype: DTypeLike | None = None,
    residual_dtype: DTypeLike | None = None,
) -> tuple[Array, Array]:
    """`layer_norm` of x + residual, and that sum."""
    return run(
        "add_layer_norm",
        (x, residual, weight, bias),
        (
            normalized_shape,
            eps,
            begin_dim,
            weight_offset,
            round_before_weight,
            out_dtype,
            residual_dtype,
        ),
    )


def add_rms_norm(
    x: Array,
    residual: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    eps: float | None = None,
    *,
    begin_dim: int | None = None,
    weight_offset: float = 0.0,
    round_before_weight: bool = False,
    out_dtype: DTypeLike | None = None,
    residual_dtype: DTypeLike | None = None,
) -> tuple[Array, Array]:
    """`rms_norm` of x + residual, and that sum."""
    return run(
        "add_rms_norm",
        (x, residual, weight),
        (
            normalized_shape,
            eps,
            begin_dim,
            weight_offset,
            round_before_weight,
            out_dtype,
            residual_dtype,
        ),
    )


def reduce_sum(
    x: Array,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The sum over the axes `dim`, or over all of them, as `torch.sum`."""
    return run("reduce_sum", (x,), (dim, keepdim, dtype))


def softmax(x: Array, dim: int = -1, *, dtype: DTypeLike | None = None) -> Array:
    """exp(x) over its sum along the axis `dim`, as `torch.softmax`."""
    return run("softmax", (x,), (dim, dtype))


def gelu(x: Array, approximate: str = "none") -> Array:
    """x times the normal distribution function of x. `approximate` is "none" or "tanh"."""
    return run("gelu", (x,), (approximate,))


def swiglu(gate: Array, up: Array) -> Array:
    """silu(gate) * up, rounded once. The two may be the halves of one packed tensor."""
    return run("swiglu", (gate, up), ())


def geglu(gate: Array, up: Array, approximate: str = "none") -> Array:
    """gelu(gate) * up, rounded once. The two may be the halves of one packed tensor."""
    return run("geglu", (gate, up), (approximate,))


def rotary(x: Array, cos: Array, sin: Array, *, interleaved: bool = False) -> Array:
    """x * cos + x, turned by a quarter in pairs, * sin. Elements past `cos` pass through."""
    return run("rotary", (x, cos, sin), (interleaved,))


def group_norm(
    x: Array,
    num_groups: int,
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-05,
    *,
    activation: str | None = None,
) -> Array:
    """Normalises each group of channels, which are on axis 1. `activation` may be "silu"."""
    return run("group_norm", (x, weight, bias), (num_groups, eps, activation, None, False))

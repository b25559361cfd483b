from collections.abc import Sequence

from numpy.typing import DTypeLike

from jumar._operators import LAYER_NORM, LAYER_NORM_GELU, REDUCE_SUM
from jumar.reference._arrays import Array
from jumar.reference._oracle import run


def layer_norm(
    x: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
) -> Array:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the trailing `normalized_shape`."""
    return run(LAYER_NORM, (x, weight, bias), (normalized_shape, eps))


def layer_norm_gelu(
    x: Array,
    normalized_shape: int | Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: float = 1e-5,
    approximate: str = "none",
) -> Array:
    """GELU of `layer_norm`, with no rounding in between. `approximate` is "none" or "tanh"."""
    return run(LAYER_NORM_GELU, (x, weight, bias), (normalized_shape, eps, approximate))


def reduce_sum(
    x: Array,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The sum over the axes `dim`, or over all of them, as `torch.sum`."""
    return run(REDUCE_SUM, (x,), (dim, keepdim, dtype))

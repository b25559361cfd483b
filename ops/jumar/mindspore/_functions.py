from collections.abc import Sequence

from mindspore import Tensor, Type

from jumar.mindspore._dispatch import run


def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """(x - mean) / sqrt(variance + eps) * weight + bias, over the trailing `normalized_shape`."""
    return run("layer_norm", (x, weight, bias), (normalized_shape, eps))


def layer_norm_gelu(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    approximate: str = "none",
) -> Tensor:
    """GELU of `layer_norm`, with no rounding in between. `approximate` is "none" or "tanh"."""
    return run("layer_norm_gelu", (x, weight, bias), (normalized_shape, eps, approximate))


def reduce_sum(
    x: Tensor,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: Type | None = None,
) -> Tensor:
    """The sum over the axes `dim`, or over all of them, as `torch.sum`."""
    return run("reduce_sum", (x,), (dim, keepdim, dtype))

"""The `Arrays` protocol for MindSpore's ONNX exporter, which knows few primitives.

It has no Erf, Reciprocal, MaskedFill or LayerNorm over several axes, and its Round is invalid.
"""

import math
import sys
from typing import Any

from mindspore import Tensor, ops

from jumar.mindspore._arrays import (  # noqa: F401
    cast,
    join,
    largest,
    log,
    magnitude,
    mean,
    sigmoid,
    spread,
    sqrt,
    total,
    where,
)

standard = sys.modules[__name__]
exp, at_least, at_most = ops.exp, ops.maximum, ops.minimum

# These are from Abramowitz and Stegun, 7.1.26. The absolute error of erfc is below 1.5e-7.
_SLOPE = 0.3275911
_COEFFICIENTS = (1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592)
_SQRT_HALF = math.sqrt(0.5)


@ops.constexpr
def refuse(what: str) -> None:
    raise RuntimeError(
        f"MindSpore's ONNX exporter has no nodes for {what}. "
        "Cure: export the Cell without that step, or as MindIR."
    )


def round(x: Tensor) -> Any:
    return refuse("a formula that rounds to integers")


def as_integers(x: Tensor, dtype: str) -> Any:
    return refuse("an operator with integer results")


def one_hot(labels: Tensor, classes: int, ignore_index: int) -> Any:
    return refuse("cross_entropy")


def rounded(x: Tensor, dtype: str) -> Tensor:
    return ops.cast(cast(x, dtype), x.dtype)


def constant(x: Tensor) -> Tensor:
    return x


def erfc(x: Tensor) -> Tensor:
    divisor, series = magnitude(x) * _SLOPE + 1.0, Tensor(0.0, x.dtype)
    for coefficient in _COEFFICIENTS:
        series = (series + coefficient) / divisor
    tail = series * exp(-(x * x))
    return where(x < 0.0, 2.0 - tail, tail)


def turn_pairs(x: Tensor) -> Tensor:
    """A reshape would keep the example's sizes."""
    width = x.shape[-1]
    places = [k + 1 if k % 2 == 0 else width + k - 1 for k in range(width)]
    return ops.gather(join((-x, x)), Tensor(places), x.ndim - 1)


def gelu(x: Tensor, approximate: str) -> Tensor:
    return ops.GeLU()(x) if approximate == "tanh" else x * erfc(x * -_SQRT_HALF) * 0.5


def softmax(x: Tensor, axis: int) -> Tensor:
    return ops.Softmax(axis)(x)


def layer_norm(x: Tensor, rank: int, weight: Any, bias: Any, eps: float) -> Tensor:
    axes = tuple(range(-rank, 0))
    x = x - mean(x, axes)
    x = x / sqrt(mean(x * x, axes) + eps)
    x = x if weight is None else x * weight
    return x if bias is None else x + bias

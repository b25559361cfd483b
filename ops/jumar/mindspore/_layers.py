from collections.abc import Sequence
from typing import Any

import mindspore
from mindspore import Parameter, Tensor, nn, ops
from mindspore.common.initializer import initializer

from jumar._operators import OPERATORS
from jumar._operators.gelu import GELU
from jumar._operators.group_norm import parse_activation
from jumar.mindspore import _compat
from jumar.mindspore._dispatch import dtype_name
from jumar.mindspore._functions import gelu, group_norm, layer_norm, layer_norm_gelu, rms_norm


def _same_axes(cell: nn.LayerNorm, x: Tensor) -> bool:
    """MindSpore lets the parameters cover other axes than the statistics. The kernels do not."""
    norm_axis, parameter_axis = cell.begin_norm_axis, cell.begin_params_axis
    if norm_axis == parameter_axis:
        return True
    return bool(norm_axis % x.ndim == parameter_axis % x.ndim)


def _normalised_shape(cell: nn.LayerNorm, x: Tensor) -> Sequence[int]:
    """The first form also serves a graph whose rank is dynamic."""
    if cell.begin_norm_axis == -len(cell.normalized_shape):
        return cell.normalized_shape  # type: ignore[no-any-return]
    return x.shape[cell.begin_norm_axis :]  # type: ignore[no-any-return]


def precision_of(cell: Any) -> Any:
    """Returns the dtype that `to_float` has given the Cell, or None."""
    if getattr(cell, "fp16", False):
        return mindspore.float16
    if getattr(cell, "bf16", False):
        return mindspore.bfloat16
    return mindspore.float32 if getattr(cell, "fp32", False) else None


def in_precision(cell: Any, x: Tensor) -> Tensor:
    """In PyNative, MindSpore applies `to_float` only to its own operators."""
    dtype = precision_of(cell)
    return x if dtype is None else ops.cast(x, dtype)


def normalise(cell: Any, x: Tensor, approximate: str | None) -> Tensor:
    """Computes what an `nn.LayerNorm` does, and then GELU unless `approximate` is None."""
    x, shape = in_precision(cell, x), _normalised_shape(cell, x)
    if _same_axes(cell, x):
        if approximate is None:
            return layer_norm(x, shape, cell.gamma, cell.beta, cell.epsilon)
        return layer_norm_gelu(x, shape, cell.gamma, cell.beta, cell.epsilon, approximate)
    wide = x if x.dtype == mindspore.float64 else ops.cast(x, mindspore.float32)
    y = layer_norm(wide, shape, None, None, cell.epsilon) * cell.gamma + cell.beta
    return ops.cast(y if approximate is None else gelu(y, approximate), x.dtype)


class LayerNorm(nn.LayerNorm):
    """`mindspore.nn.LayerNorm` on Jumar's kernels, with the same arguments and checkpoints."""

    def construct(self, input_x: Tensor) -> Tensor:
        return normalise(self, input_x, None)


class LayerNormGELU(nn.LayerNorm):
    """`mindspore.nn.LayerNorm` and then GELU, in one kernel.

    `approximate` is "none" (erf, the default) or "tanh". MindSpore's own `nn.GELU` defaults to
    tanh.
    """

    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: mindspore.Type = mindspore.float32,
        approximate: str = "none",
    ) -> None:
        super().__init__(
            normalized_shape,
            begin_norm_axis,
            begin_params_axis,
            gamma_init,
            beta_init,
            epsilon,
            dtype,
        )
        (self.approximate,) = GELU.parse((approximate,), dtype_name)

    def construct(self, input_x: Tensor) -> Tensor:
        return normalise(self, input_x, self.approximate)

    def extend_repr(self) -> str:
        return f"{super().extend_repr()}, approximate={self.approximate!r}"


class RMSNorm(nn.Cell):
    """`rms_norm` over the trailing `normalized_shape`, with a float32 weight `gamma` of ones."""

    def __init__(self, normalized_shape: int | Sequence[int], epsilon: float = 1e-6) -> None:
        super().__init__()
        operator = OPERATORS["rms_norm"]
        others = [attribute.default for attribute in operator.attributes[2:]]
        parsed = operator.parse((normalized_shape, epsilon, *others), dtype_name)
        named = operator.named(parsed)
        self.normalized_shape, self.epsilon = named["normalized_shape"], named["eps"]
        self.gamma = Parameter(initializer("ones", self.normalized_shape), name="gamma")

    def construct(self, input_x: Tensor) -> Tensor:
        return rms_norm(
            in_precision(self, input_x), self.normalized_shape, self.gamma, self.epsilon
        )

    def extend_repr(self) -> str:
        return f"normalized_shape={self.normalized_shape}, epsilon={self.epsilon}"


class GroupNorm(nn.GroupNorm):
    """`mindspore.nn.GroupNorm` on Jumar's kernels, with the same arguments and checkpoints.

    With `activation="silu"`, the same kernel also computes SiLU.
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        dtype: mindspore.Type = mindspore.float32,
        *,
        activation: str | None = None,
    ) -> None:
        super().__init__(num_groups, num_channels, eps, affine, gamma_init, beta_init, dtype)
        self.activation = parse_activation(activation)

    def construct(self, x: Tensor) -> Tensor:
        x = in_precision(self, x)
        return group_norm(
            x, self.num_groups, self.gamma, self.beta, self.eps, activation=self.activation
        )

    def extend_repr(self) -> str:
        return f"{super().extend_repr()}, activation={self.activation!r}"


# amp's level O1 rewrites the source of Cells, and cannot tell ours from their namesake base class.
_compat.keep_from_rewriting(GroupNorm, LayerNorm, LayerNormGELU, RMSNorm)

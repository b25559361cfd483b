from collections.abc import Sequence

import torch
from torch import Tensor

from jumar._operators.gelu import GELU
from jumar._operators.group_norm import parse_activation
from jumar.torch._functions import group_norm, layer_norm, layer_norm_gelu, rms_norm
from jumar.torch._tensors import dtype_name


# In these layers, torch does the work for TorchScript, which cannot call Python, and for the nested
# tensors that nn.TransformerEncoder makes of padded batches.
class LayerNorm(torch.nn.LayerNorm):
    """`torch.nn.LayerNorm` on Jumar's kernels, with the same arguments and checkpoints."""

    __module__ = "jumar.torch"  # Pickles then name nothing private.

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only this exact test)
            if not (isinstance(input, Tensor) and input.is_nested):
                return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)
        return torch.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class LayerNormGELU(torch.nn.LayerNorm):
    """`torch.nn.LayerNorm` and then `torch.nn.GELU(approximate)`, in one kernel."""

    __module__ = "jumar.torch"

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        approximate: str = "none",
    ) -> None:
        (self.approximate,) = GELU.parse((approximate,), dtype_name)
        super().__init__(normalized_shape, eps, elementwise_affine, bias, device, dtype)  # type: ignore[arg-type]

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102
            if not (isinstance(input, Tensor) and input.is_nested):
                return layer_norm_gelu(
                    input, self.normalized_shape, self.weight, self.bias, self.eps, self.approximate
                )
        y = torch.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)
        return torch.nn.functional.gelu(y, approximate=self.approximate)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, approximate={self.approximate!r}"


class RMSNorm(torch.nn.RMSNorm):
    """`torch.nn.RMSNorm` on Jumar's kernels, with the same arguments and checkpoints."""

    __module__ = "jumar.torch"

    def forward(self, x: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102
            if not (isinstance(x, Tensor) and x.is_nested):
                return rms_norm(x, self.normalized_shape, self.weight, self.eps)
        return torch.rms_norm(x, self.normalized_shape, self.weight, self.eps)


class GroupNorm(torch.nn.GroupNorm):
    """`torch.nn.GroupNorm` on Jumar's kernels, with the same arguments and checkpoints.

    With `activation="silu"`, the same kernel also computes `torch.nn.SiLU`.
    """

    __module__ = "jumar.torch"
    __constants__ = [*torch.nn.GroupNorm.__constants__, "activation"]  # noqa: RUF012

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        *,
        bias: bool = True,
        activation: str | None = None,
    ) -> None:
        self.activation = parse_activation(activation)
        super().__init__(num_groups, num_channels, eps, affine, device, dtype)
        if not bias:  # Older releases of torch lack this argument.
            self.register_parameter("bias", None)

    def reset_parameters(self) -> None:
        for parameter, value in ((self.weight, 1.0), (self.bias, 0.0)):
            if parameter is not None:
                torch.nn.init.constant_(parameter, value)

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():
            return group_norm(
                input, self.num_groups, self.weight, self.bias, self.eps, activation=self.activation
            )
        y = torch.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)
        return y if self.activation is None else torch.nn.functional.silu(y)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, activation={self.activation!r}"

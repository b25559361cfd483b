from collections.abc import Sequence

import torch
from torch import Tensor

from jumar._operators import LAYER_NORM, LAYER_NORM_GELU
from jumar.torch._dispatch import run
from jumar.torch._tensors import dtype_name


# In both layers, torch does the work for TorchScript, which cannot call Python, and for the nested
# tensors that nn.TransformerEncoder makes of padded batches.
class LayerNorm(torch.nn.LayerNorm):
    """`torch.nn.LayerNorm` on Jumar's kernels, with the same arguments and checkpoints."""

    __module__ = "jumar.torch"  # pickles then name nothing private

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only this exact test)
            if not (isinstance(input, Tensor) and input.is_nested):
                attributes = (self.normalized_shape, self.eps)
                return run(LAYER_NORM, (input, self.weight, self.bias), attributes)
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
        shape, _, self.approximate = LAYER_NORM_GELU.parse(
            (normalized_shape, eps, approximate), dtype_name
        )
        super().__init__(shape, eps, elementwise_affine, bias, device, dtype)

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102
            if not (isinstance(input, Tensor) and input.is_nested):
                attributes = (self.normalized_shape, self.eps, self.approximate)
                return run(LAYER_NORM_GELU, (input, self.weight, self.bias), attributes)
        y = torch.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)
        return torch.nn.functional.gelu(y, approximate=self.approximate)

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, approximate={self.approximate!r}"

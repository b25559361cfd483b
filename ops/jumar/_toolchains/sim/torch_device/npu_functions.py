"""Refuses the torch_npu functions that would otherwise fail with an error from inside CANN."""

from collections.abc import Callable
from typing import Any

import torch_npu
from torch import Tensor

from ._compat import atb_functions
from .refusals import not_simulated, refusal

# These are CANN's numbers for undefined, NCHW, NHWC, ND and NCDHW, which all store plain arrays.
_BASE_FORMATS = {-1, 0, 1, 2, 30}


def _base_formats_only(name: str, cast: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Refuses a conversion of format, which would fail in the task queue and spoil later tasks."""

    def checked(input: Tensor, acl_format: int | Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if input.device.type == "npu":
            old, new = (
                int(torch_npu.get_npu_format(x) if isinstance(x, Tensor) else x)
                for x in (input, acl_format)
            )
            if old != new and not {old, new} <= _BASE_FORMATS:
                raise not_simulated(f"torch_npu.{name} from format {old} to {new}")
        return cast(input, acl_format, *args, **kwargs)

    return checked


def replace_functions() -> None:
    for module, name in atb_functions():
        setattr(module, name, refusal(f"{module.__name__}.{name}"))
    for name in ("npu_format_cast", "npu_format_cast_"):
        setattr(torch_npu, name, _base_formats_only(name, getattr(torch_npu, name)))
    torch_npu.empty_with_swapped_memory = refusal("torch_npu.empty_with_swapped_memory")
    torch_npu.npu.utilization = refusal("torch.npu.utilization")

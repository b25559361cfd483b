"""Checks each operation that a layer calls while it is probed.

The probe runs on the host, but the layer is told that its tensors are on the device in question. So
a layer that branches on the device can be probed for an NPU without touching one.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from jumar._swap.refusal import RefusalError
from jumar.torch._compat import name_of_function

# These operations convert or move elements, or ask about a tensor.
VIEWS = frozenset(
    """
    to type type_as float double half bfloat16 clone contiguous
    permute transpose movedim moveaxis swapaxes T mT view view_as reshape flatten unflatten
    squeeze unsqueeze expand expand_as getitem
    shape size dim ndim dtype is_floating_point is_contiguous
    """.split()  # noqa: SIM905
)
# With only these, a layer is a smooth function of its inputs: it has no threshold, randomness or
# branch on values that probes could miss.
_SMOOTH = VIEWS | frozenset(
    """
    add addcmul sub rsub mul div true_divide truediv rtruediv rdiv neg reciprocal pow square sqrt
    rsqrt mean sum var std var_mean std_mean norm linalg_norm linalg_vector_norm layer_norm
    native_layer_norm rms_norm group_norm gelu silu erf erfc tanh sigmoid radd rmul iadd isub imul
    idiv itruediv tensor ones_like zeros_like
    """.split()  # noqa: SIM905
)


class _Size(int):
    """A layer may pass this size on. It may not branch on it, since probes try few sizes."""

    __hash__ = int.__hash__


def _refuse_to_compare(*_: object) -> bool:
    raise RefusalError("branches on its input's size")


def _derived(function: Callable[[int, int], int]) -> Callable[[int, Any], Any]:
    return lambda size, other: (
        _Size(function(int(size), int(other))) if type(other) in (int, _Size) else NotImplemented
    )


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "bool"):
    setattr(_Size, f"__{_name}__", _refuse_to_compare)
for _name in ("add", "sub", "mul", "floordiv", "mod"):
    setattr(_Size, f"__{_name}__", _derived(getattr(operator, _name)))


def _npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Computes torch_npu's operator of this name as its page in Ascend/op-plugin describes it."""
    if input.shape[-gamma.ndim :] != gamma.shape or gamma.dtype not in (input.dtype, torch.float32):
        raise RuntimeError("gamma does not fit the input")
    x = input.float()
    rstd = torch.rsqrt(x.square().mean(tuple(range(-gamma.ndim, 0)), keepdim=True) + epsilon)
    return (x * rstd * gamma.float()).to(input.dtype), rstd


class ProbeMode(TorchFunctionMode):
    operations, subject = _SMOOTH, "a norm"

    def __init__(self, device: torch.device, known_sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.device, self.known_sizes = device, known_sizes
        self.depends_on_device = False
        # The layer's code may catch a refusal and carry on, so the refusal is stored.
        self.refusal: RefusalError | None = None

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return self._call(name_of_function(func).strip("_"), func, args, kwargs or {})
        except RefusalError as refusal:
            self.refusal = refusal
            raise

    def _call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if name in ("device", "is_cpu", "is_cuda", "is_npu"):
            self.depends_on_device = True
            return self.device if name == "device" else name == f"is_{self.device.type}"
        if name == "npu_rms_norm":
            self.depends_on_device = True
            if self.device.type == "npu":
                return _npu_rms_norm(*args, **kwargs)
        if name not in self.operations or (name == "type" and len(args) + len(kwargs) == 1):
            raise RefusalError(f"calls {name}, which is no part of {self.subject}")
        if name in ("to", "type", "tensor", "ones_like", "zeros_like"):
            args = [self._on_host(argument) for argument in args]
            kwargs = {key: self._on_host(argument) for key, argument in kwargs.items()}
        result = func(*args, **kwargs)
        if name not in ("shape", "size") or args[0].shape == self.known_sizes:
            return result
        return self._guarded(result) if type(result) is int else tuple(map(self._guarded, result))

    def _on_host(self, argument: Any) -> Any:
        if argument is self.device:
            return torch.device("cpu")
        if isinstance(argument, (torch.device, str, type)):
            raise RefusalError("moves tensors to a device of its own choice")
        return argument

    def _guarded(self, size: int) -> int:
        return size if size in self.known_sizes else _Size(size)

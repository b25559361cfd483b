"""Which of torch's tensors the kernels take, and running a kernel wherever those are."""

from collections.abc import Sequence

import torch
from torch import Tensor

from jumar._operators import Tensors
from jumar._runtime.native import UNREADABLE, Bound, run_on_host
from jumar.torch import _compat, _cuda, _npu
from jumar.torch._tensors import FLOATS, TENSORS

# Each output is None unless its bit in `wanted` is set.
Outputs = Sequence[Tensor | None]

_PLAIN_TYPES = (Tensor, torch.nn.Parameter, _compat.FakeTensor, _compat.FunctionalTensor)
_ACCELERATORS = {"npu": _npu.run, "cuda": _cuda.run}


def is_on_kernels_device(tensor: Tensor) -> bool:
    # `is_cuda` would not do: torch_npu's `transfer_to_npu` makes it true on an NPU.
    device = tensor.device
    return (
        _cuda.has_kernels(device.index) if device.type == "cuda" else device.type in ("cpu", "npu")
    )


def is_plain(tensor: Tensor) -> bool:
    return (
        # A collective's result is waited for, and unwrapped, on its way through the dispatcher.
        (type(tensor) in _PLAIN_TYPES or type(tensor).__name__ == "AsyncCollectiveTensor")
        and (tensor.is_meta or is_on_kernels_device(tensor))
        and (torch.compiler.is_compiling() or not _compat.is_batched_gradient(tensor))
    )


def run(bound: Bound, backward: bool, inputs: Tensors, wanted: int, backend: str) -> Outputs:
    if on_accelerator := _ACCELERATORS.get(inputs[0].device.type):
        if (outputs := on_accelerator(bound, backward, inputs, wanted)) is None:
            raise TypeError(UNREADABLE)
        return outputs
    kernel = bound.backward if backward else bound.forward
    assert kernel is not None
    return run_on_host(bound.operator, kernel, TENSORS, inputs, wanted, backend == "sim")


def run_if_plain(bound: Bound, backward: bool, inputs: Tensors, wanted: int) -> Outputs | None:
    """Serves the shortcut. A result of None, or a ValueError, sends the call the general route."""
    dtype, device_type = inputs[0].dtype, inputs[0].device.type
    if device_type not in _ACCELERATORS or dtype not in FLOATS:
        return None
    if dtype != torch.float32 and not backward and _compat.is_autocast_enabled(device_type):
        return None
    return _ACCELERATORS[device_type](bound, backward, inputs, wanted)

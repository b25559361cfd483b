"""Tensors on "cuda" go to the CUDA library, which is built and loaded at first use."""

from dataclasses import replace

import torch

from jumar import _core
from jumar._operators import Tensors
from jumar._runtime.native import DLPACK_CUDA, Bound
from jumar._toolchains.cuda import loading
from jumar.torch import _compat
from jumar.torch._tensors import ADAPTER, describe

_TENSORS = _core.ArrayLibrary(
    replace(ADAPTER, device_type=DLPACK_CUDA, describe=lambda tensor: describe(tensor, "cuda"))
)


@_compat.constant_result
def has_kernels(device: int) -> bool:
    """Fake tensors may name a GPU that is not there, and ROCm's call themselves "cuda"."""
    return (
        torch.version.hip is None
        and torch.cuda.is_available()
        and loading.library(device) is not None
    )


def run(bound: Bound, backward: bool, inputs: Tensors, wanted: int) -> Tensors | None:
    """Gives None if there is no kernel for these inputs."""
    if bound.operator.custom or torch.version.hip:
        return None
    device, kernel = inputs[0].get_device(), bound.backward if backward else bound.forward
    library = loading.library(device)
    if library is None or any(t is not None and t.get_device() != device for t in inputs):
        return None
    assert kernel is not None
    # torch's guard, unlike cudaSetDevice, makes no context on the device that it returns to.
    with torch.cuda.device(device):
        stream = _compat.current_cuda_stream(device)
        return kernel.run_on_cuda(_TENSORS, inputs, wanted, library.make_backend, device, stream)

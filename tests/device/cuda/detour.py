"""Lets tests on host tensors reach the CUDA kernels: on a GPU, or through tests/cuda_on_host."""

import contextlib
import ctypes
from dataclasses import replace
from pathlib import Path

import torch

from jumar import _core
from jumar._runtime.native import DLPACK_CUDA
from jumar._toolchains.cuda import loading
from jumar.torch import _cuda, _devices, _dispatch, _tensors
from tests.device import detour
from tests.support.environments import CUDA_ON_HOST

STREAM = 0x5EED


class HostDevice(ctypes.Structure):
    _fields_ = (
        ("multiprocessors", ctypes.c_int),
        ("current", ctypes.c_int),
        ("last_stream", ctypes.c_void_p),
    )


if CUDA_ON_HOST:
    library = loading.Library(Path(CUDA_ON_HOST))
    host_device = HostDevice.in_dll(library.native, "host_device")
    MULTIPROCESSORS = host_device.multiprocessors
else:
    MULTIPROCESSORS = torch.cuda.get_device_properties(0).multi_processor_count


def take_calls_to_cuda(monkeypatch):
    if not CUDA_ON_HOST:
        detour.take_calls_to("cuda", monkeypatch)
        return

    # The shortcut then finds host tensors foreign, as it does a GPU's.
    foreign = replace(_tensors.ADAPTER, device_type=DLPACK_CUDA)
    hooks = replace(_dispatch.HOOKS, adapter=foreign)
    for name, function in zip(("_forward", "_backward"), _core.torch_shortcut(hooks), strict=True):
        monkeypatch.setattr(_dispatch, name, function)
    monkeypatch.setitem(_devices._ACCELERATORS, "cpu", _cuda.run)
    monkeypatch.setattr(_cuda, "_TENSORS", _tensors.TENSORS)
    monkeypatch.setattr(loading, "library", lambda _: library)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: STREAM, raising=False)

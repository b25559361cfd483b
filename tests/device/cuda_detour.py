"""Lets tests on host tensors reach the CUDA kernels: on a GPU, or through tests/cuda_on_host."""

import contextlib
import ctypes
from pathlib import Path

import torch

from device import detour
from environments import CUDA_ON_HOST
from jumar._cuda import loading
from jumar._operators import OPERATORS
from jumar.torch import _cuda, _dispatch, _functions, _kernel_ops, _tensors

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

    def run(name, tensors, attributes):
        return _dispatch._run_generally(OPERATORS[name], tensors, attributes)

    def launch(bound, backward, inputs, wanted, _):
        return _kernel_ops._packed(_cuda.run(bound, backward, inputs, wanted))

    monkeypatch.setattr(_functions, "run", run)
    monkeypatch.setattr(_kernel_ops, "_run", launch)
    monkeypatch.setattr(_cuda, "_TENSORS", _tensors.TENSORS)
    monkeypatch.setattr(loading, "library", lambda _: library)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", lambda _: STREAM, raising=False)

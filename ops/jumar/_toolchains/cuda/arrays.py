"""Runs the CUDA kernels on copies of NumPy arrays, so that checking them needs no framework."""

import ctypes
import math
import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._runtime.native import ALL_OUTPUTS
from jumar._toolchains.buffers import BUFFERS, Buffer, Memory
from jumar._toolchains.cuda import CudaError
from jumar._toolchains.cuda.loading import Library
from jumar._verify.checks import Runner
from jumar._verify.runners import Launch, runner_of


@dataclass(eq=False)
class _Block:
    address: int


class _Memory(Memory):
    def __init__(self, library: Library, device: int) -> None:
        self._native, self._device = library.native, device

    def _call(self, name: str, *arguments: Any) -> None:
        function = getattr(self._native, name)
        function.restype = ctypes.c_char_p
        if complaint := function(*arguments):
            raise CudaError(f"{name} failed: {complaint.decode()}")

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        data, size = ctypes.c_void_p(), ctypes.c_size_t(math.prod(shape) * dtype.itemsize)
        self._call("JumarCudaAllocate", self._device, size, ctypes.byref(data))
        block = _Block(data.value or 0)
        weakref.finalize(block, self._native.JumarCudaFree, data)
        return Buffer(self, block, shape, dtype)

    def _copy(self, to: int, source: int, size: int, to_host: bool) -> None:
        self._call("JumarCudaCopy", *map(ctypes.c_void_p, (to, source)), ctypes.c_size_t(size))


def launcher(library: Library, device: int) -> Launch:
    memory = _Memory(library, device)

    def launch(operator: Operator, kernel: _core.Kernel, inputs: Tensors) -> Tensors:
        copies = tuple(None if a is None else memory.upload(a) for a in inputs)
        # This runs on the default stream, which a copy waits for.
        outputs = kernel.run_on_cuda(BUFFERS, copies, ALL_OUTPUTS, library.make_backend, device, 0)
        assert outputs is not None
        return tuple(None if output is None else memory.download(output) for output in outputs)

    return launch


def host_runner(library: Library, device: int) -> Runner:
    return runner_of(launcher(library, device))

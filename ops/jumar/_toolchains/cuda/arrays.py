"""Runs the CUDA kernels on copies of NumPy arrays, so that checking them needs no framework."""

import ctypes
import math
import weakref
from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._runtime import host_arrays
from jumar._runtime.native import ALL_OUTPUTS, Adapter, Layout
from jumar._toolchains.cuda import CudaError
from jumar._toolchains.cuda.loading import Library
from jumar._verify.checks import Runner
from jumar._verify.runners import runner_of
from jumar.reference._arrays import Array


class _Memory:
    def __init__(self, library: Library, device: int) -> None:
        self._native, self._device = library.native, device

    def _call(self, name: str, *arguments: Any) -> None:
        function = getattr(self._native, name)
        function.restype = ctypes.c_char_p
        if complaint := function(*arguments):
            raise CudaError(f"{name} failed: {complaint.decode()}")

    def allocate(self, owner: object, size: int) -> int:
        """Returns the address of memory that lasts as long as `owner`."""
        data = ctypes.c_void_p()
        self._call("JumarCudaAllocate", self._device, ctypes.c_size_t(size), ctypes.byref(data))
        weakref.finalize(owner, self._native.JumarCudaFree, data)
        return data.value or 0

    def copy(self, to: int, source: int, size: int) -> None:
        self._call("JumarCudaCopy", *map(ctypes.c_void_p, (to, source)), ctypes.c_size_t(size))


class _DeviceArray:
    def __init__(self, memory: _Memory, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.memory, self.shape, self.dtype = memory, shape, dtype
        self.address = memory.allocate(self, math.prod(shape) * dtype.itemsize)

    @classmethod
    def of(cls, memory: _Memory, array: Array) -> "_DeviceArray":
        copy, dense = cls(memory, array.shape, array.dtype), np.ascontiguousarray(array)
        memory.copy(copy.address, dense.ctypes.data, dense.nbytes)
        return copy

    def numpy(self) -> Array:
        array = np.empty(self.shape, self.dtype)
        self.memory.copy(array.ctypes.data, self.address, array.nbytes)
        return array

    def describe(self) -> Layout:
        strides = tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))
        return self.address, host_arrays.CODES[self.dtype], self.shape, strides

    def new_empty(self, *shape: int, size: tuple[()] = (), dtype: Any = None) -> "_DeviceArray":
        return _DeviceArray(self.memory, shape or size, self.dtype if dtype is None else dtype)


_ARRAYS = _core.ArrayLibrary(
    Adapter(
        types=(_DeviceArray,),
        dtypes=host_arrays.DTYPES,
        exchange_api=None,
        describe=_DeviceArray.describe,
        is_lazy=None,
        contiguous=lambda array: array,
        empty_like=lambda array: array.new_empty(*array.shape),
        new_empty=_DeviceArray.new_empty,
        threads=lambda: 1,
    )
)


def host_runner(library: Library, device: int) -> Runner:
    memory = _Memory(library, device)

    def launch(operator: Operator, kernel: _core.Kernel, inputs: Tensors) -> Tensors:
        copies = tuple(None if a is None else _DeviceArray.of(memory, a) for a in inputs)
        # This runs on the default stream, which a copy waits for.
        outputs = kernel.run_on_cuda(_ARRAYS, copies, ALL_OUTPUTS, library.make_backend, device, 0)
        assert outputs is not None
        return tuple(None if output is None else output.numpy() for output in outputs)

    return runner_of(launch)

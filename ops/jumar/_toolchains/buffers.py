"""Holds dense arrays in the memory of an NPU or a GPU, with no framework."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar import _core
from jumar._runtime import host_arrays
from jumar._runtime.native import Adapter, Layout
from jumar.reference._arrays import Array


@dataclass(eq=False, slots=True)
class Buffer:
    """Holds an array on a device, with the few attributes of an ndarray that jumar.numpy uses."""

    memory: "Memory"
    block: Any  # It has the `address`, which is valid for as long as the block lives.
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def steps(self) -> list[int]:
        return [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]

    def reshape(self, shape: tuple[int, ...]) -> "Buffer":
        checked = np.broadcast_to(np.int8(0), self.shape).reshape(shape).shape
        return Buffer(self.memory, self.block, checked, self.dtype)


class Memory(ABC):
    @abstractmethod
    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer: ...

    @abstractmethod
    def _copy(self, to: int, source: int, size: int, to_host: bool) -> None: ...

    def upload(self, array: Array) -> Buffer:
        buffer, dense = self.empty(array.shape, array.dtype), np.ascontiguousarray(array)
        self._copy(buffer.block.address, dense.ctypes.data, buffer.nbytes, to_host=False)
        return buffer

    def download(self, buffer: Buffer) -> Array:
        array = np.empty(buffer.shape, buffer.dtype)
        self._copy(array.ctypes.data, buffer.block.address, buffer.nbytes, to_host=True)
        return array


def _describe(buffer: Buffer) -> Layout:
    return buffer.block.address, host_arrays.CODES[buffer.dtype], buffer.shape, tuple(buffer.steps)


def _new_empty(like: Buffer, *shape: int, size: tuple[()] = (), dtype: Any = None) -> Buffer:
    return like.memory.empty(shape or size, like.dtype if dtype is None else dtype)


BUFFERS = _core.ArrayLibrary(
    Adapter(
        types=(Buffer,),
        dtypes=host_arrays.DTYPES,
        describe=_describe,
        contiguous=lambda buffer: buffer,
        empty_like=lambda buffer: buffer.memory.empty(buffer.shape, buffer.dtype),
        new_empty=_new_empty,
        threads=lambda: 1,
    )
)

"""Drives an NPU with no framework: dense arrays in its memory, and our kernels on one stream."""

import atexit
import ctypes
import math
import os
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from ctypes import byref, c_int64, c_void_p
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._operators.dtypes import ACL_DATA_TYPES
from jumar._toolchains.ascend import AscendError, acl, loading
from jumar._toolchains.ascend.cann import find_cann
from jumar._toolchains.ascend.custom_kernel import load_for_device
from jumar._toolchains.ascend.pool import Pool
from jumar._toolchains.buffers import BUFFERS, Buffer, Memory

Method = TypeVar("Method", bound=Callable[..., Any])


def _in_its_context(method: Method) -> Method:
    """Runs a method in the NPU's context, then restores the thread's, as frameworks expect."""

    @wraps(method)
    def guarded(self: "Npu", *args: Any, **kwargs: Any) -> Any:
        if os.getpid() != self._process:
            raise AscendError(
                "A forked process cannot use its parent's NPU. Cure: start it with 'spawn'."
            )
        runtime, earlier = self._runtime, c_void_p()
        runtime.aclrtGetCurrentContext(byref(earlier))
        if earlier.value == self._context.value:
            return method(self, *args, **kwargs)
        acl.check(runtime.aclrtSetCurrentContext(self._context), f"Choosing {self.name}")
        try:
            return method(self, *args, **kwargs)
        finally:
            if earlier.value:
                runtime.aclrtSetCurrentContext(earlier)

    return cast(Method, guarded)


def device_count() -> int:
    cann = find_cann()
    cann.require_supported()
    cann.require_sourced()
    count = ctypes.c_uint32()
    return count.value if acl.runtime().aclrtGetDeviceCount(byref(count)) == 0 else 0


class Npu(Memory):
    def __init__(self, index: int) -> None:
        if index >= (count := device_count()):
            raise AscendError(
                f"There is no npu:{index}: CANN sees {count} devices. "
                "Cure: check the driver with `npu-smi info`."
            )
        self.name, self._index, self._process = f"npu:{index}", index, os.getpid()
        self._runtime = runtime = acl.runtime()
        earlier, self._context, self._stream, cores = c_void_p(), c_void_p(), c_void_p(), c_int64()
        opening = f"Opening {self.name}"
        runtime.aclrtGetCurrentContext(byref(earlier))
        try:
            acl.check(runtime.aclrtSetDevice(index), opening)
            acl.check(runtime.aclrtGetCurrentContext(byref(self._context)), opening)
            acl.check(runtime.aclrtCreateStream(byref(self._stream)), opening)
            acl.check(
                runtime.aclGetDeviceCapability(index, acl.VECTOR_CORE_COUNT, byref(cores)), opening
            )
        finally:
            if earlier.value:
                runtime.aclrtSetCurrentContext(earlier)
        self._cores, self._simulated = cores.value, find_cann().simulated
        self._launch, self._loading = 0, threading.Lock()
        self.pool = Pool(self._allocate, self._free, self.synchronize)
        atexit.register(self._finish)

    def _finish(self) -> None:
        with suppress(AscendError):
            self.synchronize()

    @_in_its_context
    def _allocate(self, size: int) -> int | None:
        address = c_void_p()
        status = self._runtime.aclrtMalloc(byref(address), size, acl.HUGE_PAGES_FIRST)
        if status == acl.OUT_OF_MEMORY:
            # This clears the error, or it would pass for a launch's.
            self._runtime.aclrtGetLastError(acl.THREAD_LEVEL)
            return None
        acl.check(status, f"Allocating {size:,} bytes")
        return address.value

    @_in_its_context
    def _free(self, address: int) -> None:
        acl.check(self._runtime.aclrtFree(address), "Freeing memory")

    @_in_its_context
    def synchronize(self) -> None:
        acl.check(self._runtime.aclrtSynchronizeStream(self._stream), f"Work on {self.name}")

    def empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        if (size := math.prod(shape) * dtype.itemsize) >= 2**62:
            raise MemoryError(f"no device has room for the shape {shape}")
        return Buffer(self, self.pool.take(size), shape, dtype)

    @_in_its_context
    def zeros(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Buffer:
        buffer = self.empty(shape, dtype)
        if size := buffer.nbytes:
            fill = self._runtime.aclrtMemsetAsync
            acl.check(fill(buffer.block.address, size, 0, size, self._stream), "Filling memory")
        return buffer

    @_in_its_context
    def _copy(self, to: int, source: int, size: int, to_host: bool) -> None:
        # An upload waits too, because queued work may still use the block for its last owner.
        self.synchronize()
        if size:
            kind = acl.DEVICE_TO_HOST if to_host else acl.HOST_TO_DEVICE
            acl.check(self._runtime.aclrtMemcpy(to, size, source, size, kind), "Copying")

    def _load_kernels(self) -> None:
        with self._loading:
            if not self._launch:
                library = ctypes.CDLL(str(loading.library("acl", self._index).path))
                self._launch = ctypes.cast(library.JumarLaunch, c_void_p).value or 0

    @_in_its_context
    def run(
        self,
        operator: Operator,
        kernel: _core.Kernel,
        inputs: Tensors,
        wanted: int,
        into: Buffer | None,
    ) -> Tensors:
        if operator.custom:
            load_for_device(operator.custom, self._index)
        elif not self._launch:
            self._load_kernels()
        last_error = self._runtime.aclrtGetLastError
        # This clears the last error, which is the only way that a launch reports one.
        last_error(acl.THREAD_LEVEL)
        target = self._launch, self._cores, self._stream.value or 0, self._simulated
        outputs = kernel.run_on_npu(BUFFERS, inputs, wanted, target, into)
        acl.check(last_error(acl.THREAD_LEVEL), operator.name)
        assert outputs is not None
        return outputs

    @_in_its_context
    def matmul(self, a: Buffer, b: Buffer, shape: tuple[int, ...]) -> Buffer:
        """Runs CANN's matrix product. Each operand must have two to six axes, and not be empty."""
        out, tensors, operators = self.empty(shape, a.dtype), acl.tensors(), acl.operators()
        size, executor = ctypes.c_uint64(), c_void_p()
        with ExitStack() as stack:
            handles = []
            for buffer in (a, b, out):
                rank, dtype = len(buffer.shape), ACL_DATA_TYPES[buffer.dtype.name]
                sizes, steps = (c_int64 * rank)(*buffer.shape), (c_int64 * rank)(*buffer.steps)
                handle = tensors.aclCreateTensor(
                    sizes, rank, dtype, steps, 0, acl.FORMAT_ND, sizes, rank, buffer.block.address
                )
                stack.callback(tensors.aclDestroyTensor, handle)
                handles.append(handle)
            plan = operators.aclnnMatmulGetWorkspaceSize
            acl.check(plan(*handles, acl.KEEP_DTYPE, byref(size), byref(executor)), "matmul")
            workspace = self.pool.take(size.value) if size.value else None
            address = workspace.address if workspace else None
            acl.check(operators.aclnnMatmul(address, size, executor, self._stream), "matmul")
        _core.log_launch("matmul", "ascend", "aclnnMatmul", self._simulated)
        return out

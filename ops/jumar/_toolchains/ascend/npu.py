"""Drives an NPU with no framework: arrays in its memory, and our kernels on one stream."""

import atexit
import ctypes
import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from ctypes import byref, c_int64, c_void_p
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._toolchains.ascend import AscendError, acl, builtins, loading
from jumar._toolchains.ascend.cann import find_cann
from jumar._toolchains.ascend.custom_kernel import load_for_device
from jumar._toolchains.ascend.pool import Pool
from jumar._toolchains.ascend.views import Sizes, View, may_overlap, view_of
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


def _can_hold_result(into: Buffer, inputs: Tensors) -> bool:
    overlaps = (x is not None and x is not into and may_overlap(x, into) for x in inputs)
    return type(into) is Buffer and not any(overlaps)


class Npu(Memory):
    def __init__(self, index: int) -> None:
        if index >= (count := device_count()):
            raise AscendError(
                f"There is no npu:{index}: CANN sees {count} devices. "
                "Cure: check the driver with `npu-smi info`."
            )
        self.name, self._index, self._process = f"npu:{index}", index, os.getpid()
        self._runtime = runtime = acl.runtime()
        earlier, self._context, self._stream = c_void_p(), c_void_p(), c_void_p()
        counts = {acl.AI_CORE_COUNT: c_int64(), acl.VECTOR_CORE_COUNT: c_int64()}
        opening = f"Opening {self.name}"
        runtime.aclrtGetCurrentContext(byref(earlier))
        try:
            acl.check(runtime.aclrtSetDevice(index), opening)
            acl.check(runtime.aclrtGetCurrentContext(byref(self._context)), opening)
            acl.check(runtime.aclrtCreateStream(byref(self._stream)), opening)
            for kind, cores in counts.items():
                acl.check(runtime.aclGetDeviceCapability(index, kind, byref(cores)), opening)
        finally:
            if earlier.value:
                runtime.aclrtSetCurrentContext(earlier)
        # Kernels run on the vector cores, or on a 310P's AI cores: in either case the larger count.
        self._cores = max(cores.value for cores in counts.values())
        self._simulated = find_cann().simulated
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
        if into is not None and not _can_hold_result(into, inputs):
            outputs = self.run(operator, kernel, inputs, wanted, None)
            self.assign(into, outputs[0])
            return outputs
        if View in map(type, inputs):
            inputs = tuple(map(self._dense, inputs))
        last_error = self._runtime.aclrtGetLastError
        # This clears the last error, which is the only way that a launch reports one.
        last_error(acl.THREAD_LEVEL)
        target = self._launch, self._cores, self._stream.value or 0, self._simulated
        results = kernel.run_on_npu(BUFFERS, inputs, wanted, target, into)
        acl.check(last_error(acl.THREAD_LEVEL), operator.name)
        assert results is not None
        return results

    @_in_its_context
    def builtin(self, name: str, *arguments: Any) -> None:
        """Runs CANN's operator aclnn<name>. `builtins.call` has the rules for its arguments."""
        builtins.call(f"aclnn{name}", arguments, self._stream, self.pool.take)
        _core.log_launch(name.lower(), "ascend", f"aclnn{name}", self._simulated)

    def compute(self, name: str, shape: Sizes, dtype: np.dtype[Any], *arguments: Any) -> Buffer:
        """Runs an operator whose last argument is its new result."""
        out = self.empty(shape, dtype)
        if out.nbytes:
            passed = [self._forwards(a) if isinstance(a, View) else a for a in arguments]
            self.builtin(name, *passed, out)
        return out

    def matmul(self, a: Buffer, b: Buffer, shape: Sizes) -> Buffer:
        """Runs CANN's matrix product. Each operand must have two to six axes, and not be empty."""
        out = self.empty(shape, a.dtype)
        self.builtin("Matmul", self._forwards(a), self._forwards(b), out, acl.KEEP_DTYPE)
        return out

    def _forwards(self, buffer: Buffer) -> Buffer:
        """CANN takes no negative strides, so a view that has them is copied."""
        if not isinstance(buffer, View) or not (axes := buffer.reversed_axes):
            return buffer
        return self.compute("Flip", buffer.shape, buffer.dtype, buffer.forwards(), axes)

    def _copy_of(self, buffer: Buffer) -> Buffer:
        copy = self.empty(buffer.shape, buffer.dtype)
        self.assign(copy, buffer)
        return copy

    def _dense(self, buffer: Any) -> Any:
        if type(buffer) is not View:
            return buffer
        return buffer.as_buffer() if buffer.is_dense else self._copy_of(buffer)

    def download(self, buffer: Buffer) -> Any:
        return super().download(self._dense(buffer))

    def assign(self, to: Buffer, source: Buffer) -> None:
        """Converts the source, which must broadcast to the target, and may overlap it."""
        if not to.nbytes:
            return
        if source.dtype != to.dtype:
            source = self.compute("Cast", source.shape, to.dtype, source, to.dtype)
        elif may_overlap(to, source):
            source = self._copy_of(source)
        if isinstance(to, View) and to.reversed_axes:
            whole = self.empty(to.shape, to.dtype)
            self.assign(whole, source)
            source = self.compute("Flip", to.shape, to.dtype, whole, to.reversed_axes)
            to = to.forwards()
        self.builtin("InplaceCopy", to, self._forwards(source))

    def fill(self, to: Buffer, value: np.generic) -> None:
        if to.nbytes:
            self.builtin("InplaceFillScalar", to.forwards() if isinstance(to, View) else to, value)

    def is_contiguous(self, buffer: Buffer) -> bool:
        return view_of(buffer).is_dense

    def index(self, buffer: Buffer, key: tuple[Any, ...]) -> View:
        return view_of(buffer).indexed(key)

    def transpose(self, buffer: Buffer, axes: Sizes) -> View:
        return view_of(buffer).transposed(axes)

    def reshape(self, buffer: Buffer, shape: Any) -> Buffer:
        if not isinstance(buffer, View):
            return buffer.reshape(shape)
        view = buffer.reshaped(buffer.reshape(shape).shape)
        return view or self._copy_of(buffer).reshape(shape)

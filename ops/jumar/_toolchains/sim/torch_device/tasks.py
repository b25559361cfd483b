"""Runs Python functions as tasks of the current stream, on the device's own bytes.

So they hide no missing wait, as a round trip through `.cpu()` would, and a graph can capture them.
"""

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

import torch
import torch_npu
from torch import Tensor

_runtime = ctypes.CDLL("libascendcl.so")
_runtime.aclGetRecentErrMsg.restype = ctypes.c_char_p
# This points to the runtime's record of a running task, by which it checks that task's accesses.
Accessor = ctypes.c_void_p
_tasks: dict[int, Callable[[Accessor], None]] = {}
_task_numbers = itertools.count()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # type: ignore[untyped-decorator]
def _run_task(accessor: int, number: int) -> None:
    _tasks[number](Accessor(accessor))


def _call(function: Any, *arguments: Any) -> None:
    if function(*arguments) != 0:
        raise RuntimeError(_runtime.aclGetRecentErrMsg().decode())


class Memory:
    """Says where a tensor's bytes are. A captured task must not keep the tensor itself alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.address = ctypes.c_void_p(tensor.data_ptr())
        self.shape, self.strides, self.dtype = tensor.shape, tensor.stride(), tensor.dtype

    def on_host(self, accessor: Accessor, write: bool = False) -> Tensor:
        if 0 in self.shape:
            return torch.empty(self.shape, dtype=self.dtype, device="cpu")
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        count, storage = (last + 1) * self.dtype.itemsize, ctypes.c_void_p()
        arguments = ctypes.c_int64(count), ctypes.c_bool(write), ctypes.byref(storage)
        _call(_runtime.jumar_sim_touch, accessor, self.address, *arguments)
        buffer = (ctypes.c_char * count).from_address(storage.value or 0)
        return torch.frombuffer(buffer, dtype=self.dtype).as_strided(self.shape, self.strides)


def submit(name: str, task: Callable[[Accessor], None], is_captured: bool = False) -> None:
    failures: list[BaseException] = []

    def guarded(accessor: Accessor) -> None:
        try:
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                task(accessor)
        except BaseException as failure:
            if is_captured:
                raise  # Nobody waits for a replay, so ctypes prints the error.
            failures.append(failure)

    number = next(_task_numbers)
    _tasks[number] = guarded
    # Reading the stream waits until torch_npu's task queue has submitted all that came before.
    stream = ctypes.c_void_p(torch_npu.npu.current_stream().npu_stream)
    _call(_runtime.jumar_sim_submit, stream, name.encode(), _run_task, ctypes.c_int64(number))
    if not is_captured:
        del _tasks[number]
    if failures:
        raise failures[0]

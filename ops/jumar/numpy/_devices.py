"""Opens the devices that hold arrays. `Cpu` has the methods of `Npu`, apart from CANN's own."""

import os
import re
import threading
from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._runtime.backend import choice
from jumar._runtime.host_arrays import ARRAYS
from jumar._runtime.native import run_on_host
from jumar._toolchains.ascend.npu import Npu, device_count
from jumar.reference._arrays import Array


class Cpu:
    name = "cpu"
    empty, zeros = staticmethod(np.empty), staticmethod(np.zeros)

    def synchronize(self) -> None:
        """Does nothing, because the CPU's work is over when a call returns."""

    def upload(self, array: Array) -> Array:
        return array if array.flags.aligned else array.copy()

    def download(self, array: Array) -> Array:
        return array.view()  # Otherwise a change to its `shape` would change ours.

    def assign(self, to: Array, source: Array) -> None:
        with np.errstate(all="ignore"):
            np.copyto(to, source, "unsafe")

    def fill(self, to: Array, value: np.generic) -> None:
        to[...] = value

    def is_contiguous(self, array: Array) -> bool:
        return bool(array.flags.c_contiguous)

    def index(self, array: Array, key: tuple[Any, ...]) -> Array:
        return array[(*key, ...)]  # The ellipsis keeps one element from becoming a scalar.

    def transpose(self, array: Array, axes: tuple[int, ...]) -> Array:
        return array.transpose(axes)

    def reshape(self, array: Array, shape: Any) -> Array:
        return array.reshape(shape)

    def run(
        self,
        operator: Operator,
        kernel: _core.Kernel,
        inputs: Tensors,
        wanted: int,
        into: Array | None,
    ) -> Tensors:
        simulate = choice.name == "sim"
        direct = into is None or (not simulate and _can_hold_result(into, inputs))
        outputs = run_on_host(
            operator, kernel, ARRAYS, inputs, wanted, simulate, into if direct else None
        )
        if into is not None and not direct:
            np.copyto(into, outputs[0])
        return outputs

    def matmul(self, a: Array, b: Array, shape: tuple[int, ...]) -> Array:
        # NumPy sums float16 in float32 too, but without BLAS.
        product: Array = np.matmul(
            a.astype(np.float32, copy=False), b.astype(np.float32, copy=False)
        )
        _core.log_launch("matmul", "cpu", "numpy", False)
        return product.astype(a.dtype, copy=False)


def _can_hold_result(into: Array, inputs: Tensors) -> bool:
    overlaps = (x is not None and x is not into and np.may_share_memory(x, into) for x in inputs)
    return into.flags.c_contiguous and into.flags.writeable and not any(overlaps)


Device = Any  # It is a Cpu or an Npu, and each has its own type of data.

CPU = Cpu()
_opened: dict[str, Device] = {"cpu": CPU}
_opening = threading.Lock()
_default: Device = None


def device_named(name: str | None) -> Device:
    global _default
    if name is None:
        if _default is None:
            _default = device_named(
                "npu" if "ASCEND_HOME_PATH" in os.environ and device_count() else "cpu"
            )
        return _default
    if not isinstance(name, str) or not re.fullmatch(r"cpu|npu(:(0|[1-9][0-9]*))?", name):
        raise ValueError(f"device must be 'cpu', 'npu' or one such as 'npu:1', got {name!r}")
    if name == "npu":
        name = _default.name if isinstance(_default, Npu) else "npu:0"
    with _opening:
        if name not in _opened:
            _opened[name] = Npu(int(name.removeprefix("npu:")))
    return _opened[name]


def set_device(device: str) -> None:
    """Choose where new arrays go, for the whole process: "cpu", "npu" or one such as "npu:1".

    Until then that is the first NPU, if CANN is set up and sees one, and otherwise the CPU.
    """
    global _default
    _default = device_named("" if device is None else device)


def synchronize(device: str | None = None) -> None:
    """Wait for the work on a device, or by default on all. This raises any error of that work."""
    for each in list(_opened.values()) if device is None else [device_named(device)]:
        each.synchronize()

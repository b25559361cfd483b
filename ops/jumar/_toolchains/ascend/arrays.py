"""Runs the Ascend kernels on copies of NumPy arrays, so that checking them needs no framework."""

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._runtime.native import ALL_OUTPUTS
from jumar._toolchains.ascend.npu import Npu
from jumar._verify.runners import Launch


def launcher(npu: Npu, wanted: int = ALL_OUTPUTS) -> Launch:
    """`wanted` has a bit for each output that the kernel is to write."""

    def launch(operator: Operator, kernel: _core.Kernel, inputs: Tensors) -> Tensors:
        copies = tuple(None if array is None else npu.upload(array) for array in inputs)
        outputs = npu.run(operator, kernel, copies, wanted, None)
        return tuple(None if output is None else npu.download(output) for output in outputs)

    return launch

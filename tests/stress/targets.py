"""The back ends and chips that the campaign runs on, and how each launches a kernel."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jumar import _core
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend import pool
from jumar._toolchains.ascend.arrays import launcher as npu_launcher
from jumar._toolchains.ascend.npu import Npu
from jumar._toolchains.cuda.arrays import launcher as cuda_launcher
from jumar._toolchains.cuda.loading import Library
from jumar._verify.runners import host_launcher
from tests.stress.drawing import NAMES
from tests.suites import cuda_on_host_variables
from tests.support.environments import CUDA_ON_HOST


@dataclass(frozen=True)
class Target:
    share: float  # It gets this part of the cases.
    launchers: Callable  # This takes a call, and yields each back end's name and its launch.
    environment: Callable  # This returns the words before the command, and its variables.
    dtypes: tuple = KERNEL_DTYPES
    names: tuple = tuple(NAMES)
    has_backward: bool = True


def on_the_host(call):
    """Each call has a SIMD level of its own, and a 910B with its own cores and UB."""
    _core.set_simd_level(call.level)
    _core.set_simulated_chip(*call.chip)
    yield call.level, host_launcher(simulate=False)
    yield "sim", host_launcher(simulate=True)


@cache
def _npu():
    # Each tensor gets exactly its bytes, so that the simulator stops at one more.
    pool.rounded = lambda size: max(size, 1)
    return Npu(0)


def on_the_npu(_):
    yield "ascend", npu_launcher(_npu())


def on_cuda(_):
    yield "cuda", cuda_launcher(Library(Path(CUDA_ON_HOST)), 0)


def _simulating(chip):
    return lambda: (("jumar", "sim", "--chip", chip, "--"), {"JUMAR_TEST_FRAMEWORK": "numpy"})


TARGETS = {
    "host": Target(0.8, on_the_host, lambda: ((), {})),
    "950": Target(0.07, on_the_npu, _simulating("Ascend950PR_9579")),
    "310p": Target(
        0.07, on_the_npu, _simulating("Ascend310P3"), ("float32", "float16"), has_backward=False
    ),
    "cuda": Target(
        0.06,
        on_cuda,
        lambda: ((), cuda_on_host_variables()),
        names=tuple(name for name in NAMES if name != "arithmetic"),
    ),
}

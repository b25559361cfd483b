"""The table of suites. A suite is the set of tests that share one pytest process.

torch_npu, MindSpore and the CUDA kernels' host build each need an environment that is in place
before Python starts, so their tests cannot share a process with each other or with the host's.
"""

import os
from dataclasses import dataclass, field

from tests.support import ROOT
from tests.support.environments import IS_REAL_DEVICE


@dataclass(frozen=True)
class Suite:
    """`framework` is the one that gets the device, and the paths are relative to tests/."""

    framework: str | None
    paths: tuple[str, ...]
    # This is "host", "npu" (a real one if there is one), "simulated npu", "cuda on host" or "gpu".
    device: str = "npu"
    pytest_options: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    # Only `make test-full` runs a slow suite.
    is_slow: bool = False
    # Most suites leave out the tests that are marked slow, even in `make test-full`.
    has_slow_tests: bool = False
    # This is for a suite on a simulated NPU that is not the default one.
    chip: str | None = None


def _torch_npu(*names):
    return tuple(f"device/torch_npu/test_{name}.py" for name in names)


def _operators(*names):
    return tuple(f"operators/test_{name}.py" for name in names)


def _cuda(*names):
    return tuple(f"device/cuda/test_cuda_{name}.py" for name in names)


def _custom_operator_without(*frameworks):
    return tuple(
        f"--deselect=tests/{path}::test_in_{name}" for path in _CUSTOM for name in frameworks
    )


_CUSTOM = ("custom/test_custom_operator.py", "custom/test_mixed_operator.py")
# These are written for host tensors. On a device, the `backend` fixture moves each call there.
_TENSORS = _operators("dtypes", "layouts")
_ARITHMETIC = _operators(
    "numerics", "properties", "rms_norm", "softmax", "glu", "group_norm", "adaptive_norm"
)
_310P = "Ascend310P3"
_CUDA_ACCURACY = (*_cuda("strategies"), *_TENSORS, *_ARITHMETIC)

# The suites start in this order. The longest come first, so that both cores finish together.
SUITES = {
    "host": Suite(None, ("",), "host", has_slow_tests=True),
    "cuda-on-host": Suite(
        "cuda",
        (*_CUDA_ACCURACY, *_cuda("on_host", "swap")),
        "cuda on host",
        # AddressSanitizer ends the process, and pytest's usual capture would lose its report.
        pytest_options=("--capture=sys",),
        has_slow_tests=True,
    ),
    "mindspore": Suite(
        "mindspore",
        (
            "device/mindspore/test_mindspore_ascend.py",
            "mindspore/test_mindspore_losses.py",
            *_CUSTOM,
        ),
        pytest_options=_custom_operator_without("torch", "numpy"),
        has_slow_tests=True,
    ),
    "torch-npu": Suite(
        "torch_npu",
        (*_torch_npu("torch_npu", "simulated_streams"), *_CUSTOM),
        pytest_options=_custom_operator_without("mindspore"),
    ),
    "torch-npu-users-code": Suite("torch_npu", _torch_npu("users_code")),
    **{
        f"torch-npu-queue-{mode}": Suite(
            "torch_npu",
            _torch_npu("torch_queue"),
            variables={"TASK_QUEUE_ENABLE": mode},
            is_slow=mode != "1",  # The default is 1.
        )
        for mode in "012"
    },
    "torch-npu-tensors": Suite("torch_npu", _TENSORS),
    # A simulated device does the same arithmetic as the `sim` back end, which "host" covers.
    "torch-npu-arithmetic": Suite("torch_npu", _ARITHMETIC, is_slow=not IS_REAL_DEVICE),
    # It has a process to itself, because transfer_to_npu cannot be undone.
    "torch-npu-trainer": Suite("torch_npu", _torch_npu("trainer"), "simulated npu", is_slow=True),
    "mindspore-builtins": Suite(
        "mindspore",
        ("device/mindspore/test_mindspore_builtins.py",),
        "simulated npu",
        has_slow_tests=True,
    ),
    "torch-npu-builtins": Suite(
        "torch_npu", _torch_npu("npu_operators", "npu_attention"), "simulated npu"
    ),
    "numpy": Suite("numpy", ("numpy", "device/numpy")),
    "aclnn": Suite("mindspore", ("device/mindspore/test_aclnn.py",)),
    "310p": Suite(
        "numpy", ("device/chips/test_310p_kernels.py",), "simulated npu", is_slow=True, chip=_310P
    ),
    "310p-torch": Suite(
        "torch_npu",
        ("device/chips/test_310p_models.py",),
        "simulated npu",
        is_slow=True,
        chip=_310P,
    ),
    "950": Suite(
        "torch_npu",
        (*_TENSORS, *_ARITHMETIC),
        "simulated npu",
        is_slow=True,
        chip="Ascend950PR_9579",
    ),
    "gpu-features": Suite("cuda", _cuda("swap", "on_gpu"), "gpu"),
    "gpu-accuracy": Suite("cuda", _CUDA_ACCURACY, "gpu"),
}
# A plain `pytest` runs the host's suite.
CURRENT_SUITE = os.environ.get("JUMAR_TEST_SUITE", "host")
# The host's suite cannot import the tests in these folders.
DEVICE_FOLDERS = [init.parent for init in ROOT.glob("tests/device/*/__init__.py")]


def device_suites_with(path):
    """Returns the names of the suites that run this file, or a part of this folder, on a device."""

    def overlaps(listed):
        return path.is_relative_to(listed) or listed.is_relative_to(path)

    return [
        name
        for name, suite in SUITES.items()
        if name != "host" and any(overlaps(ROOT / "tests" / listed) for listed in suite.paths)
    ]

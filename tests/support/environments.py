"""Sets up the tests' environment, and starts programs on a real or a simulated NPU.

It must be imported before torch and jumar, because they read the environment when they load.
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

# tests/suites.py sets this to "torch_npu", "mindspore", "numpy" or "cuda". On the host it is None.
FRAMEWORK_ON_DEVICE = os.environ.get("JUMAR_TEST_FRAMEWORK")
# This is the path of the library that stands in for a GPU, if one does.
CUDA_ON_HOST = os.environ.get("JUMAR_TEST_CUDA_ON_HOST")

# The tests choose their back ends themselves, and ignore the developer's bundle and tuning.
os.environ.pop("JUMAR_BACKEND", None)
os.environ.pop("JUMAR_ASCEND_BUNDLE", None)
os.environ["JUMAR_TUNING_FILE"] = f"{os.devnull}/none"
# With this name, every build is tried in a path that has a space and Chinese characters.
os.environ["JUMAR_CACHE_DIR"] = str(ROOT / "build" / "缓存 cache")

# `make test` installs torch_npu in a separate folder, because without CANN it breaks torch.
_npu_folder = None if importlib.util.find_spec("torch_npu") else str(Path(sys.prefix, "npu"))
WITH_TORCH_NPU = ":".join(filter(None, (_npu_folder, os.environ.get("PYTHONPATH"))))

# The two frameworks cannot share a device in one process, and most tests want the host. So a
# process on the host hides CANN's variables, and gives them back to the programs that need them.
_CANN_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "LD_LIBRARY_PATH")
if "ASCEND_HOME_PATH" in os.environ and not FRAMEWORK_ON_DEVICE:
    for name in _CANN_VARIABLES:
        os.environ[f"JUMAR_TEST_{name}"] = os.environ.pop(name, "")
if FRAMEWORK_ON_DEVICE != "torch_npu":
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"

CANN = {
    n: os.environ[f"JUMAR_TEST_{n}"] for n in _CANN_VARIABLES if f"JUMAR_TEST_{n}" in os.environ
}
IS_REAL_DEVICE = bool(CANN) and "JUMAR_SIM" not in os.environ
# With these variables, `import torch` loads torch_npu.
NPU_VARIABLES = {"PYTHONPATH": WITH_TORCH_NPU, "TORCH_DEVICE_BACKEND_AUTOLOAD": None}
# These variables are for processes that run side by side. Idle OpenMP threads would spin on the
# core that another needs, and glibc would hand freed memory back, only to fault it in again.
SHARING_THE_MACHINE = {
    "OMP_WAIT_POLICY": "passive",
    "MALLOC_TRIM_THRESHOLD_": 1 << 30,
    "MALLOC_MMAP_THRESHOLD_": 1 << 25,
}


def environment_with(**variables):
    """Returns this process's environment with these changes. A variable that is None is unset."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    merged = os.environ | {"PATH": path} | variables
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(*command, cwd=None, **variables):
    """Runs a program with this Python's scripts on its PATH, and captures what it prints."""
    return subprocess.run(
        list(map(str, command)),
        env=environment_with(**variables),
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=3000,
    )


def under_asan():
    """Returns the variables that load AddressSanitizer, which must come before Python."""
    runtimes = [
        run("c++", f"-print-file-name={name}").stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # After an abort, pytest prints the line of the test that was running.
    options = "detect_leaks=0:alloc_dealloc_mismatch=0:malloc_context_size=0:abort_on_error=1"
    options += ":allocator_may_return_null=1"  # Some tests ask for more memory than there is.
    return {"LD_PRELOAD": " ".join(runtimes), "ASAN_OPTIONS": options}


def python(*arguments, **options):
    """Runs this Python. The options are those of `subprocess.run`."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def simulated(*command, options=(), **variables):
    """Runs a program under `jumar sim`, which takes the options."""
    return run("jumar", "sim", *options, "--", *command, **NPU_VARIABLES | variables)


def on_device(*command, **variables):
    """Runs a program on this machine's NPU, or on a simulated one if it has none."""
    if IS_REAL_DEVICE:
        return run(*command, **NPU_VARIABLES | CANN | variables)
    return simulated(*command, **variables)

"""Where the tests' processes find a device: this machine's NPU, or else a simulated one."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

# "torch_npu", "mindspore" or "numpy" in a process that test_device.py started, "cuda" in one that
# test_cuda.py started, and None in the first.
FRAMEWORK_ON_DEVICE = os.environ.get("JUMAR_TEST_FRAMEWORK")
# The library that stands in for a GPU, if one does.
CUDA_ON_HOST = os.environ.get("JUMAR_TEST_CUDA_ON_HOST")

os.environ.pop("JUMAR_BACKEND", None)  # the tests choose their own back ends
os.environ.pop("JUMAR_ASCEND_BUNDLE", None)
os.environ["JUMAR_TUNING_FILE"] = f"{os.devnull}/none"
# So every build is tried in a path with a space and Chinese characters.
os.environ["JUMAR_CACHE_DIR"] = str(ROOT / "build" / "缓存 cache")

# `make test` installs torch_npu in a folder of its own.
_npu_folder = None if importlib.util.find_spec("torch_npu") else str(Path(sys.prefix, "npu"))
WITH_TORCH_NPU = ":".join(filter(None, (_npu_folder, os.environ.get("PYTHONPATH"))))

# The two frameworks cannot share a device in one process, and most tests want the host. So the
# first process sets CANN aside for its children. pytest-xdist's workers inherit that.
_CANN_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "LD_LIBRARY_PATH")
if "ASCEND_HOME_PATH" in os.environ and not FRAMEWORK_ON_DEVICE:
    for name in _CANN_VARIABLES:
        os.environ[f"JUMAR_TEST_{name}"] = os.environ.pop(name, "")
if FRAMEWORK_ON_DEVICE != "torch_npu":
    os.environ["TORCH_DEVICE_BACKEND_AUTOLOAD"] = "0"

_CANN = {
    n: os.environ[f"JUMAR_TEST_{n}"] for n in _CANN_VARIABLES if f"JUMAR_TEST_{n}" in os.environ
}
IS_REAL_DEVICE = bool(_CANN) and "JUMAR_SIM" not in os.environ
_ON_DEVICE = {"PYTHONPATH": WITH_TORCH_NPU, "TORCH_DEVICE_BACKEND_AUTOLOAD": None}


def run(*command, cwd=None, **variables):
    """A variable that is None is unset."""
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    merged = os.environ | {"PATH": path} | variables
    environment = {name: str(value) for name, value in merged.items() if value is not None}
    return subprocess.run(
        list(map(str, command)),
        env=environment,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=3000,
    )


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)


def simulated(*command, options=(), **variables):
    return run("jumar", "sim", *options, "--", *command, **_ON_DEVICE | variables)


def on_device(*command, **variables):
    if IS_REAL_DEVICE:
        return run(*command, **_ON_DEVICE | _CANN | variables)
    return simulated(*command, **variables)

"""`import torch` loads torch_npu if that is installed, and fails if CANN then is not."""

import importlib
import importlib.util
import os
import sys
import warnings

_SWITCH = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def would_break_torch() -> bool:
    return (
        "ASCEND_HOME_PATH" not in os.environ
        and os.environ.get(_SWITCH, "1") == "1"
        and importlib.util.find_spec("torch_npu") is not None
    )


def import_torch() -> None:
    """Imports torch, without torch_npu if need be, so that the CPU kernels still work."""
    if "torch" in sys.modules or _SWITCH in os.environ or not would_break_torch():
        return
    warnings.warn(
        "torch_npu is installed but CANN is not set up, so torch has no NPU. "
        f"Cure: source CANN's set_env.sh, or set {_SWITCH}=0 to silence this.",
        stacklevel=3,
    )
    os.environ[_SWITCH] = "0"
    try:
        importlib.import_module("torch")
    finally:
        del os.environ[_SWITCH]

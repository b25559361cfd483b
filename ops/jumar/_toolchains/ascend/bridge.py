"""Puts the library of framework/mindspore/ascend where MindSpore will look for operators."""

import os
import sys
from pathlib import Path

_VARIABLE = "ASCEND_CUSTOM_OPP_PATH"
_FOLDER = str(Path(__file__).resolve().parents[2] / "_bridge")
LIBRARY = f"{_FOLDER}/op_api/lib/libcust_opapi.so"


announced_after_mindspore_started = False


def _has_mindspore_started() -> bool:
    """This is the one use of MindSpore's private API outside jumar.mindspore._compat.

    It runs during `import jumar`, which must not import MindSpore, and that module does.
    """
    native = sys.modules.get("mindspore._c_expression")
    context = native and native.DeviceContextManager.get_instance().get_device_context("Ascend")
    return bool(context and context.initialized())


def announce() -> None:
    """MindSpore reads the variable once, at its first operator, so `import jumar` does this."""
    global announced_after_mindspore_started
    folders = [folder for folder in os.environ.get(_VARIABLE, "").split(":") if folder]
    if "ASCEND_OPP_PATH" in os.environ and _FOLDER not in folders:
        os.environ[_VARIABLE] = ":".join([_FOLDER, *folders])
        announced_after_mindspore_started = _has_mindspore_started()


def is_loaded() -> bool:
    return LIBRARY in Path("/proc/self/maps").read_text(errors="replace")

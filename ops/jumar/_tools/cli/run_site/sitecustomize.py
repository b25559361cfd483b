"""Runs as each Python under `jumar run` starts, and prepares a framework once that is imported.

Nothing is imported before then, because scripts set variables that a framework reads as it loads.
"""

import importlib.util
import runpy
from collections.abc import Callable
from pathlib import Path
from types import ModuleType


def _prepare(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    execute(module)
    if not importlib.util.find_spec("jumar"):  # The program may start a Python that has no Jumar.
        return
    if module.__name__ == "accelerate":
        importlib.import_module("jumar.torch._swap.first_call").install_in_accelerate(module)
    else:
        importlib.import_module(f"jumar.{module.__name__}._swap.first_call").install()


_STARTUP = Path(__file__).resolve().parents[3] / "_toolchains/startup.py"
runpy.run_path(str(_STARTUP))["install"](__file__, ("torch", "mindspore", "accelerate"), _prepare)

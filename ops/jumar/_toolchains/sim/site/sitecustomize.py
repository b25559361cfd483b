"""Runs as each Python under `jumar sim` starts, and prepares torch_npu once that is imported.

It must work in a Python that has no Jumar, so it loads the torch_device package by path.
"""

import importlib.util
import os
import runpy
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).parent
_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"


def _prepare(execute: Callable[[ModuleType], None], module: ModuleType) -> None:
    _load("_jumar_sim_torch", _HERE.parent / "torch_device/__init__.py")
    _import_torch_alone()
    compat = importlib.import_module("_jumar_sim_torch._compat")
    with compat.absent_gpu_hidden(Path(module.__path__[0])):
        execute(module)
    importlib.import_module("_jumar_sim_torch.install").install()


def _import_torch_alone() -> None:
    """Keeps torch from loading torch_npu, whose own import is under way."""
    before = os.environ.get(_AUTOLOAD)
    os.environ[_AUTOLOAD] = "0"
    try:
        importlib.import_module("torch")
    finally:
        if before is None:
            del os.environ[_AUTOLOAD]
        else:
            os.environ[_AUTOLOAD] = before


def _load(name: str, path: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


runpy.run_path(str(_HERE.parents[1] / "startup.py"))["install"](__file__, ("torch_npu",), _prepare)

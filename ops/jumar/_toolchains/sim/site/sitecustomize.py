"""Runs as each Python under `jumar sim` starts, and prepares torch_npu once that is imported.

It must work in a Python that has no Jumar, so it loads the torch_device package by path.
"""

import importlib.abc
import importlib.machinery
import importlib.util
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

_HERE = Path(__file__).parent
_AUTOLOAD = "TORCH_DEVICE_BACKEND_AUTOLOAD"


class _AfterTorchNpu(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name) if name == "torch_npu" else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_prepare(module: ModuleType) -> None:
            _load("_jumar_sim_torch", _HERE.parent / "torch_device/__init__.py")
            _import_torch_alone()
            compat = importlib.import_module("_jumar_sim_torch._compat")
            with compat.absent_gpu_hidden(Path(module.__path__[0])):
                execute(module)
            importlib.import_module("_jumar_sim_torch.install").install()

        spec.loader.exec_module = execute_and_prepare  # type: ignore[method-assign]
        return spec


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


sys.meta_path.insert(0, _AfterTorchNpu())

# This module hides any other of its name that comes later on the path, so it runs the next one.
_place = [Path(folder) for folder in sys.path].index(_HERE)
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path[_place + 1 :])
if _hidden and _hidden.origin:
    runpy.run_path(_hidden.origin, run_name="sitecustomize")

"""Runs as each Python under `jumar run` starts, and prepares a framework once that is imported.

Nothing is imported before then, because scripts set variables that a framework reads as it loads.
"""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType


class _AfterFramework(importlib.abc.MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        is_framework = name in ("torch", "mindspore")
        spec = importlib.machinery.PathFinder.find_spec(name) if is_framework else None
        # The program may start a Python that has no Jumar.
        if spec is None or spec.loader is None or importlib.util.find_spec("jumar") is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_prepare(module: ModuleType) -> None:
            execute(module)
            importlib.import_module(f"jumar.{name}._swap.first_call").install()

        spec.loader.exec_module = execute_and_prepare  # type: ignore[method-assign]
        return spec


sys.meta_path.insert(0, _AfterFramework())

# This module hides any other of its name that comes later on the path, so it runs the next one.
_place = [Path(folder) for folder in sys.path].index(Path(__file__).parent)
_hidden = importlib.machinery.PathFinder.find_spec("sitecustomize", sys.path[_place + 1 :])
if _hidden and _hidden.origin:
    runpy.run_path(_hidden.origin, run_name="sitecustomize")

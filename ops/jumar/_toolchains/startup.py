"""Lets the sitecustomize modules of `jumar run` and `jumar sim` act as a package is imported.

They load this file by its path, because the Python that is starting may have no Jumar.
"""

import importlib.abc
import runpy
import sys
from collections.abc import Callable
from functools import partial
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any


def install(site_file: str, packages: tuple[str, ...], wrapper: Callable[..., None]) -> None:
    """From now on `wrapper(execute, module)` runs in place of each package's `execute(module)`."""

    class Finder(importlib.abc.MetaPathFinder):
        def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name) if name in packages else None
            if spec is None or spec.loader is None:
                return None
            spec.loader.exec_module = partial(wrapper, spec.loader.exec_module)  # type: ignore[method-assign]
            return spec

    sys.meta_path.insert(0, Finder())
    # `site_file` hides any sitecustomize that comes later on the path, so the next one runs now.
    place = [Path(folder) for folder in sys.path].index(Path(site_file).parent)
    hidden = PathFinder.find_spec("sitecustomize", sys.path[place + 1 :])
    if hidden and hidden.origin:
        runpy.run_path(hidden.origin, run_name="sitecustomize")

"""Gathers facts about this machine, without importing any framework."""

import os
import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import jumar
from jumar import _core


def version_of(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def _first_match(path: str, pattern: str) -> str | None:
    try:
        found = re.search(pattern, Path(path).read_text())
    except OSError:
        return None
    return found and found[1]


def describe_machine() -> dict[str, Any]:
    packages = ("numpy", "torch", "torch_npu", "mindspore", "onnxruntime")
    return {
        "jumar": jumar.__version__,
        "python": platform.python_version(),
        "processor": _first_match("/proc/cpuinfo", r"model name\s*: (.*)") or platform.machine(),
        "cores": len(os.sched_getaffinity(0)),
        "simd": _core.simd_level(),
        "huge_pages": _first_match("/sys/kernel/mm/transparent_hugepage/enabled", r"\[(\w+)\]"),
        "packages": {package: version_of(package) for package in packages},
    }

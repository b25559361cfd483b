"""Fused operators for Ascend NPUs, GPUs and CPUs.

The operators and layers are in `jumar.torch`, `jumar.mindspore` and `jumar.reference` (NumPy).
`jumar.numpy` has arrays on the NPU, `jumar.operator` declares your own operator, and `jumar.sim`
runs any Ascend C kernel on the simulator.
Importing `jumar` itself imports no framework.
"""

import importlib as _importlib
from typing import Any as _Any

from jumar._custom.declaration import operator
from jumar._runtime.backend import backend
from jumar._runtime.record import record
from jumar._swap import restore, swap
from jumar._toolchains.ascend.bridge import announce as _announce
from jumar._tools.estimate import estimate

__all__ = ["backend", "estimate", "operator", "record", "restore", "swap"]
__version__ = "0.2.0"

_announce()


def __getattr__(name: str) -> _Any:
    if name in ("torch", "mindspore", "numpy", "reference", "sim"):
        return _importlib.import_module(f"jumar.{name}")
    raise AttributeError(f"module 'jumar' has no attribute {name!r}")

"""Writes the source that follows from the operators' declarations. `make generate` runs it."""

import sys
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parents[2]

# Importing `jumar` itself needs the generated files and the native module that is built from them.
# So it is replaced by an empty package, through which the declarations can be imported alone.
_package = ModuleType("jumar")
_package.__path__ = [str(ROOT / "ops/jumar")]
sys.modules.setdefault("jumar", _package)

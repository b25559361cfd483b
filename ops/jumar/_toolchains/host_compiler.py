"""Runs the host's C++ compiler, by itself or behind the simulated one."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from jumar._runtime.errors import CompileError, DeviceError

_MOST_LINES = 40
# GCC says this of a file that was saved as UTF-16. Clang names the encoding itself.
_NULL_CHARACTERS = "null character(s) ignored"


def command() -> list[str]:
    """Splits CXX as make and CMake do, because it may have a launcher or options."""
    try:
        return shlex.split(os.environ.get("CXX", "")) or ["c++"]
    except ValueError as error:
        raise DeviceError(f"CXX cannot be split: {error}. Cure: correct it.") from error


def require(user: str) -> list[str]:
    """Returns the command. `user` is what needs it, for the message if it is missing."""
    words = command()
    if not shutil.which(words[0]):
        raise DeviceError(f"{user} needs {words[0]}. Cure: install g++.")
    return words


def run(step: Sequence[str | Path], subject: str, folder: str | Path | None = None) -> bytes:
    """Returns what the step prints, or raises CompileError with the start of its messages."""
    # The messages are searched, so they must be in English.
    environment = os.environ | {"JUMAR_SIM_PYTHON": sys.executable, "LC_ALL": "C"}
    result = subprocess.run(step, cwd=folder, env=environment, capture_output=True, check=False)
    if result.returncode == 0:
        return result.stdout
    messages = result.stderr.decode(errors="replace")
    lines = messages.splitlines()
    if _NULL_CHARACTERS in messages:
        lines = [next(line for line in lines if _NULL_CHARACTERS in line)]
        lines.append("note: that file looks like UTF-16. Cure: save it as UTF-8.")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 2 : -1] = ["..."]
    raise CompileError("\n".join([f"{subject} does not compile:", *lines]))

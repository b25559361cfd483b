"""Builds the programs in tests/native."""

import os
import subprocess
import sys
from pathlib import Path

from support import ROOT


def build(target, directory, *options):
    """Each caller has a directory of its own, so that test files can run side by side."""
    directory = ROOT / "build" / directory
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    flags = ("-DJUMAR_TEST_PROGRAMS=ON", "-DJUMAR_WARNINGS_AS_ERRORS=ON", *options)
    for command in (
        ["cmake", "-S", ROOT, "-B", directory, "-G", "Ninja", *flags],
        ["cmake", "--build", directory, "--target", target],
    ):
        subprocess.run(command, check=True, env=environment)
    return directory / "tests" / "native" / target

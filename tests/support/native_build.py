"""Builds the programs of the tests and benchmarks."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT


def build(target, directory="programs", *options):
    directory = ROOT / "build" / directory
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    flags = ("-DJUMAR_TEST_PROGRAMS=ON", "-DJUMAR_WARNINGS_AS_ERRORS=ON", *options)
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # test files run side by side
        for command in (
            ["cmake", "-S", ROOT, "-B", directory, "-G", "Ninja", *flags],
            ["cmake", "--build", directory, "--target", target],
        ):
            subprocess.run(command, check=True, env=environment)
    return directory / "bin" / target

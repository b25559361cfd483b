"""A copy of the checkout under build/, with a native module of its own."""

import shutil
import subprocess
import sys

import pybind11

from tests.support import ROOT
from tests.support.environments import SHARING_THE_MACHINE, run


class CheckoutCopy:
    def __init__(self, name, *cmake_options):
        """Brings the copy up to date. An unchanged C++ file keeps its time, and so its object."""
        self.root = ROOT / "build" / name
        for folder in ("ops", "tests"):  # A module may have been renamed since the last run.
            for path in (self.root / folder).rglob("*.py"):
                path.unlink()
        listing = "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        for file in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
            source, target = ROOT / file, self.root / file
            if source.exists() and not (
                target.exists() and target.read_bytes() == source.read_bytes()
            ):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)
        self._cmake(
            *("-B", "build/native", "-G", "Ninja", *cmake_options),
            # Each SIMD level takes minutes to compile, and they share their source.
            "-DJUMAR_PORTABLE_ONLY=ON",
            # With ccache, whatever has not changed is compiled only once on this machine.
            f"-DCMAKE_CXX_COMPILER_LAUNCHER={shutil.which('ccache') or ''}",
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={self.root / 'ops/jumar'}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
        )

    def _cmake(self, *arguments):
        result = run("cmake", *arguments, cwd=self.root)
        if result.returncode != 0:
            raise RuntimeError(result.stdout[-4000:] + result.stderr[-4000:])

    def build_and_test(self, *arguments, **variables):
        """Runs the copy's quick tests, up to the first that fails. The arguments are pytest's."""
        self._cmake("--build", "build/native", "--target", "_core")
        options = "-qx", "-m", "not slow", "-p", "no:cacheprovider"
        variables = SHARING_THE_MACHINE | {"PYTHONPATH": self.root / "ops"} | variables
        return run(sys.executable, "-m", "pytest", *options, *arguments, cwd=self.root, **variables)

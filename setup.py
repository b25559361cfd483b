"""Builds the native libraries with CMake. The package's metadata is in pyproject.toml."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


class CMakeBuild(build_ext):  # type: ignore[misc]
    def build_extension(self, ext: Extension) -> None:
        # One folder for wheels and editable installs alike, so that only what changed is compiled.
        build = ROOT / "build" / f"native-{sysconfig.get_config_var('SOABI')}"
        configure = [
            *("-S", str(ROOT), "-B", str(build), "-G", "Ninja"),
            f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={build / 'package'}",
            f"-DPython_EXECUTABLE={sys.executable}",
            f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        # pip's build environment, with its ninja and pybind11, is somewhere new each time.
        subprocess.run(["cmake", "--fresh", *configure], check=True)
        subprocess.run(["cmake", "--build", str(build)], check=True)
        output = Path(self.get_ext_fullpath(ext.name)).resolve().parent
        shutil.copytree(build / "package", output, dirs_exist_ok=True)

    def copy_extensions_to_source(self) -> None:
        """An editable install needs the other libraries too, not only the module."""
        built = Path(self.build_lib, "jumar")
        for library in (*built.rglob("*.so"), *built.glob("*.a")):
            target = ROOT / "ops" / library.relative_to(self.build_lib)
            target.parent.mkdir(parents=True, exist_ok=True)
            self.copy_file(str(library), str(target))


class BuildWithSources(build_py):  # type: ignore[misc]
    """What must match the user's machine is built there, from sources in the wheel."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        copy = Path(self.build_lib, "jumar", "_native_sources")
        shutil.rmtree(copy, ignore_errors=True)
        for folder in ("framework", "kernels", "op_host", "sim/cann", "sim/include"):
            shutil.copytree(
                ROOT / folder,
                copy / folder,
                ignore=shutil.ignore_patterns("cpu", "fit_*.py", "__pycache__"),
            )
        sources = shutil.ignore_patterns("*.h", "*.cpp")
        shutil.copytree(ROOT / "sim/timing", copy / "sim/timing", ignore=sources)


setup(
    ext_modules=[Extension("jumar._core", sources=[])],
    cmdclass={"build_ext": CMakeBuild, "build_py": BuildWithSources},
)

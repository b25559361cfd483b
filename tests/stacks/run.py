"""Builds the environments that Ascend users have, installs a wheel into each, and tests it there.

    python tests/stacks/run.py [NAME...]

It needs micromamba, and Debian's g++-11, g++-11-aarch64-linux-gnu and qemu-user. The environments
stay in build/stacks, so that a second run only tests.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from table import STACKS, Stack

ROOT = Path(__file__).resolve().parents[2]
HOME = ROOT / "build" / "stacks"
PYTHON = "3.11"
FRAMEWORKS = ("torch", "torch-npu", "mindspore")
BUILD_TOOLS = ("setuptools>=77", "pybind11>=2.13")
# This processor has a Kunpeng 920's instructions: float16, and no SVE or bfloat16. Its
# operating systems can have pages of 64 KiB.
QEMU = "qemu-aarch64 -cpu neoverse-n1 -p 65536"


def run(*command, **variables):
    variables["PIP_ROOT_USER_ACTION"] = "ignore"
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    subprocess.run(list(map(str, command)), env=environment, cwd=ROOT, check=True)


def conda(prefix, *arguments):
    run("micromamba", "create", "--quiet", "--yes", "-p", prefix, "-c", "conda-forge", *arguments)


def pip_install(python, *arguments, **variables):
    run(python, "-m", "pip", "install", "--quiet", "--no-compile", *arguments, **variables)


def make_once(prefix, recipe, make):
    """Makes the folder again only if its recipe has changed, or an earlier attempt failed."""
    stamp = prefix / "recipe.txt"
    if not stamp.exists() or stamp.read_text() != recipe:
        shutil.rmtree(prefix, ignore_errors=True)
        make()
        stamp.write_text(recipe)


def compiler_of(stack: Stack):
    if stack.is_aarch64:
        return f"aarch64-linux-gnu-g++-{stack.gcc}"
    if stack.gcc > 10:
        return f"g++-{stack.gcc}"
    # Debian 12 has no GCC 10.
    prefix, packages = HOME / "gcc-10", ("gxx_linux-64=10", "sysroot_linux-64=2.17")
    make_once(prefix, repr(packages), lambda: conda(prefix, *packages))
    return str(prefix / "bin/x86_64-conda-linux-gnu-g++")


def create_emulated(stack: Stack, prefix):
    """Its `python` is a script that starts qemu, so that Python can start more of itself."""
    conda(prefix, "--platform", "linux-aarch64", f"python={PYTHON}")
    # Debian's C library serves, with conda's newer C++ library, which conda's Python needs.
    sysroot = prefix / "sysroot"
    (sysroot / "lib").mkdir(parents=True)
    for library in Path("/usr/aarch64-linux-gnu/lib").glob("*.so*"):
        is_cxx = library.name == "libstdc++.so.6"
        (sysroot / "lib" / library.name).symlink_to(
            prefix / "lib" / library.name if is_cxx else library
        )
    emulator = f"{QEMU} -L {shlex.quote(str(sysroot))}"
    python, real = prefix / "bin/python", shlex.quote(f"{prefix}/bin/python{PYTHON}")
    python.unlink()
    python.write_text(f'#!/bin/sh\nexec {emulator} -0 "$0" {real} "$@"\n')
    python.chmod(0o755)
    # The host's Python installs and compiles the packages, many times faster.
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in (17, 27, 28)]
    foreign = (*platforms, "--platform=manylinux2014_aarch64", "--only-binary=:all:")
    install = (sys.executable, "-m", "pip", "install", "--quiet", *foreign, "--no-deps")
    install += (f"--python-version={PYTHON}", "--target")
    run(*install, prefix / f"lib/python{PYTHON}/site-packages", *stack.pip, *BUILD_TOOLS)
    run(*install, prefix / "npu", stack.torch_npu)


def create(stack: Stack, prefix):
    if stack.is_aarch64:
        return create_emulated(stack, prefix)
    conda(prefix, f"python={PYTHON}", "pip", *stack.conda)
    pip_install(prefix / "bin/python", *stack.pip, *BUILD_TOOLS)
    if stack.torch_npu:
        # It has a folder of its own, because without CANN it would make `import torch` fail. On
        # x86-64 it asks for a torch named "+cpu", which only PyTorch's own index has.
        pip_install(prefix / "bin/python", "--no-deps", "--target", prefix / "npu", stack.torch_npu)


@cache
def copy_of_sources(compiler):
    """Each compiler has its own, so that its build folder serves the next run."""
    folder = HOME / f"sources-{Path(compiler).name}"
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    for old in folder.glob("*"):
        if old.is_dir() and old.name != "build":
            shutil.rmtree(old)
    for old in folder.glob("build/lib.*"):
        shutil.rmtree(old)
    for name in (name for name in names.split("\0") if (ROOT / name).is_file()):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(ROOT / name, folder / name)
    return folder


def build_wheel(stack: Stack, python, variables):
    sources, options = copy_of_sources(variables["CXX"]), "-DJUMAR_WARNINGS_AS_ERRORS=ON"
    if stack.is_aarch64:
        options += " -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 "
        options += shlex.quote(f"-DPython_INCLUDE_DIR={python.parents[1]}/include/python{PYTHON}")
    folder = sources / "dist"
    if not folder.exists():
        build = ("wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", folder)
        run(python, "-m", "pip", *build, sources, CMAKE_ARGS=options, **variables)
    (wheel,) = folder.glob("*.whl")
    return wheel


def install(stack: Stack, prefix, wheel):
    """Installs the wheel with its extras, as a user does, and fails if a framework would change."""
    python, report = prefix / "bin/python", prefix / "installed.json"
    run(python, "-m", "pip", "uninstall", "--quiet", "--yes", "jumar")
    requirement = f"{wheel}[{stack.extras}]" if stack.extras else wheel
    pip_install(python, "--report", report, requirement, PYTHONPATH=prefix / "npu")
    packages = json.loads(report.read_text())["install"]
    changed = {package["metadata"]["name"].replace("_", "-") for package in packages}
    if "jumar" not in changed or changed & set(FRAMEWORKS):
        raise RuntimeError(f"installing {requirement} installed {sorted(changed)}")


def test(stack: Stack):
    prefix = HOME / stack.name
    recipe = repr((stack.conda, stack.pip, stack.torch_npu))
    make_once(prefix, recipe, lambda: create(stack, prefix))
    python, host_tools = prefix / "bin/python", Path(sys.executable).parent
    # An emulated stack's own programs cannot be started, apart from its Python.
    folders = [host_tools] if stack.is_aarch64 else [prefix / "bin", host_tools]
    variables = {
        "PATH": ":".join([*map(str, folders), os.environ["PATH"]]),
        "CXX": compiler_of(stack),
        "OMP_WAIT_POLICY": "passive",
    }
    install(stack, prefix, build_wheel(stack, python, variables))
    if stack.is_aarch64:
        variables |= {"PYTHONPATH": prefix / "npu", "JUMAR_CACHE_DIR": HOME / "cache"}
        run(python, "-m", "jumar", "sim", "--", python, *stack.tests, **variables)
        return
    pytest = (python, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=short")
    run(*pytest, "-n2", "--dist=worksteal", "-m", "not slow", *stack.tests, **variables)
    run(python, "-m", "tests.suites", "--quick", *stack.suites, **variables)
    if stack.slow_suites:
        run(python, "-m", "tests.suites", "--slow", *stack.slow_suites, **variables)


def main():
    stacks = {stack.name: stack for stack in STACKS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(stacks))
    names = parser.parse_args().names or list(stacks)
    if unknown := set(names) - set(stacks):
        parser.error(f"there is no stack {min(unknown)}; choose from {', '.join(stacks)}")
    failures, lines = 0, []
    for name in names:
        print(f"== {name}", flush=True)
        start, outcome = time.monotonic(), "passed"
        try:
            test(stacks[name])
        except (subprocess.CalledProcessError, RuntimeError) as error:
            failures, outcome = failures + 1, f"FAILED: {error}"
        lines.append(f"{name:16}{time.monotonic() - start:6.0f} s  {outcome}")
    print(*lines, sep="\n")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())

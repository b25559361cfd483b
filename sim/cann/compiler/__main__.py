"""Simulates CANN's compiler, bisheng, with the host's compiler and the simulator's headers."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import entries
import launches
from command_line import CommandLine, Source, parse

_HERE = Path(__file__).resolve().parent
_HOME = _HERE.parent
_CHIP_MACROS = {
    "dav-2201": ("-D__CCE_AICORE__=220", "-D__NPU_ARCH__=2201", "-D__DAV_C220_VEC__"),
    "dav-2002": ("-D__CCE_AICORE__=200", "-D__NPU_ARCH__=2002", "-D__DAV_M200__"),
    "dav-3510": ("-D__CCE_AICORE__=310", "-D__NPU_ARCH__=3510", "-D__DAV_C310__"),
}
_MISSING = re.compile(
    r"error: .*(not a member|no member named|not declared|not been declared|undeclared"
    r"|no matching|does not name a)(.*)"
)
# CANN's compiler finds a call like ReduceSum<float>(...) by its arguments' namespace. GCC does so
# only in C++20, which is slower to compile and refuses some C++17.
_FOUND_BY_ARGUMENTS = re.compile(r"was not declared in this scope; did you mean 'AscendC::")
_CUBE = re.compile(r"error: .*(Matmul|matmul|Mmad|LoadData|Fixpipe|__cube__|REGIST_MATMUL)")


class BuildError(Exception):
    """A step failed, and the message is what the user should see."""


def _host_compiler(*arguments: str | Path) -> None:
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    # The notes below look for the compiler's messages in English.
    environment = os.environ | {"LC_ALL": "C"}
    if not shutil.which(compiler[0]):
        raise BuildError(f"The simulated compiler needs {compiler[0]}. Cure: install g++.")
    result = subprocess.run([*compiler, *arguments], env=environment, stderr=subprocess.PIPE)
    messages = result.stderr.decode(errors="replace")
    if result.returncode == 0:
        sys.stderr.write(messages)
        return
    if _CUBE.search(messages):
        messages += "note: Jumar's simulator has no cube unit. It runs only vector kernels.\n"
    elif _MISSING.search(messages):
        messages += (
            "note: if CANN takes that name with those types, it is outside the part that "
            "Jumar's simulator supports. docs/reference/simulator.md lists that part.\n"
        )
    raise BuildError(messages.rstrip())


def _compile_for_device(line: CommandLine, path: str, output: str, scratch: Path) -> None:
    if line.architecture not in _CHIP_MACROS:
        raise BuildError(
            f"bisheng: error: the simulator needs --npu-arch={' or '.join(_CHIP_MACROS)}, "
            f"got '{line.architecture}'"
        )
    text = Path(path).read_bytes().decode(errors="replace")
    if line.is_strict and (fault := entries.misread_entry(text)):
        raise BuildError(f"{path}:{fault}")
    # CANN's compiler accepts most of what the host's only tolerates with these options.
    lenient = () if line.is_strict else ("-fpermissive", "-w", "-Wno-narrowing")
    common = ["-std=c++17", "-ffp-contract=off", "-fno-strict-aliasing", *lenient, *line.common]
    preprocess = [
        *common,
        *_CHIP_MACROS[line.architecture],
        f"-DJUMAR_SIM_VECTOR_ONLY={int(entries.are_all_vector_only(text))}",
        *("-I", str(_HERE / "include"), "-I", str(_HOME / "include")),
        *("-include", "kernel_operator.h", "-include", "assert.h", *line.preprocessor),
        *("-idirafter", str(_HERE / "empty"), "-E", "-x", "c++", path),
    ]
    if line.action == "preprocess":
        _host_compiler(*preprocess, *(("-o", line.output) if line.output else ()))
        return

    def plain_source(*options: str) -> Path:
        plain = scratch / "plain.ii"
        _host_compiler(*preprocess, *options, "-o", plain)
        # Latin-1 gives back every byte, whatever the source's encoding.
        plain.write_bytes(launches.rewrite(plain.read_bytes().decode("latin-1")).encode("latin-1"))
        return plain

    if line.is_strict:
        narrow = plain_source("-DJUMAR_SIM_VENDOR_WIDTHS")
        _host_compiler(*common, "-fsyntax-only", "-Werror=narrowing", narrow)
    try:
        _host_compiler(*common, "-c", plain_source(), "-o", output)
    except BuildError as error:
        if not _FOUND_BY_ARGUMENTS.search(str(error)):
            raise
        _host_compiler(*common, "-std=c++20", "-c", plain_source("-std=c++20"), "-o", output)


def _compile(line: CommandLine, source: Source, output: str, scratch: Path) -> None:
    if source.is_for_device:
        _compile_for_device(line, source.path, output, scratch)
    else:
        options = [*line.common, *line.preprocessor, "-I", str(_HOME / "include")]
        _host_compiler(*options, "-c", source.path, "-o", output)


def _build(line: CommandLine, scratch: Path) -> None:
    if not line.sources and not line.linker:
        raise BuildError("bisheng: no input files. This is Jumar's simulated compiler.")
    if line.action in ("compile", "preprocess"):
        for source in line.sources:
            _compile(line, source, line.output or f"{Path(source.path).stem}.o", scratch)
        return
    objects = [str(scratch / f"{index}.o") for index in range(len(line.sources))]
    for source, output in zip(line.sources, objects, strict=True):
        _compile(line, source, output, scratch)
    if line.action == "archive":
        archive = ["ar", "rcs", line.output or "a.a", *objects, *line.linker]
        if subprocess.run(archive).returncode != 0:
            raise BuildError("bisheng: ar failed")
        return
    runtime = ("-L", str(_HOME / "lib64"), "-lascendcl")
    _host_compiler(*line.common, *objects, *line.linker, *runtime, "-o", line.output or "a.out")


try:
    with tempfile.TemporaryDirectory(prefix="jumar-") as folder:
        _build(parse(sys.argv[1:]), Path(folder))
except (BuildError, OSError) as error:
    sys.exit(str(error))

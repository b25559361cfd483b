"""Links the simulated CANN's libraries: the runtime, with stubs for what else is imported."""

import re
import subprocess
from importlib import metadata
from pathlib import Path

from jumar._toolchains import host_compiler, sources
from jumar._toolchains.ascend import AscendError
from jumar._toolchains.ascend.build import package_folder

# CANN's other libraries are all links to libascendcl.so here.
_ALIASES = (
    *("acl_op_compiler", "acl_rt", "acl_tdt_channel", "ascend_hal", "c_sec", "ge_runner", "graph"),
    *("hccl", "msprofiler", "nnopbase", "opapi", "platform", "runtime"),
    # The vendor's samples link to these.
    *("ascendalog", "graph_base", "tiling_api", "unified_dlog"),
    # MindSpore 2.7 and 2.8 also link to these.
    *("acl_dvpp_mpi", "acl_dvpp_op", "aoe_executor", "cann_kb", "compress", "datatransfer"),
    *("error_manager", "hcom_graph_adaptor", "hcom_opskernel_builder", "host_cpu_engine"),
    *("opskernel", "opt_feature", "ra", "register", "slice", "tsdclient"),
)
# These libraries of the frameworks bind to CANN as they load.
_IMPORTERS = {
    "torch_npu": (
        "_C.*.so",
        "lib/libtorch_npu.so",
        "lib/libtensorpipe.so",
        "lib/libnpu_profiler.so",
    ),
    "mindspore": (
        *("lib/plugin/libmindspore_ascend.so*", "lib/plugin/libmindspore_ops_ascend.so"),
        *("lib/plugin/ascend/libd_collective.so", "lib/plugin/ascend/libmindspore_graph_ir.so"),
        "lib/plugin/ascend/libmindspore_ascend_res_manager.so",
        "lib/plugin/ascend/**/libshmem.so",
        *("lib/plugin/ascend/libhccl_plugin.so", "lib/plugin/ascend/libascend_collective.so"),
    ),
}
_CANN_FUNCTION = re.compile(r"(acl|rt[A-Z]|Msprof|Hccl|hal[A-Z])\w*")
_OPERATOR_NAME = re.compile(rb"aclnn([A-Z][A-Za-z0-9]*?)(?:GetWorkspaceSize)?\0")
_GRAPH_ENGINE_SYMBOL = re.compile(r"_Z(NK?|T[VI]N)2ge\w*")
# MindSpore 2.7.0 binds to these functions for logs and dumps.
_LOGGING_SYMBOL = re.compile(r"_ZN3Adx\w*|_Z13CheckLogLevelii|_Z9DlogFlushv|mmGetTid")


def _run(*command: str | Path, text: str = "") -> str:
    try:
        result = subprocess.run(
            command, input=text, capture_output=True, text=True, errors="replace", check=False
        )
    except FileNotFoundError:
        raise AscendError(f"The simulated device needs {command[0]}. Cure: install g++.") from None
    if result.returncode != 0:
        raise AscendError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def _symbols(options: str, *libraries: Path) -> set[str]:
    listing = _run("nm", *options.split(), *libraries) if libraries else ""
    return {line.split()[-1] for line in listing.splitlines() if line}


def _mindspore_operators() -> set[str]:
    """Returns the aclnn operators that MindSpore may look up, from the strings in its libraries."""
    folder = package_folder("mindspore")
    libraries = folder.glob("lib/plugin/libmindspore*_ascend.so*") if folder else ()
    names = {name for path in libraries for name in _OPERATOR_NAME.findall(path.read_bytes())}
    return {name.decode() for name in names}


def _stubs() -> str:
    """Returns C++ stubs for all that the frameworks ask CANN for and the runtime lacks."""
    wanted: set[str] = set()
    for package, patterns in _IMPORTERS.items():
        if folder := package_folder(package):
            libraries = [path for pattern in patterns for path in folder.glob(pattern)]
            wanted |= _symbols("--dynamic --undefined-only", *libraries)
            # MindSpore lists here what it will look up by name.
            for header in folder.glob("include/mindspore/ccsrc/plugin/**/*_symbol.h"):
                wanted.update(
                    re.findall(r"^ORIGIN_METHOD\w*\((\w+)", header.read_text(), re.MULTILINE)
                )
    defined = _symbols("--defined-only", sources.RUNTIME)
    lines = ['extern "C" {', "int jumar_sim_unsupported(const char*);"]
    lines.append("int jumar_sim_missing_operator(const char*);")
    for operator in sorted(_mindspore_operators()):
        phases = {f"aclnn{operator}GetWorkspaceSize", f"aclnn{operator}"}
        if not phases & (defined | wanted):
            body = f'return jumar_sim_missing_operator("{operator}");'
            lines += [f"int {phase}() {{ {body} }}" for phase in sorted(phases)]
    for name in sorted(wanted - defined):
        if _CANN_FUNCTION.fullmatch(name):
            lines.append(f'int {name}() {{ return jumar_sim_unsupported("{name}"); }}')
        elif _GRAPH_ENGINE_SYMBOL.fullmatch(name) or _LOGGING_SYMBOL.fullmatch(name):
            lines.append(f"long {name}() {{ return 0; }}")
    return "\n".join([*lines, "}"])


def importers() -> dict[str, str]:
    """Returns the versions of the installed frameworks, which decide what is stubbed."""
    return {package: metadata.version(package) for package in _IMPORTERS if package_folder(package)}


def link(libraries: Path) -> None:
    compiler = host_compiler.command()
    _run(
        *(*compiler, "-shared", "-fPIC", "-pthread", "-x", "c++", "-", "-x", "none"),
        *("-Wl,--whole-archive", sources.RUNTIME, "-Wl,--no-whole-archive", "-Wl,-Bsymbolic"),
        *("-Wl,-soname,libascendcl.so", "-o", libraries / "libascendcl.so"),
        text=_stubs(),
    )
    for name in _ALIASES:
        (libraries / f"lib{name}.so").symlink_to("libascendcl.so")

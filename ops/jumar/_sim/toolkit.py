"""Lays out the simulated CANN in the cache, and gives the environment that selects it."""

import os
import platform
import re
import subprocess
from importlib import metadata
from pathlib import Path

from jumar import _cache, _sources
from jumar._ascend import AscendError
from jumar._ascend.build import package_folder
from jumar._ascend.cann import CHIPS

_VERSION = "9.1.0"
# CANN's other libraries, which are all links to libascendcl.so here.
_ALIASES = (
    *("acl_op_compiler", "acl_rt", "acl_tdt_channel", "ascend_hal", "c_sec", "ge_runner", "graph"),
    *("hccl", "msprofiler", "nnopbase", "opapi", "platform", "runtime"),
)
# The frameworks' libraries that bind to CANN as they load.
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
        *(
            "lib/plugin/ascend/libmindspore_ascend_res_manager.so",
            "lib/plugin/ascend/**/libshmem.so",
        ),
        "lib/plugin/ascend/libhccl_plugin.so",
    ),
}
_CANN_FUNCTION = re.compile(r"(acl|rt[A-Z]|Msprof|Hccl|hal[A-Z])\w*")
_GRAPH_ENGINE_SYMBOL = re.compile(r"_Z(NK?|T[VI]N)2ge\w*")


def _run(*command: str | Path, text: str = "") -> str:
    try:
        result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    except FileNotFoundError:
        raise AscendError(f"The simulated device needs {command[0]}. Cure: install g++.") from None
    if result.returncode != 0:
        raise AscendError(f"{command[0]} failed: {result.stderr.strip()}")
    return result.stdout


def _symbols(options: str, *libraries: Path) -> set[str]:
    listing = _run("nm", *options.split(), *libraries) if libraries else ""
    return {line.split()[-1] for line in listing.splitlines() if line}


def _stubs() -> str:
    """A definition of all that the installed frameworks ask CANN for and the runtime lacks."""
    wanted: set[str] = set()
    for package, patterns in _IMPORTERS.items():
        if folder := package_folder(package):
            libraries = [path for pattern in patterns for path in folder.glob(pattern)]
            wanted |= _symbols("--dynamic --undefined-only", *libraries)
            # MindSpore lists here what it will look up by name.
            for header in folder.glob("include/mindspore/ccsrc/plugin/ascend/**/*_symbol.h"):
                wanted.update(
                    re.findall(r"^ORIGIN_METHOD\w*\((\w+)", header.read_text(), re.MULTILINE)
                )
    lines = ['extern "C" {', "int jumar_sim_unsupported(const char*);"]
    for name in sorted(wanted - _symbols("--defined-only", _sources.RUNTIME)):
        if _CANN_FUNCTION.fullmatch(name):
            lines.append(f'int {name}() {{ return jumar_sim_unsupported("{name}"); }}')
        elif _GRAPH_ENGINE_SYMBOL.fullmatch(name):
            lines.append(f"long {name}() {{ return 0; }}")
    return "\n".join([*lines, "}"])


def _lay_out(home: Path, interface: str) -> None:
    _sources.copy_simulated_cann(home)
    (home / "bin/bisheng").chmod(0o755)
    info = home / f"{platform.machine()}-linux/ascend_toolkit_install.info"
    for folder in (info.parent, *(home / name for name in ("lib64", "opp", "runtime", "compiler"))):
        folder.mkdir()
    info.write_text(f"version={_VERSION}\njumar_simulator={interface}\n")
    (home / "compiler/version.info").write_text(f"Version={_VERSION}\n")

    libraries = home / "lib64"
    _run(
        *(
            os.environ.get("CXX") or "c++",
            "-shared",
            "-fPIC",
            "-pthread",
            "-x",
            "c++",
            "-",
            "-x",
            "none",
        ),
        *("-Wl,--whole-archive", _sources.RUNTIME, "-Wl,--no-whole-archive", "-Wl,-Bsymbolic"),
        *("-Wl,-soname,libascendcl.so", "-o", libraries / "libascendcl.so"),
        text=_stubs(),
    )
    for name in _ALIASES:
        (libraries / f"lib{name}.so").symlink_to("libascendcl.so")


def ensure() -> Path:
    interface, runtime = _sources.simulator_digests()
    key = {
        "interface": interface,
        "runtime": [runtime, _sources.digest_of(_sources.PACKAGE, [Path("_sim/toolkit.py")])],
        **{package: metadata.version(package) for package in _IMPORTERS if package_folder(package)},
    }
    # MindSpore takes CANN's home to be the last folder of that name above its libraries.
    return (
        _cache.ensure(_cache.path_of("sim", key), lambda new: _lay_out(new / "cann", interface))
        / "cann"
    )


def environment(chip: str, devices: int) -> dict[str, str]:
    home = ensure()
    variables = os.environ | {
        "JUMAR_SIM": f"{chip} {CHIPS[chip]} {devices} {_VERSION}",
        "ASCEND_HOME_PATH": str(home),
        "ASCEND_OPP_PATH": str(home / "opp"),
        "ASC_DIR": str(home / "cmake"),
    }
    search_paths = {
        "LD_LIBRARY_PATH": f"{home}/lib64",
        "PYTHONPATH": str(Path(__file__).parent / "site"),
    }
    for name, folders in search_paths.items():
        variables[name] = ":".join(filter(None, (folders, variables.get(name))))
    return variables

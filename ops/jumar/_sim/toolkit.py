"""Lays out the simulated CANN in the cache, and gives the environment that selects it."""

import os
import platform
from pathlib import Path

from jumar import _cache, _sources
from jumar._ascend.cann import CHIPS
from jumar._sim import libraries

_VERSION = "9.1.0"


def _lay_out(home: Path, interface: str) -> None:
    _sources.copy_simulated_cann(home)
    (home / "bin/bisheng").chmod(0o755)
    info = home / f"{platform.machine()}-linux/ascend_toolkit_install.info"
    for folder in (info.parent, *(home / name for name in ("lib64", "opp", "runtime", "compiler"))):
        folder.mkdir()
    info.write_text(f"version={_VERSION}\njumar_simulator={interface}\n")
    (home / "compiler/version.info").write_text(f"Version={_VERSION}\n")

    libraries.link(home / "lib64")


def ensure() -> Path:
    interface, runtime = _sources.simulator_digests()
    makers = [Path("_sim/toolkit.py"), Path("_sim/libraries.py")]
    key = {
        "interface": interface,
        "runtime": [runtime, _sources.digest_of(_sources.PACKAGE, makers)],
        **libraries.importers(),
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

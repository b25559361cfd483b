"""Lays out the simulated CANN in the cache, and gives the environment that selects it."""

import os
import platform
import sys
from pathlib import Path

from jumar._runtime import build_cache
from jumar._runtime.errors import ULP_SEED_VARIABLE
from jumar._toolchains import sources
from jumar._toolchains.ascend import chips
from jumar._toolchains.ascend.chips import Chip
from jumar._toolchains.paths import plain
from jumar._toolchains.sim import libraries

_VERSION = "9.1.0"
# MindSpore 2.7 refuses a toolkit that has no opp_kernel.
_FOLDERS = ("lib64", "opp", "opp_kernel", "runtime", "compiler")


def write_platform_file(home: Path, chip: Chip) -> None:
    """Writes CANN's description of a chip, with only the entries that Jumar reads."""
    (home / chips.FOLDER).mkdir(parents=True, exist_ok=True)
    (home / chips.FOLDER / f"{chip.name}.ini").write_text(
        f"[version]\nSoC_version={chip.name}\nShort_SoC_version={chip.family}\n\n"
        f"[SoCInfo]\n{chips.cores_key(chip.family)}={chip.cores}\n\n"
        f"[AICoreSpec]\ncube_freq={chip.clock_mhz}\n"
    )


def _lay_out(home: Path, interface: str) -> None:
    sources.copy_simulated_cann(home)
    (home / "bin/bisheng").chmod(0o755)
    info = home / f"{platform.machine()}-linux/ascend_toolkit_install.info"
    for folder in (info.parent, *(home / name for name in _FOLDERS)):
        folder.mkdir(exist_ok=True)
    info.write_text(f"version={_VERSION}\njumar_simulator={interface}\n")
    (home / "compiler/version.info").write_text(f"Version={_VERSION}\n")
    (home / "cmake").rename(home / "lib64/cmake")
    for chip in chips.CHIPS:
        write_platform_file(home, chip)

    libraries.link(home / "lib64")
    # MindSpore 2.7.0 takes CANN's home to be the folder called "latest" above its libraries.
    (home / "latest").mkdir()
    for name in ("lib64", "opp", "compiler"):
        (home / "latest" / name).symlink_to(f"../{name}")


def ensure() -> Path:
    interface, runtime = sources.simulator_digests()
    makers = [Path("_toolchains/sim/toolkit.py"), Path("_toolchains/sim/libraries.py")]
    key = {
        "chips": chips.CHIPS,
        "interface": interface,
        "runtime": [runtime, sources.digest_of(sources.PACKAGE, makers)],
        **libraries.importers(),
    }
    # MindSpore takes CANN's home to be the last folder of that name above its libraries.
    home = build_cache.ensure(
        build_cache.path_of("sim", key), lambda new: _lay_out(new / "cann", interface)
    )
    return plain(home) / "cann"


def environment(
    chip_name: str, devices: int, ulp_seed: int | None = None, checks: str = ""
) -> dict[str, str]:
    """`checks` is "strict", "multicore", or empty to run other people's kernels as compiled."""
    chip, home = chips.named(chip_name, chips.CHIPS), ensure()
    variables = os.environ | {
        "JUMAR_SIM": f"{chip.name} {chip.cores} {devices} {_VERSION} {chip.npu_arch}",
        "JUMAR_SIM_CHECKS": checks,
        "JUMAR_SIM_PYTHON": sys.executable,
        "ASCEND_HOME_PATH": str(home),
        "ASCEND_OPP_PATH": str(home / "opp"),
        "ASC_DIR": str(home / "lib64/cmake"),
    }
    variables.pop(ULP_SEED_VARIABLE, None)
    if ulp_seed is not None:
        variables[ULP_SEED_VARIABLE] = str(ulp_seed)
    search_paths = {
        "PATH": f"{home}/bin",
        "LIBRARY_PATH": f"{home}/lib64",
        "LD_LIBRARY_PATH": f"{home}/latest/lib64:{home}/lib64",
        "PYTHONPATH": str(plain(sources.PACKAGE) / "_toolchains/sim/site"),
    }
    for name, folders in search_paths.items():
        variables[name] = ":".join(filter(None, (folders, variables.get(name))))
    return variables

"""Loads a user's kernel: for the simulator, built here by the host's compiler, or for a device."""

import ctypes
import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from jumar import _cache, _core, _sources
from jumar._ascend import loading
from jumar._ascend.build import OWN_TILING
from jumar._device import DeviceError
from jumar._notice import notify
from jumar._operators.own import Own
from jumar._own import sources
from jumar._paths import plain_temporary_root

_LIBRARY = "libown.so"


class CompileError(DeviceError):
    """The user's source does not compile."""


def _address(library: Path, symbol: str) -> int:
    return ctypes.cast(ctypes.CDLL(str(library))[symbol], ctypes.c_void_p).value or 0


def _compile(own: Own, output: Path) -> None:
    compiler = os.environ.get("CXX") or "c++"
    if not shutil.which(compiler):
        raise DeviceError(f"Simulating {own.name} needs {compiler}. Cure: install g++.")
    notify(f"building {own.name} for the simulator")
    options = ["-fPIC", "-fvisibility=hidden", "-Iown", "-Iop_host/include"]
    options += [f"-fmacro-prefix-map=own/={own.folder.name.replace('=', '_')}/"]
    steps: list[list[str | Path]] = [
        [
            *("sh", "cann/bin/bisheng", "--npu-arch=dav-2201", *options),
            *(
                "-include",
                "sim/simulator_as_stream.h",
                "-c",
                "framework/own/launch.asc",
                "-olaunch.o",
            ),
        ],
        # It gets a simulator of its own, because `jumar sim` has another of the same names.
        [
            *(compiler, "-std=c++17", "-shared", *options, "framework/own/tile.cpp", "launch.o"),
            *(_sources.RUNTIME, "-Wl,--exclude-libs,ALL,--no-undefined", "-o", output / _LIBRARY),
        ],
    ]
    with tempfile.TemporaryDirectory(prefix="jumar-", dir=plain_temporary_root()) as temporary:
        root = Path(temporary)
        _sources.copy(_sources.device_sources(), root)
        _sources.copy_simulated_cann(root / "cann")
        sources.stage(own, root)
        for step in steps:
            result = subprocess.run(step, cwd=root, capture_output=True, check=False)
            if result.returncode != 0:
                lines = result.stderr.decode(errors="replace").splitlines()
                shown = lines if len(lines) <= 40 else [*lines[:38], "...", lines[-1]]
                text = "\n".join(f" {line}" for line in shown).replace(" own/", f" {own.folder}/")
                raise CompileError(f"{own.name} does not compile:\n{text}")


@cache
def load_for_simulator(own: Own) -> None:
    key = {
        "operator": sources.digest(own),
        "folder": own.folder.name,
        "entries": _sources.device_digest(),
        "simulator": _sources.simulator_digests(),
    }
    folder = _cache.ensure(_cache.path_of("own", key), lambda output: _compile(own, output))
    tile, launch = (_address(folder / _LIBRARY, s) for s in ("JumarOwnTile", "JumarOwnLaunch"))
    _core.attach(own.text, True, tile, launch)


@cache
def load_for_device(own: Own, device: int) -> tuple[str, int, int]:
    """Returns what the torch_npu extension needs to attach it too."""
    kernel = loading.library("acl", device, own).path
    tile = _address(kernel.with_name(OWN_TILING), "JumarOwnTile")
    launch = _address(kernel, "JumarOwnLaunch")
    _core.attach(own.text, False, tile, launch)
    return own.text, tile, launch

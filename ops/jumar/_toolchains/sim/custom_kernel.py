"""Builds a custom operator's kernel for the simulator with the host's compiler, and loads it."""

import re
import tempfile
from functools import cache
from pathlib import Path

from jumar import _core
from jumar._operators.custom import CustomOperator
from jumar._runtime import build_cache
from jumar._runtime.errors import CompileError
from jumar._runtime.notice import notify
from jumar._toolchains import custom_sources, host_compiler, sources
from jumar._toolchains.paths import plain_temporary_root

_LIBRARY = "libown.so"


def _compile(custom: CustomOperator, output: Path) -> None:
    compiler = host_compiler.require(f"Simulating {custom.name}")
    notify(f"building {custom.name} for the simulator")
    options = ["-fPIC", "-fvisibility=hidden", "-Iown", "-Iop_host/include"]
    options += [f"-fmacro-prefix-map=own/={custom.folder.name.replace('=', '_')}/"]
    compile_kernel = [
        *("sh", "cann/bin/bisheng", "--npu-arch=dav-2201", "-DJUMAR_SIM_STRICT", *options),
        *("-include", "sim/simulator_as_stream.h", "-c", "framework/custom/launch.asc"),
        "-olaunch.o",
    ]
    # The library gets a private simulator, because `jumar sim` has another with the same symbols.
    link: list[str | Path] = [
        *(*compiler, "-std=c++17", "-shared", *options, "framework/custom/tile.cpp", "launch.o"),
        *(sources.RUNTIME, "-Wl,--exclude-libs,ALL,--no-undefined", "-o", output / _LIBRARY),
    ]
    with tempfile.TemporaryDirectory(prefix="jumar-", dir=plain_temporary_root()) as temporary:
        root = Path(temporary)
        sources.copy(sources.device_sources(), root)
        sources.copy_simulated_cann(root / "cann")
        custom_sources.stage(custom, root)
        try:
            for step in (compile_kernel, link):
                host_compiler.run(step, custom.name, root)
        except CompileError as error:
            # The compiler saw a copy, and the user needs the names of their own files.
            message = re.sub(r"(?<=\s)own/", lambda _: f"{custom.folder}/", str(error))
            raise CompileError(message) from None


@cache
def load_for_simulator(custom: CustomOperator) -> None:
    key = {
        "operator": custom_sources.digest(custom),
        "folder": custom.folder.name,
        "entries": sources.device_digest(),
        "simulator": sources.simulator_digests(),
    }
    folder = build_cache.ensure(
        build_cache.path_of("own", key), lambda output: _compile(custom, output)
    )
    tile = custom_sources.entry_address(folder / _LIBRARY, "JumarCustomTile")
    launch = custom_sources.entry_address(folder / _LIBRARY, "JumarCustomLaunch")
    _core.attach(custom.text, True, tile, launch)

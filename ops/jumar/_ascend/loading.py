"""Gives a framework its route's library: from a bundle or the cache, and checked on the device."""

import hashlib
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from jumar import _cache
from jumar._ascend import AscendError, bundle
from jumar._ascend.build import LIBRARIES, Build
from jumar._ascend.cann import find_cann, installed_chip, supported_chip
from jumar._cases import Case
from jumar._checks import Row, acceptance_cases


class RefusedError(AscendError):
    """The kernels were built, and failed their check on the device."""


class Library(NamedTuple):
    path: Path
    chip: str
    simulated: bool


# Set by the process that checks a library, which must load it unchecked.
on_trial: Library | None = None


def build_for_this_machine(route: str) -> Build:
    cann = find_cann()
    cann.require_supported()
    cann.require_sourced()
    if (chip := installed_chip(cann)) is None:
        raise AscendError(
            f"CANN at {cann.home} sees no device. Cure: check the driver with `npu-smi info`."
        )
    return Build(route, cann, supported_chip(chip))


def try_out(build: Build, folder: Path, cases: Sequence[Case], device: int = 0) -> list[Row]:
    """In a process of its own: the caller may be capturing a graph, and a kernel may crash."""
    request = {
        "route": build.route,
        "library": [str(folder / LIBRARIES[build.route]), build.chip, build.cann.simulated],
        "device": device,
        "cases": [[c.operator.name, c.shape, c.dtype, c.options, c.parameter_dtype] for c in cases],
    }
    # The frameworks write into their working directory.
    with tempfile.TemporaryDirectory(prefix="jumar-") as temporary:
        report = Path(temporary, "report.json")
        result = subprocess.run(
            [sys.executable, "-m", "jumar._ascend.trial", str(report)],
            input=json.dumps(request),
            env=build.cann.environment(),
            cwd=temporary,
            capture_output=True,
            text=True,
            check=False,
        )
        if not report.exists():
            ending = "\n".join(result.stderr.splitlines()[-15:])
            raise RefusedError(
                f"Checking the {build.route} route on the device ended with status "
                f"{result.returncode}, so it is not used:\n{ending}"
            )
        return [Row(**fields) for fields in json.loads(report.read_text())]


def _acceptance(build: Build, folder: Path) -> Path:
    binaries = hashlib.sha256()
    for path in sorted(folder.glob("lib/*.so")):
        binaries.update(path.read_bytes())
    return _cache.path_of(
        "checked", {**build.key, "chip": build.chip, "binaries": binaries.hexdigest()}
    )


def is_accepted(build: Build, folder: Path) -> bool:
    return _acceptance(build, folder).is_dir()


def accept(build: Build, folder: Path, device: int = 0) -> None:
    """Raises unless these binaries have passed the quick check on this chip, now or before."""

    def check(_: Path) -> None:
        print(f"jumar: checking the {build.route} route on the device, once", file=sys.stderr)
        rows = try_out(build, folder, acceptance_cases(), device)
        faults = [f"  {row.op} {row.shape} {row.dtype}: {f}" for row in rows for f in row.faults]
        if faults:
            listed = "\n".join(faults[:8])
            raise RefusedError(
                f"The kernels in {folder} fail their check on the {build.chip}, and are refused:\n"
                f"{listed}\nJUMAR_BACKEND=reference uses the framework's operators instead."
            )

    _cache.ensure(_acceptance(build, folder), check)


def library(route: str, device: int = 0) -> Library:
    if on_trial:
        return on_trial
    build = build_for_this_machine(route)
    folder = bundle.chosen(build) or build.ensure()
    accept(build, folder, device)
    return Library(folder / LIBRARIES[route], build.chip, build.cann.simulated)

"""Build, check and time everything on this machine's device, and write one file to send to us."""

import argparse
import json
import os
import platform
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from jumar._operators import OPERATORS
from jumar._operators.registry import BUILT_IN
from jumar._toolchains.ascend import AscendError
from jumar._toolchains.ascend.build import ROUTES
from jumar._toolchains.ascend.cann import Cann, find_cann
from jumar._tools.cli import devices, selection
from jumar._tools.cli.machine import describe_machine
from jumar._tools.output import (
    SIMULATED_BASIS,
    CommandError,
    check_writable,
    new_table,
    show,
    show_json,
)
from jumar._tools.report.plan import Plan
from jumar._tools.report.privacy import Anonymiser
from jumar._tools.timing.chips import caveat

EXAMPLE = "jumar report --output report.json"

_FORMAT = 1
# The report has only these variables, because any other may hold a secret.
_VARIABLES = (
    *("ASCEND_HOME_PATH", "ASCEND_OPP_PATH", "ASCEND_CUSTOM_OPP_PATH", "ASCEND_LAUNCH_BLOCKING"),
    *("ASCEND_RT_VISIBLE_DEVICES", "TASK_QUEUE_ENABLE", "PYTORCH_NPU_ALLOC_CONF"),
    *("JUMAR_ASCEND_BUNDLE", "JUMAR_ASCEND_FLAGS", "JUMAR_BACKEND", "JUMAR_TUNING_FILE"),
    *("JUMAR_SIM", "JUMAR_SIM_ULP_SEED", "CUDA_HOME", "CXX", "CXXFLAGS", "LD_LIBRARY_PATH"),
)


def _seconds(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10**6:
        raise argparse.ArgumentTypeError(f"expected 1 to 1000000 seconds, got {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser, list(OPERATORS))
    devices.add_route_argument(parser)
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("jumar-report.json"),
        metavar="FILE",
        help="a new file; default: %(default)s",
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=600,
        metavar="SECONDS",
        help="for each step, and six times that for a build; default: %(default)s",
    )


def _plan(arguments: argparse.Namespace, cann: Cann | None) -> Plan:
    simulated = bool(cann and cann.simulated)
    has_gpu = bool(shutil.which("nvidia-smi")) and not (simulated or arguments.route)
    return Plan(
        operators=[arguments.op] if arguments.op else list(OPERATORS),
        arithmetic=[] if arguments.op else [key for key, op in BUILT_IN.items() if op.numpy_only],
        shapes=["x".join(map(str, shape)) for shape in arguments.shapes],
        dtypes=arguments.dtype or [],
        # With no device at all, the first steps record why none was found.
        routes=list(dict.fromkeys(arguments.route or (ROUTES if cann or not has_gpu else ()))),
        has_gpu=has_gpu,
        simulated=simulated,
        seconds=arguments.timeout,
    )


def _setting(cann: Cann | None) -> dict[str, Any]:
    system = {
        "architecture": platform.machine(),
        "kernel": platform.release(),
        "libc": " ".join(platform.libc_ver()),
        "page_bytes": os.sysconf("SC_PAGESIZE"),
    }
    return {
        "machine": describe_machine() | system,
        "cann": cann and cann.version,
        "environment": {name: os.environ[name] for name in _VARIABLES if name in os.environ},
    }


def _write(report: dict[str, Any], path: Path) -> None:
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_text(json.dumps(report, indent=1) + "\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _stopping_like_ctrl_c() -> Iterator[None]:
    """A step has a session of its own, and would outlive us if a signal ended us at once."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _show(report: dict[str, Any], path: Path) -> None:
    table = new_table("", ["step", "status"], ["seconds"])
    for step in report["steps"]:
        table.add_row(step["name"], step["status"], f"{step['seconds']:.0f}")
    show(table, report["times"], f"The report is in {path}. Please read it before you send it.")


def run(arguments: argparse.Namespace) -> int:
    path = arguments.output
    if os.path.lexists(path):
        raise CommandError(f"{path} is in the way. Cure: move it, or give --output a new file.")
    check_writable("--output", path)
    try:
        cann = find_cann()
    except AscendError:
        cann = None
    plan = _plan(arguments, cann)
    anonymise = Anonymiser({"cann": [cann.home] if cann else []})
    times = f"Times are {SIMULATED_BASIS}. They are not a device's." if plan.simulated else None
    report = {
        "format": _FORMAT,
        "complete": False,
        "simulated": plan.simulated,
        "times": times or "Times are measured on the device, unless they are called modelled.",
        "model": caveat(),
        **anonymise(_setting(cann)),
        "steps": [],
    }
    # The file is written after each step, so that a machine that goes down still leaves one.
    _write(report, path)
    with _stopping_like_ctrl_c():
        for step in plan.run():
            fields = anonymise(asdict(step)) | {"name": step.name, "status": step.status}
            report["steps"].append(fields)
            _write(report, path)
    report["complete"] = True
    _write(report, path)
    if arguments.json:
        show_json(report)
    else:
        _show(report, path)
    return int(any(step["status"] in ("failed", "timed out") for step in report["steps"]))

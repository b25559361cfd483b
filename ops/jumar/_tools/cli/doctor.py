"""Show what is installed and what works, with the cure for what does not."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from jumar import _core
from jumar._runtime import backend
from jumar._tools.cli import doctor_ascend, doctor_cuda
from jumar._tools.cli.finding import Finding
from jumar._tools.cli.machine import describe_machine
from jumar._tools.cli.versions import outside_tested_range
from jumar._tools.output import new_table, show, show_json

EXAMPLE = "jumar doctor --json"

# This runs in a separate process, so that a broken framework cannot take the diagnosis with it.
_PROBE = """
import jumar, jumar.{package}, {package}
{prepare}
with jumar.backend("auto"), jumar.record() as launches:
    total = float(jumar.{package}.reduce_sum({package}.{tensor}([1.0, 2.0])))
assert total == 3, f"1 + 2 gave {{total}}"
{trace}
print(launches[0].backend)
"""
# Tracing goes through far more of torch's private API than an eager call does.
_TRACE_TORCH = """
compiled = torch.compile(jumar.torch.LayerNorm(2), backend="aot_eager", fullgraph=True)
compiled(torch.ones(2)).sum().backward()
"""
_TENSOR_FUNCTIONS = {"torch": "tensor", "mindspore": "Tensor"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds nothing, because this command takes only `--json`."""


def _framework(package: str, versions: dict[str, str | None]) -> Finding:
    if versions[package] is None:
        return Finding(package, "note", "not installed", f"pip install {package}")
    untested = outside_tested_range(package, versions[package] or "")
    if untested and untested.status == "problem":
        return untested
    numpy = versions["numpy"] or ""
    if package == "mindspore" and not numpy.startswith("1."):
        detail = f"{versions[package]} is built for NumPy 1, and NumPy is {numpy}"
        return Finding(package, "problem", detail, "pip install 'numpy<2'")
    prepare = "mindspore.set_device('CPU')" if package == "mindspore" else ""
    trace, tensor = _TRACE_TORCH if package == "torch" else "", _TENSOR_FUNCTIONS[package]
    code = _PROBE.format(package=package, tensor=tensor, prepare=prepare, trace=trace)
    probe = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, errors="replace", check=False
    )
    if probe.returncode == 0:
        return untested or Finding(
            package, "ok", f"{versions[package]}, on the {probe.stdout.split()[-1]} back end"
        )
    last_line = (probe.stderr.strip().splitlines() or [f"exit status {probe.returncode}"])[-1]
    cure = f"run python -c 'import jumar.{package}' to see the whole error"
    if "torch_npu" in last_line:
        cure = "source CANN's set_env.sh, or set TORCH_DEVICE_BACKEND_AUTOLOAD=0"
    return Finding(package, "problem", f"{versions[package]}: {last_line}", cure)


def _findings(machine: dict[str, Any]) -> Iterator[Finding]:
    yield Finding("jumar", "ok", f"{machine['jumar']} on Python {machine['python']}")
    yield Finding("CPU kernels", "ok", f"{machine['simd']} on {machine['processor']}")
    if _core.has_threads():
        yield Finding("threads", "ok", f"OpenMP, with {machine['cores']} cores")
    else:
        yield Finding("threads", "note", "built without OpenMP: one thread", "reinstall with GCC")
    if machine["huge_pages"] in ("always", "madvise"):
        yield Finding("huge pages", "ok", machine["huge_pages"])
    else:
        cure = "set /sys/kernel/mm/transparent_hugepage/enabled to madvise"
        yield Finding("huge pages", "note", "off: large outputs take several times longer", cure)
    cores, ub_bytes, _ = _core.simulated_chip()
    yield Finding("simulator", "ok", f"{cores} vector cores, {ub_bytes} bytes of UB each")
    yield from doctor_cuda.findings()
    yield from doctor_ascend.findings(machine["packages"])
    try:
        backend.check_default()
    except ValueError as error:
        yield Finding("back end", "problem", str(error), "correct JUMAR_BACKEND, or unset it")
        return
    yield Finding("back end", "ok", backend.DEFAULT)
    for package in _TENSOR_FUNCTIONS:
        yield _framework(package, machine["packages"])


def run(arguments: argparse.Namespace) -> int:
    machine = describe_machine()
    findings = list(_findings(machine))
    healthy = all(finding.status != "problem" for finding in findings)
    if arguments.json:
        show_json({"healthy": healthy, "machine": machine, "findings": list(map(asdict, findings))})
    else:
        table = new_table("", ["subject", "status", "detail"])
        for finding in findings:
            cure = f"\nCure: {finding.cure}" if finding.cure else ""
            table.add_row(finding.subject, finding.status, finding.detail + cure)
        show(table)
    return 0 if healthy else 1

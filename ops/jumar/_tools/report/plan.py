"""Decides the steps of a report, and their order. This process itself never opens a device."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from jumar._runtime.notice import notify
from jumar._toolchains.ascend.build import ROUTES, package_folder
from jumar._tools.report import steps
from jumar._tools.report.steps import Step

_JUMAR = (sys.executable, "-m", "jumar")
_WORKER = (sys.executable, "-m", "jumar._tools.cli.report_worker")
_BUILD_FACTOR = 6
_TOOLS = {
    "npu-smi": ("info",),
    "bisheng": ("--version",),
    "cmake": ("--version",),
    "c++": ("--version",),
}
_DRIVER_VERSION = Path("/usr/local/Ascend/driver/version.info")

# These are a decoding step, three batches of a transformer, an odd width and long rows.
SHAPES = ("16x768", "256x1024", "4096x768", "8192x4096", "2048x4097", "8x131072")
SIMULATED_SHAPES = ("16x768",)


@dataclass(frozen=True)
class Plan:
    operators: Sequence[str]
    arithmetic: Sequence[str]  # These belong to jumar.numpy, and are only checked.
    shapes: Sequence[str]  # If this is empty, each step uses its default shapes.
    dtypes: Sequence[str]
    routes: Sequence[str]
    has_gpu: bool
    simulated: bool
    seconds: float

    def run(self) -> Iterator[Step]:
        """Times come last, because a kernel that hangs may leave the device of no further use."""
        yield self._step("doctor", *_JUMAR, "doctor", "--json")
        yield from self._versions()
        for name in (*self.operators, *self.arithmetic):
            yield self._check("cpu", name, "--device", "cpu")
        built, accepted = [], []
        for route in self.routes:
            framework = ROUTES[route].framework
            if route == "torch_npu" and not package_folder(framework):
                yield Step(f"build {route}", "skipped", log=[f"{framework} is not installed"])
                continue
            yield (step := self._build(route))
            if step.status == "passed" and package_folder(framework):
                built.append(route)
            elif step.status != "skipped":
                reason = "it did not build" if step.status != "passed" else f"it needs {framework}"
                yield Step(f"check and time {route}", "skipped", log=[reason])
        for route in built:
            yield (step := self._step(f"accept {route}", *_WORKER, "accept", route))
            accepted += [route] * (step.status == "passed")
            for name in (*self.operators, *(self.arithmetic if route == "acl" else ())):
                yield self._check(route, name, "--device", "ascend", "--route", route)
        for route in built:
            for name in self.operators:
                yield self._step(
                    f"time {route} {name}", *_WORKER, "time", route, *self._timed(name)
                )
        if "torch_npu" in accepted:
            yield from self._benchmarks("ascend")
        if self.has_gpu:
            yield from self._gpu()

    def _step(self, name: str, *command: str, factor: int = 1) -> Step:
        notify(f"report: {name}")
        return steps.run(name, command, self.seconds * factor)

    def _versions(self) -> Iterator[Step]:
        for tool, options in _TOOLS.items():
            # The simulated compiler has no version of its own.
            if shutil.which(tool) and not (self.simulated and tool == "bisheng"):
                step = self._step(f"version of {tool}", tool, *options)
                # npu-smi ends with a table of everyone's processes.
                ends = [k for k, line in enumerate(step.log) if "process id" in line.lower()]
                step.log = step.log[: min(ends, default=None)]
                yield step
        if os.access(_DRIVER_VERSION, os.R_OK):
            yield self._step("version of the driver", "cat", str(_DRIVER_VERSION))

    def _build(self, route: str) -> Step:
        step = self._step(f"build {route}", *_WORKER, "build", route, factor=_BUILD_FACTOR)
        if "log" in (step.result or ()) and (log := Path(step.result["log"])).is_file():
            step.log += steps.excerpt(log.read_text(errors="replace"))
        return step

    def _check(self, place: str, name: str, *options: str) -> Step:
        calls = name, *self.shapes, *(f"--dtype={dtype}" for dtype in self.dtypes)
        return self._step(f"check {place} {name}", *_JUMAR, "check", *calls, *options, "--json")

    def _timed(self, name: str) -> list[str]:
        shapes = self.shapes or (SIMULATED_SHAPES if self.simulated else SHAPES)
        return [name, *shapes, *(f"--dtype={d}" for d in self.dtypes or ("float16", "float32"))]

    def _benchmarks(self, device: str) -> Iterator[Step]:
        for name in self.operators:
            options = *self._timed(name), "--device", device, "--peer", "eager", "--json"
            yield self._step(f"bench {device} {name}", *_JUMAR, "bench", *options)

    def _gpu(self) -> Iterator[Step]:
        step = self._step("build cuda", *_JUMAR, "build", "cuda", "--json", factor=_BUILD_FACTOR)
        yield step
        if step.exit_status not in (0, 1):  # A build that was refused can still be examined.
            yield Step("check and time cuda", "skipped", log=["it did not build"])
            return
        for name in self.operators:
            yield self._check("cuda", name, "--device", "cuda")
        if step.status == "passed" and package_folder("torch"):
            yield from self._benchmarks("cuda")

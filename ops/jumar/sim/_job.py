"""Hands a launch to its program through a folder, and reads back what came of it.

The kernel runs in a process of its own, so it cannot crash Python. In the folder, `job` has the
settings and the numbers as words, and each array is a file named after its argument's position.
The program adds `faults` and `profile`, or else `refusal`. sim/runner/job.cpp is its side.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jumar._toolchains.ascend.chips import Chip
from jumar._tools.timing.chips import Figures
from jumar._tools.timing.profile import PIPES
from jumar.sim._arguments import Argument
from jumar.sim._run import Fault, Profile, Run

_FIELDS_OF_A_FAULT = 5
_CAUSES = {
    signal.SIGSEGV: "it followed a pointer that leads nowhere",
    signal.SIGBUS: "it followed a pointer that leads nowhere",
    signal.SIGFPE: "it divided an integer by zero, which a tiling field that is left out can cause",
}


@dataclass(frozen=True)
class Job:
    arguments: Sequence[Argument]
    blocks: int
    chip: Chip
    tiling_key: int
    is_vector_only: bool
    strict: bool
    check_multicore: bool
    figures: Figures  # Without any, there is no profile.

    def _words(self) -> Iterator[object]:
        yield self.chip.npu_arch
        yield from (int(self.strict), int(self.check_multicore), self.chip.cores, self.blocks)
        yield from (self.tiling_key, int(self.is_vector_only), len(self.figures))
        for figure in self.figures.items():
            yield from figure
        yield len(self.arguments)
        for argument in self.arguments:
            yield from (argument.kind, f'"{argument.name}"', len(argument.numbers))
            for path, numbers in argument.numbers.items():
                yield from (f'"{path}"', len(numbers), *numbers)

    def _profile(self, folder: Path) -> Profile | None:
        if not (folder / "profile").is_file():
            return None
        numbers, *untimed = (folder / "profile").read_text().splitlines()
        time_ns, ub_bytes, loaded, stored, *busy_ns = map(float, numbers.split())
        core_ns = time_ns * min(self.blocks, self.chip.cores)
        shares = {pipe: ns / core_ns for pipe, ns in zip(PIPES, busy_ns, strict=True)}
        return Profile(time_ns / 1e3, shares, int(ub_bytes), int(loaded), int(stored), (*untimed,))

    def run(self, program: Path, kernel: str, debug: bool) -> Run:
        with tempfile.TemporaryDirectory(prefix="jumar-") as temporary:
            folder = Path(temporary)
            (folder / "job").write_text(" ".join(map(str, self._words())))
            for index, argument in enumerate(self.arguments):
                if argument.array is not None:
                    (folder / str(index)).write_bytes(argument.array.tobytes())
            status = _debug(program, folder, kernel) if debug else _execute(program, folder)
            if (folder / "refusal").is_file():
                raise ValueError(f"{kernel}: {(folder / 'refusal').read_text()}")
            results = [
                (it.name, _read(folder / str(index), like=it.array))
                for index, it in enumerate(self.arguments)
                if it.is_result and it.array is not None
            ]
            faults = _faults(folder, status) or self._garbage_in(results)
            return Run(tuple(array for _, array in results), faults, self._profile(folder))

    def _garbage_in(self, results: list[tuple[str, NDArray[Any]]]) -> list[Fault]:
        """A kernel that runs as compiled may read garbage, but none should reach a result."""
        given = [it.array for it in self.arguments if it.kind != "output" and it.array is not None]
        if any(map(_count_of_garbage, given)):  # The kernel may just have passed that on.
            return []
        return [
            Fault(
                f"uninitialised read: {count} elements of {name} are garbage, which nothing "
                "computed. Cure: run it with strict=True, which names the line.",
                "uninitialised read",
            )
            for name, result in results
            if (count := _count_of_garbage(result))
        ]


def _read(file: Path, like: NDArray[Any]) -> NDArray[Any]:
    return np.fromfile(file, np.uint8).view(like.dtype).reshape(like.shape)


def _count_of_garbage(array: NDArray[Any]) -> int:
    """The simulator's garbage has every bit set. That is a NaN that no arithmetic makes."""
    if array.dtype.name not in ("float32", "float16", "bfloat16"):
        return 0
    return int((array.view(f"i{array.itemsize}") == -1).sum())


def _execute(program: Path, folder: Path) -> int:
    """What the kernel prints goes through sys.stdout, where notebooks and pytest expect it."""
    with subprocess.Popen(
        [program, folder], stdout=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        try:
            sys.stdout.writelines(process.stdout or ())
        except BaseException:
            process.kill()
            raise
    return process.returncode


def _debug(program: Path, folder: Path, kernel: str) -> int:
    if not shutil.which("gdb"):
        raise FileNotFoundError("debug=True needs gdb. Cure: install it.")
    commands = [
        # `step` then stays in the kernel's own lines.
        "skip -rfunction ^(AscendC|jumar::sim)::",
        "break jumar_sim_fault",
        f"tbreak {kernel.partition('<')[0]}",
        "run",
    ]
    options = [word for command in commands for word in ("-ex", command)]
    # At gdb's prompt, Ctrl-C is meant for the kernel.
    with subprocess.Popen(["gdb", "-q", *options, "--args", program, folder]) as process:
        while process.returncode is None:
            try:
                process.wait()
            except KeyboardInterrupt:
                continue
    return process.returncode


def _faults(folder: Path, status: int) -> list[Fault]:
    if not (folder / "faults").is_file():
        how = f"by {signal.Signals(-status).name}" if status < 0 else "before its end"
        cause = f": {_CAUSES[signal.Signals(-status)]}" if -status in _CAUSES else ""
        message = f"crash: the kernel was stopped {how}{cause}. Cure: debug=True shows the line."
        return [Fault(message, "crash")]
    fields = (folder / "faults").read_text(errors="replace").split("\0")[:-1]
    faults = []
    for first in range(0, len(fields), _FIELDS_OF_A_FAULT):
        message, check, file, line, core = fields[first : first + _FIELDS_OF_A_FAULT]
        faults.append(
            Fault(message, check, file, int(line), int(core)) if file else Fault(message, check)
        )
    return faults

"""Runs one step of a report, in a process that may fail, crash or hang."""

import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Status = Literal["passed", "failed", "timed out", "skipped"]

# The first error of a long log is near its start, and the last words of a crash are at its end.
_LINES_AT_EACH_END, _LINE_LENGTH = 300, 2000
_SECONDS_TO_DIE = 10


@dataclass
class Step:
    name: str
    status: Status
    command: list[str] = field(default_factory=list)
    exit_status: int | None = None
    seconds: float = 0.0
    result: Any = None  # This is the JSON that the command printed.
    log: list[str] = field(default_factory=list)
    cann_log: list[str] = field(default_factory=list)


def excerpt(text: str) -> list[str]:
    # A line is cut at a space, because half of a name would not be recognised as one.
    lines = [
        line if len(line) <= _LINE_LENGTH else f"{line[:_LINE_LENGTH].rpartition(' ')[0]} ..."
        for line in text.splitlines()
    ]
    if (left_out := len(lines) - 2 * _LINES_AT_EACH_END) > 0:
        lines[_LINES_AT_EACH_END:-_LINES_AT_EACH_END] = [f"({left_out} lines are left out)"]
    return lines


def _split_json(output: str) -> tuple[Any, str]:
    """Gives our command's JSON, and whatever CANN and the frameworks printed around it."""
    if (start := output.find("{\n")) >= 0:
        with suppress(ValueError):
            result, end = json.JSONDecoder().raw_decode(output, start)
            return result, output[:start] + output[end:].lstrip("\n")
    return None, output


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """Returns the exit status, or None if time ran out. It ends the step's descendants too."""
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # A process that is stuck in the driver cannot die.
        with suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_DIE)


def run(name: str, command: Sequence[str], seconds: float) -> Step:
    step, start = Step(name, "failed", list(command)), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="jumar-", ignore_cleanup_errors=True) as temporary:
        output, errors, cann_logs = (Path(temporary, n) for n in ("output", "errors", "cann"))
        # The step's temporary files go here too, because a killed step cannot remove them.
        variables = {"ASCEND_PROCESS_LOG_PATH": str(cann_logs), "TMPDIR": temporary}
        # These are files, because a pipe would stay open for as long as any descendant lived.
        with output.open("wb") as stdout, errors.open("wb") as stderr:
            try:
                process = subprocess.Popen(
                    command,
                    env=os.environ | variables,
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            except OSError as error:
                step.log = [str(error)]
                return step
            step.exit_status = _wait(process, seconds)
        step.seconds = round(time.monotonic() - start, 1)
        step.result, printed = _split_json(output.read_text(errors="replace"))
        step.log = excerpt(printed + errors.read_text(errors="replace"))
        if step.exit_status == 0:
            # A step that does not apply to this device says so, with the reason.
            step.status = "skipped" if "skipped" in (step.result or ()) else "passed"
            return step
        step.status = "timed out" if step.exit_status is None else "failed"
        # Only CANN's own log says why a kernel stopped.
        texts = (path.read_text(errors="replace") for path in sorted(cann_logs.rglob("*.log")))
        lines = (line for text in texts for line in text.splitlines() if "[ERROR]" in line)
        step.cann_log = excerpt("\n".join(lines))
    return step

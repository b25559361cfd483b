"""Notices when other work on the machine has taken the cores from a measurement."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

BUSY = "the machine was busy"

# A measurement may lose this share of one core. Threads that wait for each other lose far more.
_TOLERATED_SHARE = 0.2


class _Seconds(NamedTuple):
    elapsed: float
    queued: float  # This process's threads were ready to run, and had no core.
    others: float  # Other processes ran on the cores that this one may use.
    stolen: float  # The host of a virtual machine withheld the average core.


def _seconds_so_far() -> _Seconds:
    queued = 0.0
    for file in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):  # The thread has just ended.
            queued += int(file.read_text().split()[1]) / 1e9
    cores = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    busy = stolen = 0
    for name, *fields in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in cores:
            user, nice, system, _, _, _, _, steal = map(int, fields[:8])
            busy, stolen = busy + user + nice + system, stolen + steal
    hertz = os.sysconf("SC_CLK_TCK")
    others = busy / hertz - time.process_time()
    return _Seconds(time.perf_counter(), queued, others, stolen / hertz / len(cores))


class Contention:
    """Watches from the moment that it is made."""

    def __init__(self) -> None:
        self._start = _seconds_so_far()

    def was_noticed(self) -> bool:
        """Waiting for its own threads does not count, and nor does work that leaves it room."""
        spent = _Seconds(*(b - a for a, b in zip(self._start, _seconds_so_far(), strict=True)))
        return min(spent.queued, spent.others) + spent.stolen > _TOLERATED_SHARE * spent.elapsed

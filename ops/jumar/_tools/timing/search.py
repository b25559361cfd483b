"""Searches for a faster tiling, by changing one knob at a time until none gains."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools.timing.chips import figures_of
from jumar._tools.timing.model import COLD, plan_of
from jumar._tools.timing.tuning_file import Entries, Knobs, text_of
from jumar._verify.cases import Case

# A timer gives the microseconds that a call takes under a tuning file's text.
Timer = Callable[[str], float]

_FACTORS = (1 / 4, 1 / 3, 1 / 2, 2 / 3, 3 / 4, 7 / 8, 8 / 7, 4 / 3, 3 / 2, 2, 3, 4)
_SEGMENTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
_MOST_ROUNDS = 3


@dataclass(frozen=True)
class Found:
    entries: Entries  # This is empty if nothing beats the default.
    time_us: float
    default_us: float
    tried: int


def _near(value: int) -> list[int]:
    values = {round(value * factor) for factor in _FACTORS} | {value - 1, value + 1}
    return sorted(values - {0})


def _changes(launch: dict[str, Any]) -> Iterator[tuple[str, int]]:
    if "knobs" in launch:  # Only a custom operator's launch has these.
        for knob, value in launch["knobs"].items():
            yield from ((knob, near) for near in _near(value))
        return
    rows, columns = launch["tile"]
    yield from (("cores", cores) for cores in _near(launch["cores"]))
    yield from (("tile_rows", count) for count in _near(rows))
    yield from (("tile_columns", count) for count in _near(columns) if count >= 16)
    yield from (("segments", count) for count in _SEGMENTS)
    yield from (("buffers", count) for count in (1, 2))


def search(
    case: Case, backward: bool, cores: int, timer: Timer, margin: float, chip: str = ""
) -> Found:
    """Accepts each change that saves more than `margin` of the time."""
    times: dict[str, float] = {}

    def time_with(entries: Entries) -> float:
        text = text_of(entries)
        try:
            plan = plan_of(case, backward, cores, text, chip=chip)
            launches = repr([launch | {"knobs": None} for launch in plan.launches])
            if launches not in times:  # Many settings lead to the same launches.
                if case.operator.custom:
                    # The simulator raises at a fault here, so that no device meets it.
                    plan.replay(figures_of(DEFAULT_CHIP), COLD)
                times[launches] = timer(text)
        except (ValueError, RuntimeError):
            if not (entries and case.operator.custom):
                raise
            return math.inf  # A custom tiling need not be valid for every setting.
        return times[launches]

    best: Entries = {}
    default_us = best_us = time_with(best)
    # The first key is the operator's. Any last one is for the launch that adds up partial sums.
    for place in (0, -1):
        for _ in range(_MOST_ROUNDS):
            plan = plan_of(case, backward, cores, text_of(best), chip=chip)
            if place and len(plan.keys) == 1:
                break
            key, before = plan.keys[place], best
            for knob, value in _changes(plan.launches[place]):
                knobs: Knobs = best.get(key, {}) | {knob: value}
                if (candidate_us := time_with(best | {key: knobs})) < best_us * (1 - margin):
                    best, best_us = best | {key: knobs}, candidate_us
            if best is before:
                break
    return Found(best, best_us, default_us, len(times))

"""Times two long calls that alternate, such as a model's step without and with a swap."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

from jumar._tools.bench.contention import BUSY, Contention


@dataclass(frozen=True)
class Comparison:
    before_seconds: float  # Each is a median.
    after_seconds: float
    speedup: str  # This is the pairs' median ratio with its quartiles, or why there is none.


def compare_in_pairs(
    before: Callable[[], object], after: Callable[[], object], rounds: int, seconds: float = 0
) -> Comparison:
    """Goes on for at least so many rounds and seconds."""
    times: dict[Callable[[], object], list[float]] = {before: [], after: []}
    order, end, contention = [before, after], time.perf_counter() + seconds, Contention()
    while time.perf_counter() < end or len(times[after]) < rounds:
        for call in order:
            start = time.perf_counter()
            call()
            times[call].append(time.perf_counter() - start)
        order.reverse()
    ratios = [old / new for old, new in zip(times[before], times[after], strict=True)]
    low, middle, high = statistics.quantiles(ratios)
    speedup = f"{middle:.2f}x ({low:.2f} to {high:.2f})"
    return Comparison(
        statistics.median(times[before]),
        statistics.median(times[after]),
        f"not known: {BUSY}" if contention.was_noticed() else speedup,
    )

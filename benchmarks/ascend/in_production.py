"""Compares our kernels' modelled times with the vendor's times inside production models."""

import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import production
from comparison import UNTUNED, Rows
from jumar._runtime.native import ALL_OUTPUTS
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools.timing.chips import Figures, figures_of
from jumar._tools.timing.model import plan_kernel, time_us
from validation import Prediction


class Contest(NamedTuple):
    launch: production.Launch
    ours_us: float
    our_cores: int

    @property
    def op(self) -> str:
        return production.OURS[self.launch.op]

    @property
    def speedup(self) -> float:
        return self.launch.time_us / self.ours_us


def contests(changes: Figures | None = None) -> list[Contest]:
    """Our norms save their statistics, as the vendor's do."""

    def contest(launch: production.Launch) -> Contest:
        chip, call = figures_of(launch.chip) | (changes or {}), launch.as_our_call()
        plan = plan_kernel(
            call.operator,
            call.attributes,
            False,
            call.inputs,
            ALL_OUTPUTS,
            int(chip["cores"]),
            UNTUNED,
        )
        return Contest(launch, time_us(plan, chip), plan.launches[0]["cores"])

    with ThreadPoolExecutor() as pool:
        return list(
            pool.map(contest, [x for x in production.launches() if x.op in production.OURS])
        )


def by_operator(results: Sequence[Contest]) -> dict[str, list[Contest]]:
    operators = dict.fromkeys(production.OURS.values())
    return {op: [contest for contest in results if contest.op == op] for op in operators}


def _mean(ratios: Sequence[float]) -> str:
    return f"{statistics.geometric_mean(ratios):.2f}" if ratios else "-"


def mean_speedup(group: Sequence[Contest]) -> str:
    return _mean([contest.speedup for contest in group])


def summary_rows(results: Sequence[Contest], replicas: Sequence[Prediction]) -> Rows:
    replica_us = {(p.row["family"], p.row["shape"]): p.time_us for p in replicas}
    rows = []
    for op, group in by_operator(results).items():
        ratios = [contest.speedup for contest in group]
        by_launches = [c for c in group for _ in range(c.launch.count)]
        modelled = [
            replica_us[key] / contest.ours_us
            for contest in group
            if (key := (f"vendor_{op}", contest.launch.shape_text)) in replica_us
        ]
        sizes = [[c for c in group if c.launch.size_class == s] for s in production.SIZE_CLASSES]
        rows.append(
            [
                f"`{op}`",
                str(len(group)),
                f"**{_mean(ratios)}**",
                f"{min(ratios):.2f}-{max(ratios):.2f}",
                mean_speedup(by_launches),
                *map(mean_speedup, sizes),
                _mean(modelled),
            ]
        )
    return rows


def sensitivity_rows() -> Rows:
    fitted = figures_of(DEFAULT_CHIP)

    def times(factor: float, *names: str) -> Figures:
        return {name: factor * fitted[name] for name in names}

    assumptions: dict[str, Figures] = {
        "as calibrated": {},
        "twice the scalar work for each call": times(2, "call_cycles", "queue_call_cycles"),
        "twice the code to fetch": times(2, "fetch_ns", "fetch_turn_ns")
        | times(0.5, "cached_calls"),
        "copies with three times the latency": times(3, "load_latency_ns", "store_latency_ns"),
        "1 us more to start a kernel": {"launch_ns": fitted["launch_ns"] + 1000},
    }
    return [
        [name, *map(mean_speedup, by_operator(contests(changes)).values())]
        for name, changes in assumptions.items()
    ]


def detail_rows(results: Sequence[Contest]) -> Rows:
    return [
        [
            f"`{op}`",
            contest.launch.shape_text,
            contest.launch.chip.removeprefix("Ascend"),
            str(contest.launch.count),
            f"{contest.launch.cores} / {contest.our_cores}",
            f"{contest.launch.time_us:.1f}",
            f"{contest.ours_us:.1f}",
            f"{contest.speedup:.2f}",
        ]
        for op, group in by_operator(results).items()
        for contest in group
    ]

"""Presents the benchmark's results as tables, JSON and a plot."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.table import Table

from jumar._tools.bench.contenders import COPY, OURS
from jumar._tools.bench.measure import Result, Timing
from jumar._tools.output import new_table


def _title(result: Result) -> str:
    return result.case.label + (" + backward" if result.backward else "")


def _speedup(result: Result) -> float | None:
    peer = result.fastest_peer
    return result.speedup_over(peer) if peer and not result.is_contended else None


def _ratio_text(result: Result, ratio: float | None, unit: str = "") -> str:
    return "busy" if result.is_contended else "-" if ratio is None else f"{ratio:.2f}{unit}"


def _groups(results: Sequence[Result]) -> dict[str, list[tuple[Result, float]]]:
    groups: dict[str, list[tuple[Result, float]]] = {}
    for result in results:
        if speedup := _speedup(result):
            groups.setdefault(_title(result), []).append((result, speedup))
    return groups


def summary(results: Sequence[Result]) -> list[dict[str, Any]]:
    rows = []
    for title, group in _groups(results).items():
        worst, least = min(group, key=lambda entry: entry[1])
        rows.append(
            {
                "benchmark": title,
                "cases": len(group),
                "geometric_mean": statistics.geometric_mean(speedup for _, speedup in group),
                "worst": least,
                "worst_case": f"{worst.case.shape_text} {worst.case.dtype}",
            }
        )
    return rows


def as_json(results: Sequence[Result]) -> dict[str, Any]:
    cases = [
        {
            "op": result.case.name,
            "options": dict(result.case.options),
            "shape": result.case.shape,
            "dtype": result.case.dtype,
            "backward": result.backward,
            "variant": result.variant,
            "gb_per_s": result.traffic_bytes / result.timings[OURS].median_us / 1e3,
            "fastest_peer": result.fastest_peer,
            "speedup": _speedup(result),
            "contended": result.is_contended,
            "timings": {name: asdict(timing) for name, timing in result.timings.items()},
            "left_out": result.left_out,
        }
        for result in results
    ]
    return {"summary": summary(results), "cases": cases}


def _mebibytes(timing: Timing | None) -> str:
    return (
        "-" if timing is None or timing.peak_bytes is None else f"{timing.peak_bytes / 2**20:.1f}"
    )


def tables(results: Sequence[Result], basis: str) -> list[Table]:
    details: dict[str, Table] = {}
    for result in results:
        if _title(result) not in details:
            details[_title(result)] = new_table(
                _title(result),
                ["shape", "dtype", "fastest\npeer"],
                [
                    "peer\nus",
                    "median\nus",
                    "P99\nus",
                    "GB/s",
                    "time /\ncopy",
                    "peak\nMiB",
                    "eager\nMiB",
                    "speed-\nup",
                ],
            )
        ours, peer = result.timings[OURS], result.fastest_peer
        details[_title(result)].add_row(
            result.case.shape_text,
            result.case.dtype,
            peer or "-",
            f"{result.timings[peer].median_us:.1f}" if peer else "-",
            f"{ours.median_us:.1f}",
            f"{ours.p99_us:.1f}",
            f"{result.traffic_bytes / ours.median_us / 1e3:.1f}",
            _ratio_text(result, 1 / result.speedup_over(COPY) if COPY in result.timings else None),
            _mebibytes(ours),
            _mebibytes(result.timings.get("eager")),
            _ratio_text(result, _speedup(result), "x"),
        )
    overall = new_table(
        f"Speed-up over the fastest peer, {basis}",
        ["benchmark", "worst case"],
        ["worst", "cases", "geometric mean"],
    )
    for row in summary(results):
        figures = f"{row['worst']:.2f}x", str(row["cases"]), f"{row['geometric_mean']:.2f}x"
        overall.add_row(row["benchmark"], row["worst_case"], *figures)
    return [*details.values(), overall]


def plot(results: Sequence[Result], basis: str, path: Path) -> None:
    from matplotlib.figure import Figure

    groups = _groups(results)
    columns = min(3, max(1, len(groups)))
    rows = max(1, -(-len(groups) // columns))
    figure = Figure(figsize=(5.6 * columns, 2.3 * rows + 0.6), layout="constrained")
    for index, (title, group) in enumerate(groups.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        shapes = list(dict.fromkeys(result.case.shape_text for result, _ in group))
        dtypes = list(dict.fromkeys(result.case.dtype for result, _ in group))
        width = 0.8 / len(dtypes)
        for offset, dtype in enumerate(dtypes):
            bars = {shapes.index(r.case.shape_text): s for r, s in group if r.case.dtype == dtype}
            positions = [at + (offset + 0.5) * width - 0.4 for at in bars]
            axes.bar(positions, list(bars.values()), width, label=dtype)
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set_xticks(range(len(shapes)), shapes, fontsize=7)
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        if index == 0:
            figure.legend(loc="outside lower center", frameon=False, ncols=len(dtypes))
    figure.suptitle(f"Speed-up over the fastest peer, {basis}")
    figure.savefig(path, dpi=90)

"""Compares our kernels' modelled times with the roofline, the vendor's times and the tuner's."""

import csv
import math
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from jumar import _core
from jumar._operators import DECLARED, OPERATORS
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools.timing.chips import Figures, figures_of
from jumar._tools.timing.model import COLD, plan_of, roofline_us, time_us
from jumar._tools.timing.profile import profile
from jumar._tools.timing.search import search
from jumar._tools.timing.tuning_file import text_of
from jumar._verify.cases import Case
from validation import CANN_BENCH, CANNBOT, HERE, TILEOPS, Prediction

Rows = list[list[str]]

CHIP = figures_of(DEFAULT_CHIP)
CORES = int(CHIP["cores"])
UNTUNED = text_of({})
# These are each operator's forward kernel, and then each backward one. An operator that has
# shapes of its own, from real models, is shown on those instead.
_GENERAL = {name: op for name, op in OPERATORS.items() if not op.examples.timed_shapes}
KERNELS = [
    *((name, False) for name in _GENERAL),
    *((name, True) for name, operator in _GENERAL.items() if operator.backward_kernel),
]
WIDTHS = {
    "aligned": (64, 128, 768, 1024, 2048, 4096, 5120, 8192),
    "unaligned": (373, 1023, 4097),
    "long": (16384, 131072),
}
SIZES_MB = (16, 64)
SHAPES = (
    *((1, 4096), (16, 768), (256, 1024), (4096, 768)),
    *((2048, 4097), (65536, 64), (8, 131072), (8192, 4096)),
)
SHORT_ROWS = ((40000, 100), (1000000, 3))
# Each source's plain elementwise operators attain these GB/s, reads and writes together.
SOURCES = {"cann-bench": (CANN_BENCH, 1600), "TileOPs": (TILEOPS, 1250), "cannbot": (CANNBOT, 1600)}


def case_of(op: str, shape: Sequence[int], dtype: str, dim: int = -1) -> Case:
    options = (("dim", dim),) if any(a.name == "dim" for a in OPERATORS[op].attributes) else ()
    return Case(OPERATORS[op], tuple(shape), dtype, options)


def modelled_us(case: Case, chip: Figures = CHIP, conditions: _core.Conditions = COLD) -> float:
    return time_us(plan_of(case, False, int(chip["cores"]), UNTUNED), chip, conditions)


def _percentages(shares: Sequence[float]) -> str:
    low, high = (f"{100 * share:.0f}" for share in (min(shares), max(shares)))
    return low if low == high else f"{low}-{high}"


def _roofline_share(op: str, backward: bool, dtype: str, width: int, megabytes: int) -> float:
    def plan(rows: int) -> _core.Plan:
        return plan_of(case_of(op, (rows, width), dtype), backward, CORES, UNTUNED)

    row_bytes = sum(plan(2).traffic) - sum(plan(1).traffic)
    sized = plan(math.ceil(megabytes * 2**20 / row_bytes))
    return roofline_us(sized, CHIP) / time_us(sized, CHIP)


def roofline_rows() -> Rows:
    def row(op: str, backward: bool, dtype: str) -> list[str]:
        cells = [
            _percentages([_roofline_share(op, backward, dtype, width, size) for width in widths])
            for widths in WIDTHS.values()
            for size in SIZES_MB
        ]
        return [f"`{op}`{' backward' * backward}", dtype, *cells]

    jobs = [(*kernel, dtype) for kernel in KERNELS for dtype in ("bfloat16", "float32")]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda job: row(*job), jobs))


def _least_traffic(case: Case, plan: _core.Plan) -> tuple[int, int]:
    """GroupNorm must read its inputs twice if those of one group cannot stay in UB."""
    loaded, stored = plan.traffic
    groups = case.shape[0] * case.keywords["num_groups"] if case.name == "group_norm" else math.inf
    return loaded * (2 if loaded / groups > 1024 * CHIP["ub_kib"] else 1), stored


def model_shape_rows() -> Rows:
    """Gives the share of the roofline on those of an operator's own shapes that move 16 MB."""

    def cell(case: Case, backward: bool) -> str:
        cases = [replace(case, shape=shape) for shape in case.operator.examples.timed_shapes]
        plans = [plan_of(each, backward, CORES, UNTUNED) for each in cases]
        large = [
            (plan, _least_traffic(each, plan))
            for each, plan in zip(cases, plans, strict=True)
            if sum(plan.traffic) >= SIZES_MB[0] * 2**20
        ]
        cold, cached = (
            _percentages(
                [
                    _core.copy_time_us(*least, CHIP, how) / time_us(p, CHIP, how)
                    for p, least in large
                ]
            )
            for how in (COLD, _core.Conditions(code_is_cached=True))
        )
        return f"{cold} ({cached})"

    def row(case: Case) -> list[str]:
        kinds = [(dtype, back) for dtype in ("bfloat16", "float32") for back in (False, True)]
        return [f"`{case.label}`", *(cell(replace(case, dtype=d), back) for d, back in kinds)]

    operators = [operator for name, operator in OPERATORS.items() if name not in _GENERAL]
    cases = [Case(op, (), "", options) for op in operators for options in op.examples.variants]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(row, cases))


def cycle_rows() -> Rows:
    """Counts the vector pipe's cycles for one repeat of each kernel that they limit."""

    def row(op: str, backward: bool, shape: tuple[int, ...], *options: Any) -> list[str]:
        case = Case(OPERATORS[op], shape, "bfloat16", options)
        plan = plan_of(case, backward, CORES, UNTUNED)
        launches = plan.replay(CHIP, COLD)["launches"]
        per_repeat = CHIP["clock_ghz"] * 64 / math.prod(shape)
        busy = sum(launch["busy_ns"][1] for launch in launches)
        conflicts, starts = (
            sum(launch[f"vector_{part}_ns"] for launch in launches)
            for part in ("conflict", "startup")
        )
        memory = CORES * sum(plan.traffic) / CHIP["hbm_gb_per_s"]
        times = busy - conflicts - starts, conflicts, starts, busy, memory
        name = f"`{case.label}`{' backward' * backward}"
        return [name, case.shape_text, *(f"{per_repeat * ns:.1f}" for ns in times)]

    rows, heads, image = (8192, 4096), (1, 32, 4096, 128), (1, 128, 512, 512)
    return [
        row("layer_norm", False, rows),
        row("layer_norm", True, rows),
        row("layer_norm", True, (512, 65536)),
        row("gelu", False, rows),
        row("layer_norm_gelu", False, rows),
        row("geglu", False, rows),
        row("geglu", True, rows),
        row("rotary", False, heads, ("interleaved", True)),
        row("cross_entropy", False, (1024, 49152)),
        row("gated_rms_norm", False, (131072, 128)),
        row("adaptive_layer_norm", False, (1, 8192, 4096), ("weight", False), ("bias", False)),
        row("group_norm", False, image, ("activation", "silu")),
        row("group_norm", True, image, ("activation", "silu")),
    ]


@dataclass(frozen=True)
class Contest:
    row: dict[str, str]
    ours_us: float
    in_harness_us: float  # This has L2 as the source's harness left it.
    cached_code_us: float

    @property
    def vendor_us(self) -> float:
        return float(self.row["time_us"])

    @property
    def counts(self) -> bool:
        """A time under the roofline shows only that the output stayed in L2."""
        return self.row["kind"] == "measured" and float(self.row["x_roofline"] or 0) >= 1


def contests() -> list[Contest]:
    """Ours save their statistics, as the vendor's do."""
    with (HERE / "published/operators.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    results = []
    for row in rows:
        harness, attained = SOURCES[row["source"]]
        chip = harness.figures
        chip["hbm_gb_per_s"] = min(chip["hbm_gb_per_s"], attained)
        shape = [int(size) for size in row["shape"].split("x")]
        case = case_of(row["op"], shape, row["dtype"], int(row["dim"] or -1))
        plan = plan_of(case, False, int(chip["cores"]), UNTUNED, saves=True)
        as_measured = _core.Conditions(
            warm=harness.warm, write_back=harness.write_back, code_is_cached=harness.code_is_cached
        )
        conditions = COLD, as_measured, _core.Conditions(code_is_cached=True)
        results.append(Contest(row, *(time_us(plan, chip, each) for each in conditions)))
    return results


def _speedup(group: Sequence[Contest]) -> float:
    return statistics.geometric_mean(contest.vendor_us / contest.ours_us for contest in group)


def _counted(results: Sequence[Contest]) -> dict[str, list[Contest]]:
    groups: dict[str, list[Contest]] = {}
    for contest in filter(lambda each: each.counts, results):
        groups.setdefault(contest.row["op"], []).append(contest)
    return dict(sorted(groups.items()))


def vendor_summary_rows(results: Sequence[Contest], held_out: Sequence[Prediction]) -> Rows:
    replicas = {
        (p.row["family"].removeprefix("vendor_"), p.row["shape"], p.row["dtype"]): p.time_us
        for p in held_out
    }
    rows = []
    for op, group in _counted(results).items():
        ratios = [contest.vendor_us / contest.ours_us for contest in group]
        alike = statistics.geometric_mean(c.vendor_us / c.in_harness_us for c in group)
        cached = statistics.geometric_mean(c.vendor_us / c.cached_code_us for c in group)
        modelled = [
            replicas[key] / contest.in_harness_us
            for contest in group
            if (key := (op, contest.row["shape"], contest.row["dtype"])) in replicas
        ]
        both = "-"
        if modelled:
            both = f"{statistics.geometric_mean(modelled):.2f} ({len(modelled)} rows)"
        spread = f"{min(ratios):.2f}-{max(ratios):.2f}"
        means = f"**{_speedup(group):.2f}**", spread, f"{alike:.2f}", f"{cached:.2f}", both
        rows.append([f"`{op}`", str(len(group)), *means])
    return rows


def vendor_rows(results: Sequence[Contest], counted: bool) -> Rows:
    return [
        [
            f"`{c.row['op']}`" + (f" dim {c.row['dim']}" if c.row["dim"] else ""),
            c.row["shape"],
            c.row["dtype"],
            c.row["source"] + ("" if c.row["kind"] == "measured" else f", {c.row['kind']}"),
            f"{c.vendor_us:.1f}",
            f"{c.ours_us:.1f}",
            f"{c.vendor_us / c.ours_us:.2f}",
        ]
        for c in results
        if c.counts == counted
    ]


def arithmetic_rows() -> Rows:
    def share(shape: tuple[int, ...], dtype: str, other: str | None) -> float:
        plan = plan_of(
            Case(DECLARED["divide"], shape, dtype, (("other", other),)), False, CORES, UNTUNED
        )
        return roofline_us(plan, CHIP) / time_us(plan, CHIP)

    rows = []
    for dtype, other in product(("float32", "float16"), ("same", None, "row", "column")):
        shares = [share(shape, dtype, other) for shape in SHAPES]
        label = {"same": "of the same shape", None: "a number"}.get(other, f"a {other}")
        short = (f"{100 * share(shape, dtype, other):.0f}" for shape in SHORT_ROWS)
        rows.append(
            [
                dtype,
                label,
                f"**{100 * statistics.geometric_mean(shares):.0f}**",
                _percentages(shares),
                *short,
            ]
        )
    return rows


def fusion_rows() -> Rows:
    def ratio(shape: Sequence[int], dtype: str, second: _core.Conditions) -> float:
        apart = modelled_us(case_of("layer_norm", shape, dtype))
        apart += modelled_us(case_of("gelu", shape, dtype), CHIP, second)
        return apart / modelled_us(case_of("layer_norm_gelu", shape, dtype))

    rows = []
    everything: tuple[list[float], list[float]] = [], []
    for dtype in ("float16", "bfloat16", "float32"):
        cells = []
        for second, column in zip((COLD, _core.Conditions(warm=True)), everything, strict=True):
            ratios = [ratio(shape, dtype, second) for shape in SHAPES]
            column += ratios
            cells += [
                f"{statistics.geometric_mean(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
            ]
        rows.append([dtype, *cells])
    return [*rows, ["**all**", *(f"**{statistics.geometric_mean(r):.2f}**" for r in everything)]]


def anatomy_rows() -> Rows:
    """Profiles layer_norm_gelu in float16, with a large shape for contrast."""
    columns = []
    for shape in ((256, 1024), (16384, 1024)):
        case = case_of("layer_norm_gelu", shape, "float16")
        result = profile(case, False, CHIP, tuning=UNTUNED)
        (launch,) = result.launches
        serial = modelled_us(case, CHIP, _core.Conditions(overlap=False))
        apart = sum(modelled_us(case_of(op, shape, "float16")) for op in ("layer_norm", "gelu"))
        columns.append(
            {
                "time": f"{result.time_us:.1f} us",
                "a plain copy": f"{result.roofline_us:.1f} us",
                "cores, and tile": f"{launch.cores}, " + "x".join(map(str, launch.tile or ())),
                "UB of a core": f"{launch.ub_bytes / 1024:.0f} KiB",
                "scalar, vector, load and store pipes busy": ", ".join(
                    f"{share:.0%}" for share in launch.pipe_busy.values()
                ),
                "without double buffering: no copy overlaps anything": (
                    f"{serial:.1f} us, {serial / result.time_us:.2f}x"
                ),
                "without fusion: `layer_norm`, then `gelu`": (
                    f"{apart:.1f} us, {apart / result.time_us:.2f}x"
                ),
            }
        )
    return [[name, *(column[name] for column in columns)] for name in columns[0]]


def tuner_rows() -> Rows:
    def gap(case: Case, backward: bool) -> float:
        def timer(tuning: str) -> float:
            return time_us(plan_of(case, backward, CORES, tuning), CHIP)

        found = search(case, backward, CORES, timer, margin=0.001)
        return found.default_us / found.time_us - 1

    def row(op: str, backward: bool) -> list[str]:
        cases = [case_of(op, shape, dtype) for shape in SHAPES for dtype in ("float16", "float32")]
        gaps = {case: gap(case, backward) for case in cases}
        worst = max(cases, key=gaps.__getitem__)
        return [
            f"`{op}`{' backward' * backward}",
            f"{statistics.mean(gaps.values()):.1%}",
            f"{sum(each <= 0.05 for each in gaps.values())} of {len(cases)}",
            f"{gaps[worst]:.1%}, {worst.shape_text} {worst.dtype}",
        ]

    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda kernel: row(*kernel), KERNELS))

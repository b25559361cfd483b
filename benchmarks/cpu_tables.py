"""Makes the manual's tables from the JSON of `jumar bench` and `jumar check`."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean
from typing import Any

from jumar._operators.dtypes import KERNEL_DTYPES
from pages import table

Case = dict[str, Any]

HEADLINE = (
    *("layer_norm", "layer_norm_gelu", "rms_norm", "add_rms_norm", "softmax", "swiglu"),
    *("rotary", "cross_entropy", "group_norm", "reduce_sum"),
)
# ONNX Runtime keeps an output of these sizes between calls, and glibc does not.
LARGE_FLOAT32 = {
    "layer_norm": ("2048x4097", "8192x4096"),
    "rms_norm": ("2048x4097", "8192x4096"),
    "swiglu": ("1024x12288",),
    "adaptive_layer_norm": ("1x4096x2304",),
}
LARGEST_SHAPE = "8192x4096"
A_LOSS, SMALL_ELEMENTS = 0.9, 12_288


def _label(case: Case) -> str:
    options = ", ".join(f"{name}={value}" for name, value in case["options"].items())
    return f"`{case['op']}({options})`" if options else f"`{case['op']}`"


def _shape(case: Case) -> str:
    return "x".join(map(str, case["shape"]))


def _grouped(cases: Iterable[Case], key: Callable[[Case], Any]) -> dict[Any, list[Case]]:
    groups = defaultdict(list)
    for case in cases:
        groups[key(case)].append(case)
    return groups


def _with_ratio(cases: Iterable[Case], backward: bool) -> list[Case]:
    return [case for case in cases if case["backward"] == backward and case["speedup"]]


def _mean(cases: Iterable[Case]) -> float:
    return geometric_mean(case["speedup"] for case in cases)


def _time(case: Case, contender: str) -> float:
    return float(case["timings"].get(contender, {}).get("median_us", math.inf))


def _peak(case: Case, contender: str) -> str:
    return f"{case['timings'][contender]['peak_bytes'] / 2**20:.0f} MiB"


def _by_dtype(cases: Sequence[Case], text: Callable[[Case], str]) -> str:
    by_name = {case["dtype"]: "busy" if case["contended"] else text(case) for case in cases}
    return " / ".join(by_name[dtype] for dtype in KERNEL_DTYPES)


def machine(facts: dict[str, Any]) -> str:
    versions = facts["packages"]
    return (
        f"The machine has {facts['cores']} {facts['processor']} cores, and its SIMD level is "
        f"`{facts['simd']}`. It runs Jumar {facts['jumar']}, torch {versions['torch']}, "
        f"ONNX Runtime {versions['onnxruntime']} and MindSpore {versions['mindspore']}."
    )


def operators(cases: Sequence[Case]) -> str:
    def cells(timed: list[Case]) -> list[str]:
        if not timed:
            return ["", ""]
        worst = min(timed, key=lambda case: case["speedup"])
        return [
            f"{_mean(timed):.2f}x",
            f"{worst['speedup']:.2f}x at {_shape(worst)} {worst['dtype']}",
        ]

    rows = [
        [label, *cells(_with_ratio(group, False)), *cells(_with_ratio(group, True))]
        for label, group in _grouped(cases, _label).items()
    ]
    timed = [case for case in cases if case["speedup"]]
    summary = f"The mean of all {len(timed)} cases is {_mean(timed):.2f}x."
    if busy := len(cases) - len(timed):
        summary += f" Another {busy} got no ratio, because other work took the cores."
    header = ["Operator", "Forward", "Worst case", "With backward", "Worst case"]
    return f"{table(header, rows)}\n\n{summary}"


def headline(cases: Sequence[Case], *titles: str) -> str:
    """Each operator is shown in its first variant."""
    by_operator = _grouped(cases, lambda case: case["op"])
    first = [next(iter(_grouped(by_operator[name], _label).values())) for name in HEADLINE]
    rows = [
        [title, *(f"{_mean(t):.1f}x" if (t := _with_ratio(each, back)) else "" for each in first)]
        for title, back in zip(titles, (False, True), strict=True)
    ]
    return table(["", *(f"`{name}`" for name in HEADLINE)], rows)


def losses(cases: Sequence[Case]) -> str:
    timed = [case for case in cases if case["speedup"]]
    lost = [case for case in timed if case["speedup"] < A_LOSS]
    to_torch = [
        case
        for case in lost
        if min(_time(case, "eager"), _time(case, "compile")) < A_LOSS * _time(case, "jumar")
    ]
    small = sum(math.prod(case["shape"]) <= SMALL_ELEMENTS for case in to_torch)
    return (
        f"Of the {len(timed)} cases, {len(lost)} are under {A_LOSS}x of the fastest peer. "
        f"{len(to_torch)} of those lose to torch, and {small} of these have at most "
        f"{SMALL_ELEMENTS:,} elements."
    )


def every_case(cases: Sequence[Case]) -> str:
    def cell(group: list[Case]) -> str:
        return _by_dtype(group, lambda case: f"{case['speedup']:.1f}")

    sections = []
    for label, group in _grouped(cases, _label).items():
        passes = [*_grouped(group, lambda case: case["backward"]).values()]
        columns = [_grouped(each, _shape) for each in passes]
        rows = [[shape, *(cell(column[shape]) for column in columns)] for shape in columns[0]]
        header = ["Shape", "Forward", "With backward"][: 1 + len(passes)]
        sections.append(f"## {label}\n\n{table(header, rows)}")
    return "\n\n".join(sections)


def _plain_and_largest(cases: Sequence[Case]) -> list[Case]:
    return [c for c in cases if _shape(c) == LARGEST_SHAPE and c["op"].endswith(("norm", "_gelu"))]


def beside_a_copy(cases: Sequence[Case]) -> str:
    copied = [case for case in _plain_and_largest(cases) if "copy" in case["timings"]]
    rows = [
        [label, _by_dtype(group, lambda case: f"{_time(case, 'jumar') / _time(case, 'copy'):.2f}")]
        for label, group in _grouped(copied, _label).items()
    ]
    return table(["Operator", " / ".join(KERNEL_DTYPES)], rows)


def memory(cases: Sequence[Case]) -> str:
    widest = [case for case in _plain_and_largest(cases) if case["dtype"] == "float32"]
    rows = [
        [label, *(f"{_peak(case, 'jumar')} / {_peak(case, 'eager')}" for case in group)]
        for label, group in _grouped(widest, _label).items()
    ]
    return table(["Operator", "Forward", "With backward"], rows)


def under_tcmalloc(cases: Sequence[Case], reports: Sequence[dict[str, Any]]) -> str:
    def key(case: Case) -> tuple[Any, ...]:
        return _label(case), _shape(case), case["dtype"], case["backward"]

    def ratio(case: Case) -> str:
        return f"{case['speedup']:.2f}x" if case["speedup"] else "busy"

    usual = {key(case): case for case in cases}
    rows = [
        [*key(case)[:2], ratio(usual[key(case)]), ratio(case)]
        for report in reports
        for case in report["cases"]
    ]
    return table(["Operator", "Shape", "Under glibc", "Under tcmalloc"], rows)


def linear_loss(cases: Sequence[Case]) -> str:
    titles = {"jumar": "Jumar", "eager": "torch, whole", "chunked": "torch, in chunks"}
    titles["compile"] = "`torch.compile`"

    def cell(case: Case, name: str) -> str:
        has_peak = case["timings"][name]["peak_bytes"] is not None
        return f"{_time(case, name) / 1e6:.2f} s" + (f", {_peak(case, name)}" if has_peak else "")

    rows = [[_shape(c), c["dtype"], *(cell(c, name) for name in titles)] for c in cases]
    return table(["Tokens x width x classes", "Type", *titles.values()], rows)


def errors(checks: Sequence[Case]) -> str:
    def cell(rows: Sequence[Case]) -> str:
        worst: dict[bool, float] = defaultdict(float)
        for name, error in (pair for row in rows for pair in row["errors"].items()):
            worst[name.startswith("d")] = max(worst[name.startswith("d")], error)
        return " / ".join(f"{error:.1e}" for error in worst.values())

    rows = [
        [f"`{name}`", *(cell([r for r in group if r["dtype"] == t]) for t in KERNEL_DTYPES)]
        for name, group in _grouped(checks, lambda row: row["op"].partition("(")[0]).items()
    ]
    return table(["Operator", *KERNEL_DTYPES], rows)

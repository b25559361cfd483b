"""Compares the timing model with published times, through replicas of the kernels timed."""

import csv
import math
import os
import re
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import production
from jumar._tools.timing.chips import Figures, figures_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@dataclass(frozen=True)
class Harness:
    """Describes how a source took its times."""

    chip: str
    warm: bool = False
    write_back: bool = False
    code_is_cached: bool = True  # It is false if other kernels run between the timed ones.
    changes: Figures = field(default_factory=dict)

    @property
    def figures(self) -> Figures:
        return figures_of(self.chip) | self.changes


# The samples' sizes are constants, so their instructions' operands cost the scalar unit nothing.
_CONSTANT_SIZES = {"call_cycles": figures_of("Ascend910B1")["issue_cycles"]}
_SAMPLE = Harness("Ascend910B1", changes=_CONSTANT_SIZES)
# The profiler launches a kernel several times, so a sample that writes finds its own lines in L2.
_REPEATED_SAMPLE = Harness("Ascend910B1", warm=True, changes=_CONSTANT_SIZES)
CANNBOT = Harness("Ascend910B3", warm=True, changes={"clock_ghz": 1.65})
# Its plain elementwise operators reach 1250 GB/s, reads and writes together.
TILEOPS = Harness(
    "Ascend910B1", write_back=True, code_is_cached=False, changes={"hbm_gb_per_s": 1250}
)
CANN_BENCH = Harness("Ascend910B2", code_is_cached=False)

HARNESSES = {
    "add_hp": _REPEATED_SAMPLE,
    "copy": _SAMPLE,
    "bank": Harness("Ascend910B2", changes=_CONSTANT_SIZES),
    "reduce": _SAMPLE,
    "empty": Harness("Ascend910B4"),
    "tq_add": CANNBOT,
    "rowsum": CANNBOT,
    "nd2nz": _REPEATED_SAMPLE,
    "gelu_alone": _REPEATED_SAMPLE,
    "tq_relu": CANNBOT,
    "softmax": CANNBOT,
    "vendor_rms_norm": CANN_BENCH,
    "vendor_add_rms_norm": TILEOPS,
    "vendor_layer_norm": TILEOPS,
}


@dataclass(frozen=True)
class Prediction:
    row: dict[str, str]
    time_us: float
    pipes_us: dict[str, float]

    @property
    def measured_us(self) -> float:
        return float(self.row["time_us"])

    @property
    def error(self) -> float:
        return self.time_us / self.measured_us - 1


def published(use: str) -> list[dict[str, str]]:
    with (HERE / "published/kernels.csv").open(newline="") as file:
        return [row for row in csv.DictReader(file) if row["use"] == use]


def from_production(use: str) -> list[dict[str, str]]:
    return [launch.as_replica() for launch in production.launches() if launch.use == use]


def build_replicas() -> Path:
    directory = ROOT / "build/programs"
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    flags = ("-DJUMAR_TEST_PROGRAMS=ON", "-DJUMAR_WARNINGS_AS_ERRORS=ON")
    for command in (
        ["cmake", "-S", str(ROOT), "-B", str(directory), "-G", "Ninja", *flags],
        ["cmake", "--build", str(directory), "--target", "replicas"],
    ):
        subprocess.run(command, check=True, env=environment, stdout=sys.stderr)
    return directory / "bin/replicas"


def predict(program: Path, row: dict[str, str], changes: Figures | None = None) -> Prediction:
    in_a_model = Harness(row.get("chip", ""), write_back=True, code_is_cached=False)
    harness = in_a_model if "chip" in row else HARNESSES[row["family"]]
    figures = figures_of(harness.chip) | (changes or {}) | harness.changes
    *outer, columns = map(int, (row["shape"] or "0").split("x"))
    variant = re.search(r"\d*$", row["id"])
    arguments = [
        row["family"],
        (variant and variant[0]) or 0,
        *(math.prod(outer), columns, row["dtype"], row["blocks"] or int(figures["cores"])),
        *(int(harness.warm), int(harness.write_back), int(harness.code_is_cached)),
        *(f"{name}={value}" for name, value in figures.items()),
    ]
    output = subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.PIPE)
    time_us, *pipes_us = map(float, output.stdout.split())
    pipes = ("scalar_us", "vector_us", "load_us", "store_us")
    return Prediction(row, time_us, dict(zip(pipes, pipes_us, strict=True)))


def summary(predictions: Sequence[Prediction]) -> dict[str, float]:
    errors = [abs(prediction.error) for prediction in predictions]
    return {
        "rows": len(errors),
        "median": round(statistics.median(errors), 3),
        "within_30": round(statistics.mean(error <= 0.3 for error in errors), 3),
        "worst": round(max(errors), 3),
    }


def grouped(predictions: Sequence[Prediction], column: str) -> dict[str, list[Prediction]]:
    groups: dict[str, list[Prediction]] = {}
    if column == "size":
        groups = {size: [] for size in production.SIZE_CLASSES}
    for prediction in predictions:
        groups.setdefault(prediction.row[column], []).append(prediction)
    return {name: group for name, group in groups.items() if group}


def quoted_error(held_out: Sequence[Prediction]) -> dict[str, float]:
    """Returns what the commands quote: the summary, and the median of each size class."""
    sizes = grouped(held_out, "size").items()
    return summary(held_out) | {f"median_{size}": summary(group)["median"] for size, group in sizes}


def error_rows(predictions: Sequence[Prediction], *columns: str) -> list[list[str]]:
    groups = {
        name if column == "size" else f"`{name}`": group
        for column in columns
        for name, group in grouped(predictions, column).items()
    }
    rows = []
    for name, group in (groups | {"**all**": list(predictions)}).items():
        errors = sorted(prediction.error for prediction in group)
        rows.append(
            [
                name,
                str(len(group)),
                f"{summary(group)['median']:.0%}",
                f"{statistics.median(errors):+.0%}",
                f"{errors[0]:+.0%} to {errors[-1]:+.0%}",
            ]
        )
    return rows


def plot(calibration: Sequence[Prediction], held_out: Sequence[Prediction], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5.4), layout="constrained")
    panels = {"Held out": held_out, "Used for calibration": calibration}
    for axes, (title, predictions) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        # The scalar Add takes over a second, and would squeeze the rest into a corner.
        shown = [prediction for prediction in predictions if prediction.measured_us < 1e4]
        ends = [0.7 * min(p.measured_us for p in shown), 1.4 * max(p.measured_us for p in shown)]
        low, high = ([factor * end for end in ends] for factor in (0.7, 1.3))
        axes.fill_between(ends, low, high, color="0.9", label="within 30%")
        axes.plot(ends, ends, color="0.5", linewidth=0.8)
        for (family, group), marker in zip(
            grouped(shown, "family").items(), "osD^v<>PXph*", strict=False
        ):
            times = [p.measured_us for p in group], [p.time_us for p in group]
            axes.scatter(*times, s=22, marker=marker, label=family, zorder=2)
        axes.set(xscale="log", yscale="log", title=title)
        axes.set(xlabel="published measurement, us", ylabel="modelled, us")
        axes.legend(frameon=False, fontsize=8)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)

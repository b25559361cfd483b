"""The timing model against published times, through replicas of the kernels that were timed."""

import csv
import math
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from jumar._timing.chips import Figures, figures_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


@dataclass(frozen=True)
class Harness:
    """How a source took its times."""

    chip: str
    warm: bool = False
    write_back: bool = False
    changes: Figures = field(default_factory=dict)


_SAMPLE = Harness("Ascend910B1")
# The profiler launches a kernel several times, so a sample that writes finds its own lines in L2.
_REPEATED_SAMPLE = Harness("Ascend910B1", warm=True)
_FORTY_CORES = Harness("Ascend910B3", warm=True, changes={"clock_ghz": 1.65})
# Its plain elementwise operators reach 1250 GB/s, reads and writes together.
TILEOPS = Harness("Ascend910B1", write_back=True, changes={"hbm_gb_per_s": 1250})
CANN_BENCH = Harness("Ascend910B2")

HARNESSES = {
    "add_hp": _REPEATED_SAMPLE,
    "copy": _SAMPLE,
    "bank": Harness("Ascend910B2"),
    "reduce": _SAMPLE,
    "empty": Harness("Ascend910B4"),
    "tq_add": _FORTY_CORES,
    "rowsum": _FORTY_CORES,
    "nd2nz": _REPEATED_SAMPLE,
    "gelu_alone": _REPEATED_SAMPLE,
    "tq_relu": _FORTY_CORES,
    "softmax": _FORTY_CORES,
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


def build_replicas(directory: Path = ROOT / "build/simulator") -> Path:
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    flags = ("-DJUMAR_TEST_PROGRAMS=ON", "-DJUMAR_WARNINGS_AS_ERRORS=ON")
    for command in (
        ["cmake", "-S", str(ROOT), "-B", str(directory), "-G", "Ninja", *flags],
        ["cmake", "--build", str(directory), "--target", "replicas"],
    ):
        subprocess.run(command, check=True, env=environment, stdout=sys.stderr)
    return directory / "benchmarks/ascend/published/replicas"


def predict(program: Path, row: dict[str, str]) -> Prediction:
    harness = HARNESSES[row["family"]]
    figures = figures_of(harness.chip) | harness.changes
    *outer, columns = map(int, (row["shape"] or "0").split("x"))
    variant = re.search(r"\d*$", row["id"])
    arguments = [
        row["family"],
        (variant and variant[0]) or 0,
        *(math.prod(outer), columns, row["dtype"], row["blocks"] or int(figures["cores"])),
        *(int(harness.warm), int(harness.write_back)),
        *(f"{name}={value}" for name, value in figures.items()),
    ]
    output = subprocess.run([program, *map(str, arguments)], check=True, stdout=subprocess.PIPE)
    time_us, *pipes_us = map(float, output.stdout.split())
    pipes = ("scalar_us", "vector_us", "load_us", "store_us")
    return Prediction(row, time_us, dict(zip(pipes, pipes_us, strict=True)))

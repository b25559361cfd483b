"""Gives the timing model its figures for a chip, and states the model's error."""

import csv
import json
from functools import cache

from jumar._toolchains.ascend.chips import TABLE
from jumar._toolchains.sources import ROOT

Figures = dict[str, float]

_FOLDER = ROOT / "sim/timing"
# benchmarks/ascend/report.py writes this file.
ERROR_FILE = _FOLDER / "error.json"


@cache
def _shared_figures() -> Figures:
    with (_FOLDER / "model.csv").open(newline="") as file:
        return {row["figure"]: float(row["value"]) for row in csv.DictReader(file)}


def chip_names() -> list[str]:
    """Returns the chips that can be modelled, which are those with a known bandwidth."""
    return [name for name, row in TABLE.items() if row["hbm_gb_per_s"]]


def figures_of(chip: str) -> Figures:
    row = TABLE[chip]
    figures = {name: float(row[name]) for name in ("cores", "ub_kib", "l2_mib", "hbm_gb_per_s")}
    return _shared_figures() | figures | {"clock_ghz": int(row["clock_mhz"]) / 1000}


def model_error() -> dict[str, float]:
    """Returns the model's error over the published times that it was not fitted to."""
    error: dict[str, float] = json.loads(ERROR_FILE.read_text())
    return error


def caveat() -> str:
    error = model_error()
    return (
        f"Modelled, not measured. On {error['rows']} published times that it was not fitted to, "
        f"the model's median error is {error['median']:.0%}, and its worst {error['worst']:.0%}."
    )

"""Gives the timing model its figures for a chip, and states the model's error."""

import csv
import json
from functools import cache

from jumar._toolchains.ascend import AscendError
from jumar._toolchains.ascend.chips import TABLE
from jumar._toolchains.sources import ROOT

Figures = dict[str, float]

_FOLDER = ROOT / "sim/timing"
# benchmarks/ascend/report.py writes this file.
ERROR_FILE = _FOLDER / "error.json"

# Matrix products and attention are not modelled. They are assumed to reach this much of the peak.
PRODUCT_SHARE, ATTENTION_SHARE = 0.7, 0.4


@cache
def _shared_figures() -> Figures:
    with (_FOLDER / "model.csv").open(newline="") as file:
        return {row["figure"]: float(row["value"]) for row in csv.DictReader(file)}


def chip_names() -> list[str]:
    """Returns the chips that can be modelled, which are those with a known bandwidth."""
    return [name for name, row in TABLE.items() if row["hbm_gb_per_s"]]


def figures_of(chip: str) -> Figures:
    row = TABLE[chip]
    if not row["hbm_gb_per_s"]:
        raise AscendError(
            f"Jumar has no timings for the {chip}, and does not guess. Cure: measure on the "
            f"device with msprof, or model one of {', '.join(chip_names())}."
        )
    figures = {name: float(row[name]) for name in ("cores", "ub_kib", "l2_mib", "hbm_gb_per_s")}
    return _shared_figures() | figures | {"clock_ghz": int(row["clock_mhz"]) / 1000}


def peak_flops_per_us(chip: Figures, dtype: str | None) -> float:
    """Two vector cores share a cube unit, which multiplies two 16x16 matrices in each cycle.

    In float32 it is taken to be a quarter as fast.
    """
    flops_per_cycle = chip["cores"] / 2 * 2 * 16**3
    return (
        flops_per_cycle * chip["clock_ghz"] * 1e3 / (1 if dtype in ("float16", "bfloat16") else 4)
    )


def model_error() -> dict[str, float]:
    """Returns the model's error over the times from production that it was not fitted to."""
    error: dict[str, float] = json.loads(ERROR_FILE.read_text())
    return error


def caveat() -> str:
    error = model_error()
    sizes = (f"{error[f'median_{size}']:.0%}" for size in ("tiny", "small", "medium", "large"))
    return (
        f"Modelled, not measured. On {error['rows']} times from production that it was not fitted "
        f"to, the model's median error is {error['median']:.0%}, and its worst "
        f"{error['worst']:.0%}. The median is {next(sizes)} under 1 MB, {next(sizes)} under 10, "
        f"{next(sizes)} under 64 and {next(sizes)} above."
    )

"""The chips that the timing model knows, and how well."""

import csv
import json
from functools import cache

from jumar._toolchains.sources import ROOT

Figures = dict[str, float]

DEFAULT_CHIP = "Ascend910B1"

_FOLDER = ROOT / "sim/timing"
# benchmarks/ascend writes it.
ERROR_FILE = _FOLDER / "error.json"


@cache
def _rows() -> list[dict[str, str]]:
    with (_FOLDER / "chips.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def chip_names() -> list[str]:
    return sorted({row["chip"] for row in _rows()} - {"all"})


def figures_of(chip: str) -> Figures:
    """A chip's own figures come after those for all chips, and replace them."""
    return {row["figure"]: float(row["value"]) for row in _rows() if row["chip"] in ("all", chip)}


def model_error() -> dict[str, float]:
    """Over the published times that the model was not fitted to."""
    error: dict[str, float] = json.loads(ERROR_FILE.read_text())
    return error


def caveat() -> str:
    error = model_error()
    return (
        f"Modelled, not measured. On {error['rows']} published times that it was not fitted to, "
        f"the model's median error is {error['median']:.0%}, and its worst {error['worst']:.0%}."
    )

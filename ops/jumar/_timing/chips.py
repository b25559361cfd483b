"""The chips that the timing model knows."""

import csv
from functools import cache

from jumar._sources import ROOT

Figures = dict[str, float]

DEFAULT_CHIP = "Ascend910B1"


@cache
def _rows() -> list[dict[str, str]]:
    with (ROOT / "sim/timing/chips.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def chip_names() -> list[str]:
    return sorted({row["chip"] for row in _rows()} - {"all"})


def figures_of(chip: str) -> Figures:
    """A chip's own figures come after those for all chips, and replace them."""
    return {row["figure"]: float(row["value"]) for row in _rows() if row["chip"] in ("all", chip)}

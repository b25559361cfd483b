"""Writes the part of op_host/chips.csv that the host layer needs."""

import csv

from codegen import ROOT
from codegen.model import macro


def files() -> dict[str, str]:
    lines = (ROOT / "op_host/chips.csv").read_text().splitlines()
    rows = csv.DictReader(line for line in lines if line[0] != "#")
    chips = [f'{{{r["cores"]}, {r["kernel_ub_bytes"]}, nullptr, "{r["name"]}"}},' for r in rows]
    return {"op_host/generated/chips.h": f"#pragma once\n\n{macro('JUMAR_CHIP_ROWS', chips)}"}

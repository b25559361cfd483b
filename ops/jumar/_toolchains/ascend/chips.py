"""Reads the chips that our kernels can run on from op_host/chips.csv, and from CANN's files.

CANN may describe a chip that is newer than the table. It is accepted if the table has its family.
"""

import csv
import platform
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from jumar._toolchains.ascend import AscendError
from jumar._toolchains.sources import ROOT

with (ROOT / "op_host/chips.csv").open() as _file:
    TABLE = {row["name"]: row for row in csv.DictReader(line for line in _file if line[0] != "#")}
DEFAULT_CHIP = next(iter(TABLE))
_NPU_ARCH_OF_FAMILY = {row["family"]: row["npu_arch"] for row in TABLE.values()}
FOLDER = f"{platform.machine()}-linux/data/platform_config"


class Chip(NamedTuple):
    name: str
    family: str
    cores: int  # These are the cores that run vector kernels.
    clock_mhz: int

    @property
    def is_310p(self) -> bool:
        """It has only forward kernels, for float16 and float32, and no operator project."""
        return self.family == "Ascend310P"

    @property
    def compute_unit(self) -> str:
        """Returns the family's name as an operator project spells it."""
        return self.family.lower()

    @property
    def npu_arch(self) -> str:
        return _NPU_ARCH_OF_FAMILY[self.family]


CHIPS = [Chip(n, r["family"], int(r["cores"]), int(r["clock_mhz"])) for n, r in TABLE.items()]


def cores_key(family: str) -> str:
    """Names the entry of a platform file that counts the cores on which kernels are launched."""
    return "ai_core_cnt" if family == "Ascend310P" else "vector_core_cnt"


def _read(path: Path) -> Chip | None:
    """Reads a platform file. Returns None for a chip of a family that is not supported."""
    text = path.read_text(errors="replace")
    values = dict(re.findall(r"^(\w+)[ \t]*=[ \t]*(\S+)", text, re.MULTILINE))
    if (family := values.get("Short_SoC_version")) not in _NPU_ARCH_OF_FAMILY:
        return None
    cores, clock = values.get(cores_key(family), ""), values.get("cube_freq", "")
    if not (cores.isdecimal() and clock.isdecimal()):
        raise AscendError(f"{path} lacks {cores_key(family)} or cube_freq. Cure: reinstall CANN.")
    return Chip(path.stem, family, int(cores), int(clock))


@cache
def described_in(home: Path) -> list[Chip]:
    """Returns the supported chips that the CANN installed at `home` describes."""
    if not (files := sorted((home / FOLDER).glob("*.ini"))):
        raise AscendError(f"{home / FOLDER} describes no chips. Cure: reinstall CANN.")
    return [chip for chip in map(_read, files) if chip]


def named(name: str, chips: Sequence[Chip]) -> Chip:
    """Finds a chip by CANN's name for it, or by npu-smi's, which lacks "Ascend"."""
    for chip in chips:
        if name.lower() in (chip.name.lower(), chip.name.lower().removeprefix("ascend")):
            return chip
    raise AscendError(
        f"The chip {name} is not supported. Jumar's kernels are for the 910B, A3, 310P and 950: "
        f"{', '.join(chip.name for chip in chips)}, as far as this CANN knows them. "
        "On another, JUMAR_BACKEND=reference uses the framework's operators."
    )

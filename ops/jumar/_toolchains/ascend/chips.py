"""The chips that our kernels can run on: the table op_host/chips.csv, and CANN's own files.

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
    cores: int  # vector cores
    clock_mhz: int

    @property
    def compute_unit(self) -> str:
        """An operator project names the family so."""
        return self.family.lower()

    @property
    def npu_arch(self) -> str:
        return _NPU_ARCH_OF_FAMILY[self.family]


CHIPS = [Chip(n, r["family"], int(r["cores"]), int(r["clock_mhz"])) for n, r in TABLE.items()]


def _read(path: Path) -> Chip | None:
    """Gives None for a chip of another family."""
    text = path.read_text(errors="replace")
    values = dict(re.findall(r"^(\w+)[ \t]*=[ \t]*(\S+)", text, re.MULTILINE))
    if (family := values.get("Short_SoC_version")) not in _NPU_ARCH_OF_FAMILY:
        return None
    cores, clock = values.get("vector_core_cnt", ""), values.get("cube_freq", "")
    if not (cores.isdecimal() and clock.isdecimal()):
        raise AscendError(f"{path} lacks vector_core_cnt or cube_freq. Cure: reinstall CANN.")
    return Chip(path.stem, family, int(cores), int(clock))


@cache
def described_in(home: Path) -> list[Chip]:
    """`home` is the folder of a CANN installation."""
    if not (files := sorted((home / FOLDER).glob("*.ini"))):
        raise AscendError(f"{home / FOLDER} describes no chips. Cure: reinstall CANN.")
    return [chip for chip in map(_read, files) if chip]


def named(name: str, chips: Sequence[Chip]) -> Chip:
    """The name may be CANN's, or npu-smi's, which lacks "Ascend"."""
    for chip in chips:
        if name.lower() in (chip.name.lower(), chip.name.lower().removeprefix("ascend")):
            return chip
    raise AscendError(
        f"The chip {name} is not supported. Jumar's kernels are for the 910B and the A3: "
        f"{', '.join(chip.name for chip in chips)}, as far as this CANN knows them. "
        "On another, JUMAR_BACKEND=reference uses the framework's operators."
    )

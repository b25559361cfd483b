"""Runs the small kernels of tests/native, and reads what their comments expect of them."""

import re
import subprocess
from functools import cache
from typing import NamedTuple

from tests.support import ROOT, native_build

SOURCES = sorted((ROOT / "tests/native").glob("*_kernels.cpp"))


class Comment(NamedTuple):
    kernel: str
    file: str
    line: int
    match: re.Match


def comments(pattern):
    for source in SOURCES:
        for number, line in enumerate(source.read_text().splitlines(), 1):
            if found := re.match(r"KERNEL\((\w+)\)", line):
                kernel = found[1]
            elif found := re.match(rf"\s*// {pattern}", line):
                yield Comment(kernel, str(source.relative_to(ROOT)), number, found)


@cache
def _program():
    return native_build.build("sim_kernels")


def run(name, *mode, blocks=None):
    blocks = blocks or (2 if name.endswith("_cores") else 1)
    command = [_program(), name, str(blocks), *mode]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)

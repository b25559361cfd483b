"""The simulator refuses what a 310P lacks, and follows a 950's documented differences."""

import re

import numpy as np
import pytest

from jumar.sim import Out, launch
from tests.support import ROOT
from tests.support.environments import run, simulated

FILE = ROOT / "tests/native/other_chips.cpp"
CASES = re.findall(r"^  k(\w+),$", FILE.read_text(), re.M)
X = np.array([2.0**-140, 1, 4, 9, 16, 25, 36, 49], np.float32)
A2, P3, A5 = "Ascend910B1", "Ascend310P3", "Ascend950PR_9579"


def on(chip, case):
    return launch(FILE, X, Out(8, np.float32), CASES.index(case), chip=chip)


@pytest.mark.parametrize(
    ("case", "chip", "check", "other"),
    [
        ("PaddedLoad", P3, "unsupported", A2),
        ("PaddedStore", P3, "unsupported", A5),
        ("Copy", P3, "unsupported", A2),
        ("Shift", P3, "unsupported", A2),
        ("ToBFloat16", P3, "unsupported", A5),
        ("RoundToHalf", P3, "illegal round mode", A2),
        ("Ceiling", P3, "unsupported", A2),
        ("MaximumAlone", P3, "unsupported", A2),
        ("NoElements", A5, "illegal count", A2),
        ("LargeBuffer", A2, "UB overflow", A5),
    ],
)
def test_what_one_chip_refuses_and_another_runs(case, chip, check, other):
    assert [fault.check for fault in on(chip, case).faults] == [check]
    assert on(other, case).faults == []


def test_a_950_flushes_subnormals():
    assert on(A2, "Roots").results[0].tolist() == [2.0**-70, *range(1, 8)]
    assert on(A5, "Roots").results[0].tolist() == [0, *range(1, 8)]


def test_a_950_writes_the_blocks_that_are_masked_out():
    assert on(A2, "MaskedBlocks").results[0].tolist() == [140, *[7] * 7]
    assert on(A5, "MaskedBlocks").results[0].tolist() == [140, *[0] * 7]


@pytest.mark.parametrize("chip", [P3, A5])
def test_no_time_is_guessed(chip):
    assert on(chip, "Roots").profile is None
    result = run("jumar", "profile", "layer_norm", "8x64", "--chip", chip)
    assert result.returncode != 0
    assert f"no timings for the {chip}" in result.stderr


def test_a_310p_has_no_operator_project():
    result = simulated("jumar", "build", "ascend", "--route", "aclnn", options=("--chip", P3))
    assert result.returncode != 0
    assert "has no aclnn route. Cure" in result.stderr

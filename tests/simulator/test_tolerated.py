"""What production kernels do without harm passes as compiled, and its near neighbour does not."""

import re

import numpy as np
import pytest

from jumar.sim import InOut, launch
from tests.support import ROOT

FILE = ROOT / "tests/native/tolerated.cpp"
CASES = re.findall(r"^  k(\w+),$", FILE.read_text(), re.M)
X = np.arange(256, dtype=np.float32)


def run(case, outputs=None, **options):
    outputs = outputs or (InOut(-X), InOut(-X))
    return launch(FILE, X, *outputs, CASES.index(case), workspace=1024, **options)


@pytest.mark.parametrize(
    ("case", "expected", "when_strict"),
    [
        ("CountedCopy", [*X[:100], *[0] * 28] * 2, None),
        ("RefillTheSame", [5] * 256, "missing sync"),
        ("GatherInPlace", [*X[:64] // 8 * 8, *X[64:]], "overlap"),
        ("FoldToTheStart", [*X[:128].reshape(8, 16)[:, 8:].flat, *X[64:]], "overlap"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_passes(case, expected, when_strict):
    found = run(case)
    assert found.faults == []
    np.testing.assert_array_equal(found.results[0], expected)
    checks = [fault.check for fault in run(case, strict=True).faults]
    assert checks[:1] == ([when_strict] if when_strict else [])


def test_a_load_before_the_workspace_is_a_fault_only_if_its_garbage_is_stored():
    assert run("LoadBeforeWorkspaceAndDrop").faults == []
    found = run("LoadBeforeWorkspace")
    np.testing.assert_array_equal(found.results[0], [np.nan, *X[:-1]])
    assert [fault.check for fault in found.faults] == ["uninitialised read"]
    assert run("LoadBeforeWorkspaceAndDrop", strict=True).faults[0].check == "out of range"


@pytest.mark.parametrize(
    ("case", "check", "runs_on"),
    [
        ("RefillWithAnother", "missing sync", True),
        ("GatherOthers", "missing sync", True),
        ("FoldToTheEnd", "overlap", True),
        ("LoadBeforeInput", "out of range", False),
        ("StoreBeforeWorkspace", "out of range", False),
        ("ReadFromTheNextBuffer", "out of range", True),
        ("SetTwice", "event misuse", True),
        ("RoundTheTailUp", "out of range", True),
    ],
)
def test_what_is_a_fault(case, check, runs_on):
    found = run(case)
    assert [fault.check for fault in found.faults] == [check]
    assert (found.profile is not None) == runs_on


def test_an_output_that_is_given_twice_is_one_tensor():
    both = InOut(-X)
    found = run("ReadTheOtherName", (both, both))
    assert found.faults == []
    np.testing.assert_array_equal(found.results, [X])

"""What the simulator's instructions compute, through the kernels in tests/native."""

import math
import re
from collections import defaultdict

import numpy as np
import pytest

from tests.simulator.kernels import SOURCES, comments, run
from tests.support import ROOT

EXPECTED = defaultdict(list)
for comment in comments("Gives: (.*)"):
    EXPECTED[comment.kernel] += eval(f"[{comment.match[1]}]", vars(math).copy())


def _output(result):
    assert result.returncode == 0, result.stdout
    return np.array(result.stdout.split(), np.float32)


@pytest.mark.parametrize("name", EXPECTED)
def test_instructions_compute_what_the_documents_say(name):
    expected = np.array(EXPECTED[name] + [0] * (256 - len(EXPECTED[name])), np.float32)
    # The host's maths libraries may differ in a formula's last bit.
    tolerance = 2e-7 if name.startswith("high_level") else 0
    np.testing.assert_allclose(_output(run(name)), expected, rtol=tolerance, atol=0)


def test_rsqrt_and_reciprocal_are_as_coarse_as_documented():
    x = np.arange(1, 129)
    for result, exact in zip(
        np.split(_output(run("approximations")), 2), (x**-0.5, 1 / x), strict=True
    ):
        assert 1e-3 < np.abs(result / exact - 1).max() < 4e-3


@pytest.mark.parametrize("table", ["vector_instructions.h", "elementwise_calls.h"])
def test_every_entry_of_a_table_is_tried_and_documented(table):
    names = re.findall(
        r"^JUMAR_SIM_\w+\((\w+),", (ROOT / "sim/include/sim" / table).read_text(), re.M
    )
    assert len(names) > 30
    kernels = "".join(source.read_text() for source in SOURCES)
    page = (ROOT / "docs/reference/simulator.md").read_text()
    assert [name for name in names if not re.search(rf"\b{name}[(<]", kernels)] == []
    assert [name for name in names if f"`{name}`" not in page] == []

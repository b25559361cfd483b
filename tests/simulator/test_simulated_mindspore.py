"""Real MindSpore programs under `jumar sim`."""

import json
import sys
from collections import Counter

import numpy as np
import pytest

from tests.support import ROOT
from tests.support.environments import run, simulated

TRAINER = ROOT / "tests/simulator/mindspore_transformer.py"
QUICK_RUNS = ["pynative:Adam:cross_entropy:swapped", "graph:AdamWeightDecay:sum:swapped"]
SLOW_RUNS = [
    *("pynative:AdamWeightDecay:mse:swapped", "graph:Adam:cross_entropy:swapped"),
    *("pynative:Adam:sum:stock", "graph:AdamWeightDecay:mse:stock"),
]


def report_of(result):
    assert result.returncode == 0, result.stderr[-4000:]
    return json.loads(result.stdout.splitlines()[-1])


@pytest.mark.parametrize(
    "runs", [QUICK_RUNS, pytest.param(SLOW_RUNS, marks=pytest.mark.slow)], ids=["quick", "more"]
)
def test_a_transformer_trains_to_its_cpu_losses(runs, tmp_path):
    """The CPU's losses are those of the stock model, so they owe nothing to Jumar."""
    stock = [":".join(("pynative", *name.split(":")[1:3], "stock")) for name in runs]
    on_cpu = report_of(run(sys.executable, TRAINER, "CPU", *stock, cwd=tmp_path))
    on_ascend = report_of(simulated(sys.executable, TRAINER, "Ascend", *runs, cwd=tmp_path))
    for name, twin in zip(runs, stock, strict=True):
        expected, launches = on_cpu[twin]["losses"], on_ascend[name]["launches"]
        assert expected[-1] < 0.7 * expected[0]
        np.testing.assert_allclose(on_ascend[name]["losses"], expected, rtol=1e-4, err_msg=name)
        if name.endswith("swapped"):
            counts, steps = Counter(op for op, _ in launches), len(expected)
            assert {backend for _, backend in launches} == {"ascend"}
            assert counts["layer_norm"] == counts["layer_norm_backward"] == 3 * steps
            assert counts["layer_norm_gelu"] == counts["layer_norm_gelu_backward"] == steps

"""Real torch programs under `jumar sim`: several ranks, and the allocator's settings."""

import pytest

from tests.support import ROOT
from tests.support.environments import simulated


@pytest.mark.parametrize(
    "start",
    [
        "hccl",
        *(
            pytest.param(start, marks=pytest.mark.slow)
            for start in ("default", "both_devices", "mesh", "transfer_to_npu")
        ),
    ],
)
def test_two_ranks_train_to_the_losses_of_one_process(start):
    launcher = "python", "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"
    program = ROOT / "tests/simulator/two_ranks.py"
    result = simulated(*launcher, "--nproc-per-node=2", program, start, GLOO_SOCKET_IFNAME="lo")
    assert result.returncode == 0, result.stderr[-8000:]
    assert result.stdout.count("all agreed") == 2


def test_expandable_segments_on_each_device():
    """With this common setting, torch_npu reserves addresses before it has a device."""
    script = "import torch; print([torch.ones(3, device=d).sum().item() for d in (1, 0)])"
    result = simulated("python", "-c", script, PYTORCH_NPU_ALLOC_CONF="expandable_segments:True")
    assert (result.returncode, result.stdout) == (0, "[3.0, 3.0]\n"), result.stderr

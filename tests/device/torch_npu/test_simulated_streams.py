"""The simulated device exposes a torch program's missing wait. A real one would only race."""

import re

import pytest
import torch

from jumar.torch import layer_norm

pytestmark = pytest.mark.simulated_only
OPERATORS = {"ours": lambda x: layer_norm(x, 8), "built-in": torch.exp}


@pytest.mark.parametrize("reader", OPERATORS)
@pytest.mark.parametrize("writer", OPERATORS)
def test_a_missing_wait(writer, reader, capfd):
    def run(wait):
        x, side = torch.randn(4, 8).npu(), torch.npu.Stream()
        torch.npu.synchronize()
        hidden = OPERATORS[writer](x)
        if wait:
            side.wait_stream(torch.npu.current_stream())
        with torch.npu.stream(side):
            return OPERATORS[reader](hidden).cpu()

    assert run(wait=True).isfinite().all()
    with pytest.raises(RuntimeError) as failure:
        run(wait=False)
    assert re.search(
        "missing wait: .* may still be writing", str(failure.value) + capfd.readouterr().err
    )
    torch.npu.synchronize()


def test_a_non_blocking_copy_arrives_with_the_wait():
    host = torch.zeros(4, pin_memory=True)
    host.copy_(torch.ones(4).npu(), non_blocking=True)
    assert host.tolist() == [0] * 4
    torch.npu.synchronize()
    assert host.tolist() == [1] * 4

"""What depends on torch_npu's task queue, streams and devices. Run under each TASK_QUEUE_ENABLE."""

import copy
import os
import sys
from importlib.util import find_spec

import pytest
import torch
import transformers
from torch import nn
from torch.nn import functional

import jumar
from jumar.torch import LayerNormGELU, layer_norm, reduce_sum
from tests.support import ROOT

LAST_DEVICE = f"npu:{torch.npu.device_count() - 1}"
# In this release, the back end imports Triton.
HAS_NPUGRAPHS = not torch.__version__.startswith("2.10.") or bool(find_spec("triton"))


def assert_on_the_device(launches):
    assert {(launch.backend, launch.simulated) for launch in launches} == {
        ("ascend", "JUMAR_SIM" in os.environ)
    }


def train(model, device, total):
    torch.manual_seed(1)
    x, target = torch.randn(48, 24).to(device), torch.randn(48, 4).to(device)
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=0.02), []
    for _ in range(12):
        loss = total((model(x) - target) ** 2) / 48
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


@pytest.mark.parametrize("side_stream", [False, True])
@pytest.mark.parametrize("device", ["npu:0", LAST_DEVICE])
def test_training_gives_the_cpus_losses(device, side_stream):
    plain = nn.Sequential(
        *(nn.Linear(24, 40), nn.LayerNorm(40), nn.GELU()),
        *(nn.Linear(40, 33), nn.LayerNorm(33), nn.Linear(33, 4)),
    )
    ours = copy.deepcopy(plain)
    ours[1], ours[2] = LayerNormGELU(40), nn.Identity()
    jumar.swap(ours)
    expected = train(plain, "cpu", torch.sum)
    stream = torch.npu.Stream(device) if side_stream else None
    with jumar.record() as launches, torch.npu.stream(stream):
        losses = train(ours.to(device), device, reduce_sum)
    assert_on_the_device(launches)
    assert len(launches) == 12 * 5
    assert expected[-1] < expected[0] / 2
    torch.testing.assert_close(losses, expected, rtol=2e-4, atol=0)


def test_the_swapped_distilbert_classifies_as_on_the_cpu():
    sys.path.insert(0, str(ROOT / "examples"))
    from sentiment import CHECKPOINT, SENTENCES

    model = transformers.AutoModelForSequenceClassification.from_pretrained(CHECKPOINT).eval()
    tokens = transformers.AutoTokenizer.from_pretrained(CHECKPOINT)(
        SENTENCES, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        expected = model(**tokens).logits
        assert len(jumar.swap(model).swapped) == 13
        with jumar.record() as launches:
            logits = model.to("npu")(**tokens.to("npu")).logits
    assert_on_the_device(launches)
    assert len(launches) == 13
    assert expected.argmax(1).tolist() == [1, 0, 1, 0, 1, 0]
    torch.testing.assert_close(logits.cpu(), expected, rtol=0, atol=2e-3)


def test_the_tensors_device_is_used_and_not_the_current_one():
    x = torch.tensor([1.5, 0, 0, 0], device=LAST_DEVICE)
    with torch.npu.device(0):
        y = layer_norm(x, 4)
        assert torch.npu.current_device() == 0
    assert y.device == x.device
    assert y.tolist() == pytest.approx([1.732, -0.577, -0.577, -0.577], abs=1e-3)


def test_a_launch_waits_for_the_queue_before_it():
    """The input is the last of many copies, each still in the queue."""
    source = torch.randn(64, 600)
    x = source.npu()
    for _ in range(30):
        x = x.t().contiguous()
    torch.testing.assert_close(layer_norm(x, 600).cpu(), functional.layer_norm(source, [600]))


def test_a_long_queue_holds_no_tensors():
    x = torch.randn(256, 1024).npu()
    torch.npu.synchronize()
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    for _ in range(60):
        x = layer_norm(x, 1024)
    assert torch.npu.max_memory_allocated() - before < 4 * x.nbytes
    assert x.cpu().std().item() == pytest.approx(1, abs=1e-3)


def test_workspace_on_two_streams_at_once():
    x = torch.randn(2, 3, 30001)
    inputs, streams = x.npu(), [torch.npu.Stream(), torch.npu.Stream()]
    results = []
    for index in (0, 1, 0, 1):
        streams[index].wait_stream(torch.npu.default_stream())
        with torch.npu.stream(streams[index]):
            results.append(layer_norm(inputs[index], 30001))
    torch.npu.synchronize()
    torch.testing.assert_close(torch.stack(results[2:]).cpu(), functional.layer_norm(x, [30001]))


def test_bad_input_is_refused_before_anything_is_queued():
    x = torch.randn(4, 8).npu()
    with pytest.raises(ValueError, match=r"weight must have normalized_shape \(8,\)"):
        layer_norm(x, 8, torch.ones(7).npu())
    with pytest.raises(ValueError, match="weight must be on npu:0, as x is, got cpu"):
        layer_norm(x, 8, torch.ones(8))
    with pytest.raises(ValueError, match="weight must be on cpu, as x is, got npu:0"):
        layer_norm(x.cpu(), 8, torch.ones(8).npu())
    torch.testing.assert_close(layer_norm(x, 8).cpu(), functional.layer_norm(x.cpu(), [8]))


# torch_npu cannot capture under the other mode.
if os.environ.get("TASK_QUEUE_ENABLE") != "2":

    @pytest.mark.parametrize("width", [96, 20001])
    def test_a_captured_graph_replays_on_new_data(width):
        x, weight = torch.zeros(5, width, device="npu"), torch.randn(width).npu()

        def function(x, weight, norm, total):
            return total(norm(x * 2, [width], weight), 0)

        graph = torch.npu.NPUGraph()
        function(x, weight, layer_norm, reduce_sum)
        with torch.npu.graph(graph):
            y = function(x, weight, layer_norm, reduce_sum)
        for _ in range(2):
            x.copy_(values := torch.randn(5, width))
            graph.replay()
            expected = function(values, weight.cpu(), functional.layer_norm, torch.sum)
            torch.testing.assert_close(y.cpu(), expected, rtol=1e-4, atol=1e-4)

    @pytest.mark.parametrize("compiler", ["aot_eager", *["npugraphs"] * HAS_NPUGRAPHS])
    def test_compiling(compiler):
        model = nn.Sequential(nn.Linear(16, 32), LayerNormGELU(32), nn.Linear(32, 8))
        on_npu = copy.deepcopy(model).npu()
        torch.compiler.reset()
        compiled = torch.compile(on_npu, backend=compiler, fullgraph=True)
        for step in range(4):
            x = torch.randn(6, 16)
            model.zero_grad()
            on_npu.zero_grad()
            model(x).square().sum().backward()
            with jumar.record() as launches:
                y = compiled(x.npu())
                y.square().sum().backward()
            if step == 0:
                assert_on_the_device(launches)
            torch.testing.assert_close(y.cpu(), model(x), rtol=1e-4, atol=1e-4)
            for ours, theirs in zip(on_npu.parameters(), model.parameters(), strict=True):
                torch.testing.assert_close(ours.grad.cpu(), theirs.grad, rtol=1e-4, atol=1e-4)

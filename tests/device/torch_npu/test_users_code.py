"""Code that was written for an NPU, as it is."""

import copy
import sys

import pytest
import torch
import torch_npu
from torch import nn
from transformers import AutoModelForCausalLM

import jumar
from tests.device.torch_npu.test_torch_queue import HAS_NPUGRAPHS
from tests.support.calls import with_gradients
from tests.support.environments import run
from tests.swap.test_swap_recognition import Custom, CustomNorm, rms
from tests.torch.test_compile_backend import Fusing
from tiny_models import build


def assert_swap_changes_nothing(layer, expected, dtype=torch.float32):
    """The layer is swapped on the host, and then moved."""
    twin = copy.deepcopy(layer)
    assert jumar.swap(twin).swapped
    for device, backend in expected.items():
        x, dy = (torch.randn(2, 4, 16) * torch.tensor([0.02, 1]).view(2, 1, 1)).to(device, dtype)
        theirs = with_gradients(layer.to(device, dtype), [x], dy)
        with jumar.record() as launches:
            ours = with_gradients(twin.to(device, dtype), [x], dy)
        tolerance = 1e-4 if dtype == torch.float32 else 2e-2
        for pair in zip(ours, theirs, strict=True):
            torch.testing.assert_close(*(t.cpu() for t in pair), rtol=tolerance, atol=tolerance)
        assert {launch.backend for launch in launches} == {backend}


class DiffusersNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.eps = nn.Parameter(torch.rand(16)), 1e-6

    def forward(self, x):
        import torch_npu

        if self.weight.dtype in [torch.float16, torch.bfloat16]:
            x = x.to(self.weight.dtype)
        return torch_npu.npu_rms_norm(x, self.weight, epsilon=self.eps)[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_layer_that_calls_the_vendors_rms_norm(dtype):
    assert_swap_changes_nothing(DiffusersNorm(), {"npu": "ascend"}, dtype)


@pytest.mark.parametrize(
    "formula",
    [
        lambda s, x: rms(x, 1e-3 if x.device.type == "npu" else 1e-6) * s.w,
        lambda s, x: rms(x, 1e-3 if x.is_npu else 1e-6) * s.w,
        lambda s, x: rms(x, 1e-6 if s.w.is_cpu else 1e-3) * s.w,
        lambda s, x: rms(x, 1e-3 if str(x.device) == "npu:1" else 1e-6) * s.w,
        lambda s, x: rms(x, torch.tensor(1e-3, device=x.device)) * s.w,
        lambda s, x: torch_npu.npu_rms_norm(x, s.w, 1e-3)[0] if x.is_npu else rms(x) * s.w,
    ],
)
def test_a_layer_that_branches_on_the_device(formula):
    second = {"npu:1": "ascend"} if torch.npu.device_count() > 1 else {}
    assert_swap_changes_nothing(Custom(formula, "w"), {"cpu": "cpu", "npu": "ascend", **second})


def test_a_layer_that_is_a_norm_on_one_device_only():
    layer = Custom(lambda s, x: x * 2 if x.is_npu else rms(x))
    assert_swap_changes_nothing(layer, {"npu": "reference", "cpu": "cpu"})


def test_a_layer_that_chooses_a_device_is_left_alone():
    assert "device of its own" in jumar.swap(CustomNorm(lambda s, x: rms(x).to("cpu"))).skipped[""]


def test_a_compiled_layer_that_branches_on_the_device():
    torch.compiler.reset()
    layer, x = Custom(lambda s, x: rms(x, 1.0 if x.is_npu else 1e-6)), torch.randn(4, 16).npu()
    expected = layer(x).cpu()
    jumar.swap(layer)
    with jumar.record() as launches:
        y = torch.compile(layer, backend="aot_eager", fullgraph=True)(x)
    torch.testing.assert_close(y.cpu(), expected)
    assert [launch.backend for launch in launches] == ["ascend"]


def test_a_model_moves_between_npus():
    layer = nn.LayerNorm(8).npu().to(f"npu:{torch.npu.device_count() - 1}")
    assert layer.weight.cpu().tolist() == [1] * 8


def test_transfer_to_npu():
    script = """
import sys
sys.modules["triton"] = None  # With NVIDIA's Triton, Dynamo would take the NPU for a GPU.
import torch, torch_npu, jumar
from torch_npu.contrib import transfer_to_npu

class Ported(torch.nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + (1.0 if x.is_cuda else 1e-6))

model, x = torch.nn.Sequential(torch.nn.LayerNorm(32), Ported()).cuda(), torch.randn(4, 32).cuda()
expected = model(x).cpu()
jumar.swap(model)
with jumar.record() as launches:
    torch.testing.assert_close(model(x).cpu(), expected)
    torch.compile(jumar.torch.gelu, backend="aot_eager", fullgraph=True)(x.half())
print([launch.backend for launch in launches])
"""
    result = run(sys.executable, "-c", script)
    assert result.stdout.endswith("['ascend', 'ascend', 'ascend']\n"), result.stderr
    assert "nvidia" not in result.stderr


def block(x, weight):
    return torch.rms_norm(x + x * x, [16], weight, 1e-6) * 2


@pytest.mark.parametrize(
    "options",
    [{"backend": "jumar", "mode": "reduce-overhead"}, {"backend": "npugraph_ex"}],
    ids=["reduce-overhead", "npugraph_ex"],
)
def test_a_graph_is_captured_and_replayed(options):
    """`record` sees launches, and no replay."""
    torch.compiler.reset()
    if options["backend"] == "npugraph_ex" and torch.__version__ < "2.10":
        # There it is part of torchair, which cannot be imported without CANN's graph engine.
        options = {"backend": "npugraphs"}
    layer, weight = nn.RMSNorm(16, 1e-6).npu(), torch.ones(16).npu()
    jumar.swap(layer)
    compiled = torch.compile(lambda x: layer(x + x * x) * 2, fullgraph=True, **options)
    counts = []
    if "mode" in options and not HAS_NPUGRAPHS:
        with pytest.raises(RuntimeError, match="Cure: install triton-ascend"), torch.no_grad():
            compiled(weight.expand(4, 16))
        return
    for _ in range(5):
        x = torch.randn(4, 16).npu()
        with torch.no_grad(), jumar.record() as launches:
            y = compiled(x).cpu()
        torch.testing.assert_close(y, block(x, weight).cpu())
        counts.append(len(launches))
    assert (counts[0] > 0, counts[-1]) == (True, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"mode": "max-autotune"}, "got 'max-autotune'"), ({"options": {"a": 1}}, "no options")],
)
def test_what_the_back_end_cannot_honour_on_an_npu_is_refused(options, words):
    torch.compiler.reset()
    compiled = torch.compile(block, backend="jumar", **options)
    with pytest.raises(RuntimeError, match=words):
        compiled(torch.ones(4, 16).npu(), torch.ones(16).npu())


def test_every_residual_add_of_qwen3_is_fused():
    """The last sum has no other reader, so it is passed as `residual=` and never written."""
    torch.compiler.reset()
    model, inputs = build("qwen3", AutoModelForCausalLM)
    inputs, fusing = {name: tensor.npu() for name, tensor in inputs.items()}, Fusing()
    with torch.no_grad():
        expected = model.npu()(**inputs).logits.cpu()
        logits = torch.compile(model, backend=fusing)(**inputs).logits.cpu()
    torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)
    assert fusing.calls["add_rms_norm"] + fusing.calls["rms_norm+"] == 2 * len(model.model.layers)

"""The fused head and loss in MindSpore, on the host and on Ascend."""

import mindspore
import numpy as np
import pytest
import torch
from mindspore import Parameter, Tensor, nn
from torch.nn import functional

import jumar
from jumar._operators import losses
from jumar.mindspore import cross_entropy, linear_cross_entropy, rms_norm
from tests.support import calls
from tests.support.mindspore_calls import in_mode, with_gradients

pytestmark = pytest.mark.usefixtures("mindspore_directory")


class Head(nn.Cell):
    def __init__(self, labels, reduction):
        super().__init__()
        self.labels, self.reduction = Tensor(labels.numpy()), reduction

    def construct(self, x, weight, bias):
        return linear_cross_entropy(x, weight, self.labels, bias, reduction=self.reduction)


@pytest.mark.parametrize(("mode", "reduction"), [("pynative", "none"), ("graph", "mean")])
def test_the_fused_head_gives_torchs_loss_and_gradients(monkeypatch, mode, reduction):
    monkeypatch.setattr(losses, "_LEAST_ROWS", 1)
    monkeypatch.setattr(losses, "_LEAST_ELEMENTS", 1)
    torch.manual_seed(0)
    tensors, labels = [torch.randn(size) for size in ((13, 4), (101, 4), (101,))], torch.arange(13)
    labels[::5] = -100
    dy = torch.linspace(-1, 2, 13) if reduction == "none" else torch.tensor(0.75)
    *given, sensitivity = (Tensor(t.numpy()) for t in (*tensors, dy))
    with in_mode(mode, Head(labels, reduction)) as cell, jumar.record() as launches:
        results = with_gradients(cell, given, sensitivity)
    assert [launch.op for launch in launches].count("cross_entropy_backward") == 2

    def unfused(*operands):
        return functional.cross_entropy(functional.linear(*operands), labels, reduction=reduction)

    for result, expected in zip(results, calls.with_gradients(unfused, tensors, dy), strict=True):
        np.testing.assert_allclose(result.asnumpy(), expected.detach(), 1e-5, 1e-5)


class NormAndHead(nn.Cell):
    def __init__(self, labels):
        super().__init__()
        self.labels = Tensor(labels.numpy())

    def construct(self, x, weight):
        return linear_cross_entropy(rms_norm(x, 4, eps=1e-6), weight, self.labels)


@pytest.mark.parametrize("backend_name", ["auto", "reference"])
def test_a_graph_differentiates_the_fused_head_after_another_operator(backend_name):
    tensors, labels, dy = [torch.randn(5, 4), torch.randn(9, 4)], torch.arange(5), torch.tensor(1.0)
    *given, sensitivity = (Tensor(t.numpy()) for t in (*tensors, dy))
    with jumar.backend(backend_name), in_mode("graph", NormAndHead(labels)) as cell:
        results = with_gradients(cell, given, sensitivity)

    def unfused(x, weight):
        return functional.cross_entropy(functional.rms_norm(x, [4], eps=1e-6) @ weight.T, labels)

    for result, expected in zip(results, calls.with_gradients(unfused, tensors, dy), strict=True):
        np.testing.assert_allclose(result.asnumpy(), expected.detach(), 1e-5, 1e-5)


class BothLosses(nn.Cell):
    def __init__(self, weight):
        super().__init__()
        self.weight = Parameter(Tensor(weight.numpy()))

    def construct(self, x, logits, labels):
        return linear_cross_entropy(x, self.weight, labels), cross_entropy(logits, labels)


@pytest.mark.parametrize("mode", ["pynative", "graph"])
def test_inside_a_float16_cell_the_losses_are_added_in_float32(mode):
    """Their sum is more than float16 holds."""
    x, weight, labels = 60 * torch.randn(2000, 4), torch.randn(9, 4), torch.randint(9, (2000,))
    logits = x @ weight.T
    expected = functional.cross_entropy(logits, labels).item()
    assert expected * len(labels) > 65504
    with in_mode(mode, BothLosses(weight).to_float(mindspore.float16)) as cell:
        results = cell(*(Tensor(t.numpy()) for t in (x, logits, labels)))
    assert [float(loss) for loss in results] == pytest.approx([expected] * 2, rel=2e-3)

"""The fused head and loss in MindSpore, on the host and on Ascend."""

import numpy as np
import pytest
import torch
from mindspore import Tensor, nn
from torch.nn import functional

import jumar
from jumar._operators import losses
from jumar.mindspore import linear_cross_entropy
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

"""Swapped transformers models on the CUDA kernels. They are built from configs, with no network."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

import jumar
from tests.support.environments import CUDA_ON_HOST
from tiny_models import build

DEVICE = "cpu" if CUDA_ON_HOST else "cuda"


@pytest.mark.parametrize(
    ("architecture", "head"),
    [
        ("qwen3", AutoModelForCausalLM),
        ("gpt2", AutoModelForCausalLM),
        ("bert", AutoModelForMaskedLM),
    ],
)
def test_a_swapped_model_has_the_same_logits_and_gradients(monkeypatch, architecture, head):
    def outcome(model, tokens):
        result = model(tokens, labels=tokens)
        gradients = torch.autograd.grad(result.loss, list(model.parameters()))
        return result.logits.detach(), torch.cat([gradient.flatten() for gradient in gradients])

    model, inputs = build(architecture, head)
    model, tokens = model.to(DEVICE), inputs["input_ids"][:1, :8].to(DEVICE)
    expected = outcome(model, tokens)
    report = jumar.swap(model)
    if CUDA_ON_HOST:
        from tests.device.cuda.detour import take_calls_to_cuda

        take_calls_to_cuda(monkeypatch)
    with jumar.record() as launches:
        results = outcome(model, tokens)
    assert {launch.backend for launch in launches} == {"cuda"}
    others = len(report.glus) + 2 * len(report.rotaries) + len(report.losses)
    assert len(launches) == 2 * (len(report.swapped) + others)
    for result, truth in zip(results, expected, strict=True):
        assert (result - truth).norm() <= 1e-5 * truth.norm()

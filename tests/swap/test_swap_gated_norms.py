"""A swapped gated norm gives what the layer's own code gives."""

import pickle

import pytest
import torch
import transformers
from torch import nn
from transformers.models.mamba2.modeling_mamba2 import Mamba2RMSNormGated
from transformers.models.qwen3_next.modeling_qwen3_next import Qwen3NextRMSNormGated

import jumar
from tests.swap.sites import assert_agree, compare, kernels, leaf, results, swapped, trained
from tiny_models import build

GATED_NORMS = {
    "gate first": lambda: Mamba2RMSNormGated(16, 16),
    "gate last": lambda: Qwen3NextRMSNormGated(16),
}


def randomised(norm):
    nn.init.normal_(norm.weight)
    return norm


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("order", GATED_NORMS)
def test_a_gated_norm_is_one_kernel(backend, order, dtype):
    norm = randomised(GATED_NORMS[order]()).to(dtype)
    ran = compare(norm, swapped(norm), leaf(2, 3, 16, dtype=dtype), leaf(2, 3, 16, dtype=dtype))
    assert ran == {"gated_rms_norm": 1, "gated_rms_norm_backward": 1}


@pytest.mark.parametrize("order", GATED_NORMS)
def test_a_gated_norm_under_autocast_after_copying(order):
    norm = randomised(GATED_NORMS[order]())
    twin = pickle.loads(pickle.dumps(swapped(norm)))
    x, gate = leaf(3, 16, dtype=torch.bfloat16), leaf(3, 16, dtype=torch.bfloat16)
    with torch.autocast("cpu"), jumar.record() as launches:
        found, expected = twin(x, gate=gate), norm(x, gate=gate)
    assert found.dtype == expected.dtype
    assert_agree([found.bfloat16()], [expected.bfloat16()])
    assert kernels(launches) == {"gated_rms_norm": 1}


def test_a_gated_norm_runs_its_own_code_where_ours_would_differ():
    norm = randomised(Mamba2RMSNormGated(16, 16))
    twin = swapped(norm)
    assert not compare(norm, twin, leaf(3, 16))
    assert not compare(norm, twin, leaf(3, 16), leaf(1, 16))
    norm.group_size = twin.group_size = 4
    assert not compare(norm, twin, leaf(3, 16), leaf(3, 16))
    assert list(jumar.swap(norm).skipped) == [""]


def test_inputs_that_need_no_gradient_may_change_afterwards():
    def run(model, x, gate):
        def call(x, gate):
            return model(x, gate) + gate.add_(1)

        return results(model, x, gate.clone(), call=call)

    norm = randomised(Qwen3NextRMSNormGated(16))
    ran = compare(norm, swapped(norm), leaf(3, 16), torch.randn(3, 16), run=run)
    assert ran["gated_rms_norm"] == 1


class GateOnTheLeft(nn.RMSNorm):
    def forward(self, x, gate):
        return nn.functional.silu(gate) * super().forward(x)


def test_the_result_keeps_the_layout_of_a_permuted_gate():
    norm, x, gate = GateOnTheLeft(16, 1e-6), torch.randn(3, 16), torch.randn(16, 3).T
    twin = swapped(norm)
    assert compare(norm, twin, x, gate.contiguous())["gated_rms_norm"] == 1
    assert twin(x, gate).stride() == norm(x, gate).stride()


def test_a_gated_norm_follows_its_activation_and_eps():
    for name, value in (("activation", "sigmoid"), ("variance_epsilon", 0.5)):
        norm = randomised(Qwen3NextRMSNormGated(16))
        twin = swapped(norm)
        setattr(norm, name, value)
        setattr(twin, name, value)
        compare(norm, twin, leaf(3, 16), leaf(3, 16))


@pytest.mark.parametrize("architecture", ["mamba2", "qwen3_next"])
def test_the_gated_norms_of_transformers(architecture):
    model, inputs = build(architecture, transformers.AutoModelForCausalLM)
    twin, ids = swapped(model), inputs["input_ids"][:1, :8]
    with jumar.record() as launches:
        found = trained(twin, ids)
    torch.testing.assert_close(found, trained(model, ids))
    count = sum("Gated" in type(m).__name__ and not list(m.children()) for m in model.modules())
    ran = kernels(launches)
    assert ran["gated_rms_norm"] == ran["gated_rms_norm_backward"] == count > 0

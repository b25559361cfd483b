"""RMSNorm where other libraries have gone wrong, and the options that copy a model's arithmetic."""

from math import inf, nan

import pytest
import torch
from torch.nn import functional
from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm

import jumar
from jumar.torch import add_rms_norm, rms_norm
from tests.support.calls import TORCH_DTYPES, forms_of, repeated, with_gradients
from tests.support.strategy_cases import EVERY_NORM_STRATEGY

pytestmark = pytest.mark.usefixtures("small_machine")
FORMS = forms_of("rms_norm")
every_form = pytest.mark.parametrize("rms_norm", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize("shape", [(1, 2), *EVERY_NORM_STRATEGY], ids=str)
@pytest.mark.parametrize(
    ("value", "dtype"), [(60000, torch.float16), (1e30, torch.float32), (1e30, torch.bfloat16)]
)
def test_squares_do_not_overflow(backend, rms_norm, shape, dtype, value):
    x = repeated([value, -value], shape, dtype)
    y, dx = with_gradients(lambda x: rms_norm(x, shape[1]), [x], torch.randn_like(x))
    torch.testing.assert_close(y, repeated([1, -1], shape, dtype), rtol=3e-7, atol=0)
    assert dx.isfinite().all()


@every_form
@pytest.mark.parametrize("shape", [(4096, 2), (1024, 1200), (320, 4100), (3, 9000)], ids=str)
def test_the_weights_gradient_is_summed_in_float32(backend, rms_norm, shape):
    x, weight = repeated([1, -1], shape, torch.bfloat16), torch.ones(shape[1], dtype=torch.bfloat16)
    dy = torch.ones_like(x)
    if shape[0] == 3:
        dy[0] = 256
    dweight = with_gradients(lambda x, w: rms_norm(x, shape[1], w, 0), [x, weight], dy)[2]
    total = dy[:, 0].float().sum().item()
    assert dweight.tolist() == [total, -total] * (shape[1] // 2)


@every_form
@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
@pytest.mark.parametrize("shape", EVERY_NORM_STRATEGY[:-1], ids=str)
def test_inf_and_nan_spoil_what_they_do_in_torch(backend, rms_norm, shape, dtype):
    x = torch.randn(shape).to(dtype)
    clean = rms_norm(x, shape[1])
    x[0, 0], x[1, -1] = nan, -inf
    y, expected = rms_norm(x, shape[1]), functional.rms_norm(x[:2].double(), shape[1:])
    torch.testing.assert_close(y[:2].double(), expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(y[2:], clean[2:])


def test_the_default_eps_is_that_of_float32(backend):
    x = torch.full((4,), 0.001, dtype=torch.bfloat16)
    for y in (rms_norm(x, 4), jumar.torch.RMSNorm(4)(x), add_rms_norm(x, x * 0, 4)[0]):
        assert y.tolist() == pytest.approx([0.9453] * 4, abs=1e-4)


@every_form
def test_a_worked_gradient(backend, rms_norm):
    x, ones = torch.tensor([[3.0, 4.0]] * 2), torch.ones(2)
    _, dx, dweight = with_gradients(lambda x, w: rms_norm(x, 2, w, 0), [x, ones], torch.ones(2, 2))
    assert dx[0].tolist() == pytest.approx([0.0453, -0.0339], abs=1e-4)
    assert (dweight / 2).tolist() == pytest.approx([0.8485, 1.1314], abs=1e-4)


@every_form
def test_the_offset_is_added_to_a_weight_if_there_is_one(backend, rms_norm):
    x = torch.tensor([[3.0, 4.0]] * 2)
    for weight in (torch.zeros(2), None):
        y = rms_norm(x, 2, weight, 0, weight_offset=1.0)
        assert y[0].tolist() == pytest.approx([0.8485, 1.1314], abs=1e-4)


def ulps_apart(a, b):
    def ordered(t):
        bits = t.view(torch.int16).int()
        return torch.where(bits < 0, -(bits & 0x7FFF), bits)

    return (ordered(a) - ordered(b)).abs()


MODELS = {
    "Llama": (LlamaRMSNorm, {"round_before_weight": True}),
    "Gemma": (GemmaRMSNorm, {"weight_offset": 1.0}),
    "T5": (T5LayerNorm, {"round_before_weight": True}),
}


def model_and_input(layer_class, width, weight_dtype):
    layer = layer_class(width, eps=1e-6).to(weight_dtype).requires_grad_(False)
    layer.weight.add_(torch.randn(width) * 0.3)
    return layer, (torch.randn(2, 200_000 // width, width) * 3 + 0.5).bfloat16()


@pytest.mark.parametrize("width", [576, 12288])
@pytest.mark.parametrize("form", ["plain", "add", "columns"])
@pytest.mark.parametrize("model", MODELS)
def test_bfloat16_has_the_bits_of_the_models_own_class(backend, simd_level, model, form, width):
    layer_class, options = MODELS[model]
    layer, (x, residual) = model_and_input(layer_class, width, torch.bfloat16)
    total = x + residual
    if form == "add":
        y = add_rms_norm(x, residual, width, layer.weight, 1e-6, **options)[0]
    else:
        y = FORMS[form](total, width, layer.weight, 1e-6, **options)
    distance = ulps_apart(y.contiguous(), layer(total))
    assert (distance == 0).float().mean() >= 0.999
    assert distance.max() <= 2


@pytest.mark.parametrize(("layer_class", "rounds"), [(LlamaRMSNorm, True), (T5LayerNorm, False)])
def test_a_float32_weight_promotes_the_models_result(backend, layer_class, rounds):
    layer, (x, _) = model_and_input(layer_class, 512, torch.float32)
    y = rms_norm(x, 512, layer.weight, 1e-6, round_before_weight=rounds, out_dtype=torch.float32)
    assert torch.isclose(y, layer(x), rtol=1e-6, atol=0).float().mean() >= 0.999


def test_without_the_option_llamas_bits_differ(backend):
    layer, (x, _) = model_and_input(LlamaRMSNorm, 512, torch.bfloat16)
    assert (rms_norm(x, 512, layer.weight, 1e-6) != layer(x)).float().mean() > 0.2

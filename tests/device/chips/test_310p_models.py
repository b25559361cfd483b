"""Whole models in float16 on a simulated 310P, and the calls that it has no kernels for."""

import sys

import pytest
import torch
import transformers

import jumar
from jumar._operators import OPERATORS
from jumar.torch import _functions, _losses
from tests.device.detour import take_calls_to
from tests.support import ROOT
from tests.support.calls import check_case
from tests.support.families import cases_of, label
from tiny_models import build

# On this chip torch_npu compiles its operators and uses private formats, unless it is told not to.
torch.npu.set_compile_mode(jit_compile=False)
torch.npu.config.allow_internal_format = False


def logits_on_the_device(model, inputs):
    jumar.swap(model)
    with torch.no_grad(), jumar.record() as launches:
        logits = model.half().to("npu")(**{k: v.to("npu") for k, v in inputs.items()}).logits
    assert {launch.backend for launch in launches} == {"ascend"}
    return logits.float().cpu(), [launch.op for launch in launches]


def test_the_swapped_distilbert_classifies_as_on_the_cpu():
    sys.path.insert(0, str(ROOT / "examples"))
    from sentiment import CHECKPOINT, SENTENCES

    model = transformers.AutoModelForSequenceClassification.from_pretrained(CHECKPOINT).eval()
    tokens = transformers.AutoTokenizer.from_pretrained(CHECKPOINT)(
        SENTENCES, padding=True, return_tensors="pt"
    )
    with torch.no_grad():
        expected = model(**tokens).logits
    logits, operators = logits_on_the_device(model, tokens)
    assert operators == ["layer_norm"] * 13
    assert logits.argmax(1).tolist() == [1, 0, 1, 0, 1, 0]
    torch.testing.assert_close(logits, expected, rtol=0, atol=2e-2)


def test_a_swapped_qwen3_gives_the_cpus_logits():
    model, inputs = build("qwen3", transformers.AutoModelForCausalLM)
    with torch.no_grad():
        expected = model(**inputs).logits
    logits, operators = logits_on_the_device(model, inputs)
    assert set(operators) == {"rms_norm", "rotary", "swiglu"}
    torch.testing.assert_close(logits, expected, rtol=0, atol=5e-3 * expected.abs().max())


@pytest.fixture
def on_the_device(monkeypatch):
    take_calls_to("npu", monkeypatch)
    monkeypatch.setattr(_losses, "run", _functions.run)


def case_list(dtype):
    return [
        c
        for name in OPERATORS
        for c in cases_of([name], OPERATORS[name].examples.adapt((6, 40)), dtype)
    ]


@pytest.mark.parametrize("case", case_list("float16"), ids=label)
def test_the_backward_pass_takes_the_formula(case, on_the_device):
    launches = check_case(case)
    expected = ["ascend"] + ["reference"] * case.operator.backward_kernel
    assert [launch.backend for launch in launches] == expected


@pytest.mark.parametrize("case", case_list("bfloat16"), ids=label)
def test_bfloat16_takes_the_formula(case, on_the_device):
    assert {launch.backend for launch in check_case(case)} == {"reference"}

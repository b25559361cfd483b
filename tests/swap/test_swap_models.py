"""Swapped transformers models, and the libraries around them."""

import copy

import accelerate
import peft
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForMaskedLM

import architectures
import causal_models
import checkpoints
import jumar
from tests.support import ROOT
from tiny_models import ARCHITECTURES, CAUSAL_MODELS, build


@pytest.mark.slow
def test_every_architecture_of_the_sweep():
    outcomes = {name: architectures.examine(name) for name in ARCHITECTURES}
    page = (ROOT / "docs/figures/models.md").read_text()
    for name, outcome in outcomes.items():
        assert outcome.backends == {"cpu"}, name
        assert outcome.error_ratios, name
        assert all(r <= architectures.LARGEST_ERROR_RATIO for r in outcome.error_ratios), name
        assert set(outcome.swapped) == set(outcome.norms), name
        assert f"| {name} |" in page


def test_every_causal_model_of_the_sweep():
    outcomes = {name: causal_models.examine(name) for name in CAUSAL_MODELS}
    assert [name for name, outcome in outcomes.items() if not causal_models.agrees(outcome)] == []
    assert all(outcome.is_fused for outcome in outcomes.values())
    page = (ROOT / "docs/figures/models.md").read_text()
    assert "{} of {} sites".format(*causal_models.share_on_kernels([*outcomes.values()])) in page


@pytest.mark.parametrize(
    "name",
    [
        name if checkpoint.is_small else pytest.param(name, marks=pytest.mark.slow)
        for name, checkpoint in checkpoints.CHECKPOINTS.items()
    ],
)
def test_a_real_checkpoint(name):
    assert checkpoints.examine(name).faults == []


def llama():
    return build("llama", AutoModelForCausalLM)


# The model has five norms, and each of its two layers has two rotations and one gated product.
NORMS, LAUNCHES = 5, 5 + 2 * 3


def count_launches(function, **inputs):
    with jumar.record() as launches:
        function(**inputs)
    return len(launches)


@pytest.mark.parametrize(
    ("architecture", "auto_class"),
    [("llama", AutoModelForCausalLM), ("bert", AutoModelForMaskedLM)],
)
def test_training_follows_the_same_curve(backend, architecture, auto_class):
    def losses(swaps):
        model, inputs = build(architecture, auto_class)
        optimiser, history = torch.optim.AdamW(model.train().parameters(), 3e-3), []
        if swaps:
            jumar.swap(model)
        for _ in range(25):
            optimiser.zero_grad()
            (loss := model(**inputs, labels=inputs["input_ids"]).loss).backward()
            optimiser.step()
            history.append(loss.item())
        return history

    expected = losses(swaps=False)
    assert expected[-1] < expected[0] / 2
    assert losses(swaps=True) == pytest.approx(expected, rel=1e-4)


def test_save_pretrained_and_tied_weights(tmp_path):
    model, inputs = build("gemma", AutoModelForCausalLM)
    model.save_pretrained(tmp_path / "plain")
    jumar.swap(model, example_inputs=inputs)
    model.save_pretrained(tmp_path / "swapped")
    assert model.lm_head.weight is model.model.embed_tokens.weight
    for file in (tmp_path / "plain").iterdir():
        assert file.read_bytes() == (tmp_path / "swapped" / file.name).read_bytes()
    loaded = AutoModelForCausalLM.from_pretrained(tmp_path / "swapped")
    assert (count_launches(loaded, **inputs), count_launches(model, **inputs)) == (0, LAUNCHES)


def test_an_example_leaves_a_cache_of_rotations_as_it_was():
    config = llama()[0].config
    config.max_position_embeddings = 8
    config.rope_parameters |= {"rope_type": "dynamic", "factor": 4.0}
    plain, tokens = AutoModelForCausalLM.from_config(config), torch.randint(50, (1, 32))
    model = copy.deepcopy(plain)
    jumar.swap(model, example_inputs={"input_ids": tokens, "output_hidden_states": True})
    results = (each(tokens, output_hidden_states=True).hidden_states for each in (model, plain))
    torch.testing.assert_close(*results)


def test_generate_and_hidden_states(backend):
    model, inputs = llama()

    def results():
        hidden = model(**inputs, output_hidden_states=True).hidden_states
        return model.generate(**inputs, max_new_tokens=8, do_sample=False), hidden

    expected = results()
    jumar.swap(model)
    torch.testing.assert_close(results(), expected)


@pytest.mark.parametrize("reentrant", [False, True])
def test_gradient_checkpointing(backend, reentrant):
    plain, inputs = llama()
    model = copy.deepcopy(plain).train()
    jumar.swap(model)
    model.gradient_checkpointing_enable({"use_reentrant": reentrant})
    with jumar.record() as launches:
        for each in (plain, model):
            each(**inputs, labels=inputs["input_ids"]).loss.backward()
    # The loss is one more launch each way, and the checkpoints repeat all but the last norm.
    assert len(launches) == 2 * (LAUNCHES + 1) + LAUNCHES - 1
    torch.testing.assert_close(*([p.grad for p in each.parameters()] for each in (model, plain)))


@pytest.mark.parametrize("swaps_first", [False, True])
def test_lora_with_trained_norms(backend, swaps_first):
    def gradients(swaps):
        model, inputs = llama()
        if swaps and swaps_first:
            jumar.swap(model)
        config = peft.LoraConfig(target_modules=["q_proj"], modules_to_save=["input_layernorm"])
        model = peft.get_peft_model(model, config)
        if swaps and not swaps_first:
            jumar.swap(model)
        assert count_launches(model, **inputs) == LAUNCHES * swaps
        model(**inputs, labels=inputs["input_ids"]).loss.backward()
        return {name: p.grad for name, p in model.named_parameters() if p.requires_grad}

    torch.testing.assert_close(gradients(swaps=True), gradients(swaps=False))


@pytest.mark.parametrize("swaps_first", [False, True])
def test_offloading_to_disk(tmp_path, swaps_first):
    model, inputs = llama()
    expected = model(**inputs).logits
    if swaps_first:
        jumar.swap(model)
    accelerate.disk_offload(model, tmp_path, torch.device("cpu"))
    assert model.model.norm.weight.is_meta
    if not swaps_first:
        assert len(jumar.swap(model, example_inputs=inputs).ran) == NORMS
    with jumar.record() as launches:
        torch.testing.assert_close(model(**inputs).logits, expected)
    assert [launch.backend for launch in launches] == ["cpu"] * LAUNCHES
    jumar.restore(model)
    assert count_launches(model, **inputs) == 0
    assert torch.equal(model(**inputs).logits, expected)


def test_export(backend):
    model, inputs = llama()
    inputs |= {"use_cache": False}
    expected = model(**inputs).logits
    jumar.swap(model)
    exported = torch.export.export(model, (), inputs).module()
    assert count_launches(exported, **inputs) == NORMS
    torch.testing.assert_close(exported(**inputs).logits, expected)

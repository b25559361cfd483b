"""Swap the norms of ten real checkpoints, and compare their outputs. It downloads 3.1 GB."""

import sys
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import transformers

import jumar
from tiny_models import true_norms

PROMPT = "The quickest way to the top of the mountain is"
FLOAT32_NOISE = 1e-5  # This is a relative L2 change of a whole model's output.


class Checkpoint(NamedTuple):
    head: str
    is_small: bool = False


CHECKPOINTS = {
    "distilbert/distilgpt2": Checkpoint("AutoModelForCausalLM"),
    "openai-community/gpt2": Checkpoint("AutoModelForCausalLM"),
    "google-t5/t5-small": Checkpoint("AutoModelForSeq2SeqLM", is_small=True),
    "distilbert/distilbert-base-uncased": Checkpoint("AutoModelForMaskedLM"),
    "google-bert/bert-base-uncased": Checkpoint("AutoModelForMaskedLM"),
    "google/vit-base-patch16-224": Checkpoint("AutoModelForImageClassification"),
    "facebook/dinov2-small": Checkpoint("AutoModel", is_small=True),
    "openai/whisper-tiny": Checkpoint("AutoModelForSpeechSeq2Seq", is_small=True),
    "facebook/wav2vec2-base-960h": Checkpoint("AutoModelForCTC"),
    "HuggingFaceTB/SmolLM2-135M-Instruct": Checkpoint("AutoModelForCausalLM", is_small=True),
}


@dataclass
class Outcome:
    norms: int
    difference: float
    text: str | None
    faults: list[str]


def load(name: str) -> Any:
    head = getattr(transformers, CHECKPOINTS[name].head)
    return head.from_pretrained(name, dtype=torch.float32).eval()


def _inputs(name: str, model: Any) -> dict[str, torch.Tensor]:
    """Returns real text, and noise for images and sound."""
    kind, generator = model.main_input_name, torch.Generator().manual_seed(0)
    shapes = {"pixel_values": (3, 224, 224), "input_values": (16000,), "input_features": (80, 3000)}
    if kind in shapes:
        inputs = {kind: torch.randn(1, *shapes[kind], generator=generator)}
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        inputs = {kind: tokenizer(PROMPT, return_tensors="pt").input_ids}
    if model.config.is_encoder_decoder:
        inputs["decoder_input_ids"] = torch.tensor([[model.config.decoder_start_token_id, 5, 9]])
    return inputs


def _greedy_text(name: str, model: Any, inputs: dict[str, torch.Tensor]) -> str | None:
    if CHECKPOINTS[name].head != "AutoModelForCausalLM":
        return None
    tokens = model.generate(**inputs, max_new_tokens=24, do_sample=False)
    return str(transformers.AutoTokenizer.from_pretrained(name).decode(tokens[0]))


@torch.no_grad()
def examine(name: str) -> Outcome:
    model = load(name)
    inputs, norms = _inputs(name, model), tuple(dict(true_norms(model)))
    before, text = model(**inputs)[0], _greedy_text(name, model, inputs)
    report = jumar.swap(model, example_inputs=inputs)
    with jumar.record() as launches:
        after = model(**inputs)[0]
    difference = float((after - before).norm() / before.norm())
    checks = {
        "a norm was not swapped, or did not run": report.swapped == report.ran == norms,
        "a norm did not take the kernels": {launch.backend for launch in launches} == {"cpu"},
        "the output changed": difference <= FLOAT32_NOISE,
        "the text changed": _greedy_text(name, model, inputs) == text,
    }
    faults = [fault for fault, holds in checks.items() if not holds]
    return Outcome(len(norms), difference, text, faults)


def main() -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print("| Checkpoint | Norms | Output moved by | Greedy text |")
    print("|---|---:|---:|---|")
    faults = []
    for name in CHECKPOINTS:
        outcome = examine(name)
        faults += [f"{name}: {fault}" for fault in outcome.faults]
        text = "" if outcome.text is None else "see below" if outcome.faults else "the same"
        figures = f"{outcome.norms} | {outcome.difference:.1e}"
        print(f"| {name} | {figures} | {text} |", flush=True)
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()

"""Swap a real model's norms, and classify sentences on the CPU kernels and on the simulator."""

import json
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable

import torch
import transformers
from toy_sentiment import train_toy_model

import jumar

CHECKPOINT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = [
    "A warm, funny and beautifully acted film.",
    "The plot is dull and the dialogue is worse.",
    "I expected to hate it, but it was wonderful.",
    "Two long hours that I will never get back.",
    "The soundtrack alone is worth the ticket.",
    "It tries hard, and ends up boring.",
]

# This is a model, and a function that gives each sentence's probability of being positive.
Classifier = tuple[torch.nn.Module, Callable[[list[str]], torch.Tensor]]


def load() -> Classifier:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(CHECKPOINT)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(CHECKPOINT).eval()
    except Exception as error:  # Being offline shows up as any of several libraries' errors.
        print(f"Could not download {CHECKPOINT} ({type(error).__name__}).")
        print("Offline: using a small built-in model instead.")
        return train_toy_model()
    print(f"Loaded {CHECKPOINT}.")

    def classify(sentences: list[str]) -> torch.Tensor:
        logits = model(**tokenizer(sentences, padding=True, return_tensors="pt")).logits
        return torch.softmax(logits, -1)[:, 1]

    return model, classify


@torch.no_grad()
def compare(model: torch.nn.Module, classify: Callable[[list[str]], torch.Tensor]) -> bool:
    original = classify(SENTENCES)
    print(jumar.swap(model))
    results, notes, agreed = [], [], True
    for backend, title in (("auto", "CPU kernels"), ("sim", "Ascend C on the simulator")):
        start = time.perf_counter()
        with jumar.backend(backend), jumar.record() as launches:
            results.append(result := classify(SENTENCES))
        seconds = time.perf_counter() - start
        same = int(((result > 0.5) == (original > 0.5)).sum())
        difference = float((result - original).abs().max())
        ran = Counter(f"{launch.op} on {launch.backend} ({launch.variant})" for launch in launches)
        agreed &= bool(launches) and same == len(SENTENCES) and difference < 1e-4
        notes.append(
            f"{title}: {same} of {len(SENTENCES)} labels agree, probabilities within "
            f"{difference:.1e}\n  {', '.join(f'{n} x {what}' for what, n in ran.items())}; "
            f"{seconds:.2f} s on this machine"
        )

    print(f"\n{'P(positive)':46} {'original':>9} {'cpu':>9} {'sim':>9}")
    for sentence, *values in zip(SENTENCES, original, *results, strict=True):
        print(f"{sentence:46}", *(f"{value:9.6f}" for value in values))
    print("", *notes, sep="\n")
    return agreed


def show_speedups() -> None:
    print("\nOperator speed-ups of the CPU kernels over torch eager, measured now (float32):")
    command = [
        sys.executable,
        "-m",
        "jumar",
        "bench",
        "--device",
        "cpu",
        "--peer",
        "eager",
        "--json",
    ]
    report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    for case in report["cases"]:
        options = "".join(f" {name}={value}" for name, value in case["options"].items())
        shape = "x".join(map(str, case["shape"]))
        speedup = "the machine was busy" if case["contended"] else f"{case['speedup']:6.2f}x"
        print(f"  {case['op'] + options:34} {shape:>9} {speedup}")


if __name__ == "__main__":
    if not compare(*load()):
        sys.exit("The swapped model does not agree with the original.")
    show_speedups()

"""Swap the norms of many tiny transformers, and print the table of docs/figures/models.md."""

import copy
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
import transformers

import jumar
from tiny_models import ARCHITECTURES, Inputs, build, true_norms

DTYPES = (torch.float32, torch.bfloat16)
LARGEST_ERROR_RATIO = 2
LEAST_SHARE_SWAPPED = 0.95


@dataclass
class Outcome:
    norms: dict[str, str]  # This maps each true norm's name to its class.
    swapped: tuple[str, ...]
    backends: set[str]
    error_ratios: list[float]  # Each dtype has the swapped model's error over the unswapped one's.


@torch.no_grad()
def _output(model: Any, inputs: Inputs, dtype: torch.dtype) -> torch.Tensor:
    """Returns the largest tensor that the model gives."""
    given = {name: x.to(dtype) if x.is_floating_point() else x for name, x in inputs.items()}
    tensors = [value for value in model(**given).values() if isinstance(value, torch.Tensor)]
    return max(tensors, key=torch.numel).double()


def examine(architecture: str) -> Outcome:
    original, inputs = build(architecture)
    norms = {name: type(layer).__name__ for name, layer in true_norms(original)}
    outcome = Outcome(norms, (), set(), [])
    for dtype in DTYPES:
        model = copy.deepcopy(original).to(dtype)
        truth = _output(copy.deepcopy(model).double(), inputs, torch.float64)
        before = _output(model, inputs, dtype)
        outcome.swapped = jumar.swap(model).swapped
        with jumar.record() as launches:
            after = _output(model, inputs, dtype)
        outcome.backends |= {launch.backend for launch in launches}
        outcome.error_ratios.append(float((after - truth).norm() / (before - truth).norm()))
    return outcome


def _row(architecture: str, outcome: Outcome) -> str:
    def classes(is_swapped: bool) -> str:
        kinds = [k for name, k in outcome.norms.items() if (name in outcome.swapped) == is_swapped]
        return ", ".join(f"{count} {kind}" for kind, count in Counter(kinds).items())

    ratios = [f"{ratio:.2f}" for ratio in outcome.error_ratios]
    return f"| {' | '.join([architecture, classes(True), classes(False), *ratios])} |"


def main() -> None:
    transformers.logging.set_verbosity_error()
    print("| Architecture | Swapped | Left alone | float32 | bfloat16 |\n|---|---|---|---:|---:|")
    outcomes = []
    for architecture in sorted(ARCHITECTURES):
        outcomes.append(examine(architecture))
        print(_row(architecture, outcomes[-1]), flush=True)
    total = sum(len(outcome.norms) for outcome in outcomes)
    swapped = sum(len(outcome.norms.keys() & outcome.swapped) for outcome in outcomes)
    worst = max(ratio for outcome in outcomes for ratio in outcome.error_ratios)
    print(
        f"\nIn {len(outcomes)} architectures, {swapped} of {total} norms are swapped "
        f"({swapped / total:.1%}). The largest error ratio is {worst:.2f}."
    )
    sys.exit(swapped < LEAST_SHARE_SWAPPED * total or not worst <= LARGEST_ERROR_RATIO)


if __name__ == "__main__":
    main()

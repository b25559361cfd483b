"""Whole-model time and peak memory on the CPU, with and without Jumar. It takes 8 minutes."""

import argparse
import copy
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
import transformers

import jumar
from checkpoints import load
from jumar._bench.measure import peak_bytes

MODELS = (
    "openai-community/gpt2",
    "google-bert/bert-base-uncased",
    "HuggingFaceTB/SmolLM2-135M-Instruct",
)
PROMPT_LENGTH, CONTEXT_LENGTH = 512, 64
SECONDS, LEAST_ROUNDS = 10, 15

Call = Callable[[], torch.Tensor]
Workload = Callable[[Any, Any], Call]  # of the model, and of what to call in its place


def _tokens(length: int) -> torch.Tensor:
    return torch.randint(1000, (1, length), generator=torch.Generator().manual_seed(0))


def long_prompt(model: Any, forward: Any) -> Call:
    tokens = _tokens(PROMPT_LENGTH)
    options = {"logits_to_keep": 1, "use_cache": False} if model.can_generate() else {}
    return lambda: forward(tokens, **options)[0]


def one_token(model: Any, forward: Any) -> Call:
    cache, token = model(_tokens(CONTEXT_LENGTH)).past_key_values, _tokens(1)
    layers = [(layer, layer.keys, layer.values) for layer in cache.layers]

    def call() -> Any:
        for layer, keys, values in layers:
            layer.keys, layer.values = keys, values
        return forward(token, past_key_values=cache)[0]

    return call


def _compare(before: Call, after: Call) -> list[str]:
    expected = before()
    with jumar.record() as launches:
        result = after()
    assert all(launch.backend == "cpu" for launch in launches)
    assert (result - expected).norm() <= 1e-4 * expected.norm()
    times: dict[Call, list[float]] = {before: [], after: []}
    order, end = [before, after], time.perf_counter() + SECONDS
    while time.perf_counter() < end or len(times[after]) < LEAST_ROUNDS:
        for call in order:
            start = time.perf_counter()
            call()
            times[call].append(time.perf_counter() - start)
        order.reverse()
    ratios = [old / new for old, new in zip(times[before], times[after], strict=True)]
    low, middle, high = statistics.quantiles(ratios)
    return [
        str(len(launches)),
        " / ".join(f"{1e3 * statistics.median(taken):.1f}" for taken in times.values()),
        f"{middle:.3f}x ({low:.2f} to {high:.2f})",
        " / ".join(f"{(peak_bytes(call) or 0) / 2**20:.1f}" for call in times),
    ]


def _rows(name: str) -> None:
    plain = load(name)
    plain = plain if plain.can_generate() else plain.base_model
    # The weights are shared, so that neither model is luckier in where they lie.
    swapped = copy.deepcopy(plain, {id(weight): weight for weight in plain.parameters()})
    jumar.swap(swapped)
    workloads: dict[str, Workload] = {f"{PROMPT_LENGTH} tokens": long_prompt}
    if plain.can_generate():
        workloads["one token"] = one_token
    for title, workload in workloads.items():
        torch.compiler.reset()
        for mode, before, after in (
            ("eager", plain, swapped),
            ("compiled", torch.compile(plain), torch.compile(plain, backend="jumar")),
        ):
            figures = _compare(workload(plain, before), workload(plain, after))
            print(f"| {' | '.join([name.split('/')[1], title, mode, *figures])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="all by default")
    names = parser.parse_args().model or MODELS
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", FutureWarning)
    print("| Model | Input | Mode | Kernel calls | Time, ms | Speed-up | Peak, MiB |")
    print("|---|---|---|---:|---:|---:|---:|")
    with torch.no_grad():
        for name in names:
            _rows(name)


if __name__ == "__main__":
    main()

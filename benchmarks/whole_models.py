"""Measures whole models' time and peak memory with and without Jumar, in 8 minutes on the CPU."""

import argparse
import copy
import statistics
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

import jumar
from checkpoints import CHECKPOINTS, load
from jumar._tools.bench.measure import peak_bytes, peak_device_bytes

# Each has the sizes of its checkpoint, for a machine that cannot download that.
MODELS: dict[str, Callable[[], Any]] = {
    "openai-community/gpt2": transformers.GPT2Config,
    "google-bert/bert-base-uncased": transformers.BertConfig,
    "HuggingFaceTB/SmolLM2-135M-Instruct": lambda: transformers.LlamaConfig(
        vocab_size=49152,
        hidden_size=576,
        intermediate_size=1536,
        num_hidden_layers=30,
        num_attention_heads=9,
        num_key_value_heads=3,
        rms_norm_eps=1e-5,
        tie_word_embeddings=True,
    ),
}
MODES = ("eager", "compiled")
PROMPT_LENGTH, CONTEXT_LENGTH = 512, 64
SECONDS, LEAST_ROUNDS = 10, 15

Call = Callable[[], torch.Tensor]
Workload = Callable[[Any, Any], Call]  # It takes the model, and what to call in its place.


def _tokens(length: int, model: Any) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.randint(1000, (1, length), generator=generator).to(model.device)


def long_prompt(model: Any, forward: Any) -> Call:
    tokens = _tokens(PROMPT_LENGTH, model)
    options = {"logits_to_keep": 1, "use_cache": False} if model.can_generate() else {}
    return lambda: forward(tokens, **options)[0]


def one_token(model: Any, forward: Any) -> Call:
    cache, token = model(_tokens(CONTEXT_LENGTH, model)).past_key_values, _tokens(1, model)
    layers = [(layer, layer.keys, layer.values) for layer in cache.layers]

    def call() -> Any:
        for layer, keys, values in layers:
            layer.keys, layer.values = keys, values
        return forward(token, past_key_values=cache)[0]

    return call


def _compare(before: Call, after: Call, device: str) -> list[str]:
    expected = before()
    with jumar.record() as launches:
        result = after()
    assert all(launch.backend == device for launch in launches)
    assert (result - expected).norm() <= 1e-4 * expected.norm()
    wait = torch.get_device_module(device).synchronize
    peak = peak_bytes if device == "cpu" else peak_device_bytes
    wait()
    times: dict[Call, list[float]] = {before: [], after: []}
    order, end = [before, after], time.perf_counter() + SECONDS
    while time.perf_counter() < end or len(times[after]) < LEAST_ROUNDS:
        for call in order:
            start = time.perf_counter()
            call()
            wait()
            times[call].append(time.perf_counter() - start)
        order.reverse()
    ratios = [old / new for old, new in zip(times[before], times[after], strict=True)]
    low, middle, high = statistics.quantiles(ratios)
    return [
        str(len(launches)),
        " / ".join(f"{1e3 * statistics.median(taken):.1f}" for taken in times.values()),
        f"{middle:.3f}x ({low:.2f} to {high:.2f})",
        " / ".join(f"{(peak(call) or 0) / 2**20:.1f}" for call in times),
    ]


def _with_random_weights(name: str) -> Any:
    torch.manual_seed(0)
    return getattr(transformers, CHECKPOINTS[name].head).from_config(MODELS[name]()).eval()


def _rows(name: str, plain: Any, modes: Sequence[str]) -> None:
    plain, device = plain if plain.can_generate() else plain.base_model, plain.device.type
    # The weights are shared, so that neither model is luckier in where they lie.
    swapped = copy.deepcopy(plain, {id(weight): weight for weight in plain.parameters()})
    jumar.swap(swapped)
    workloads: dict[str, Workload] = {f"{PROMPT_LENGTH} tokens": long_prompt}
    if plain.can_generate():
        workloads["one token"] = one_token
    for title, workload in workloads.items():
        torch.compiler.reset()
        for mode in modes:
            before, after = plain, swapped
            if mode == "compiled":
                before, after = torch.compile(plain), torch.compile(plain, backend="jumar")
            figures = _compare(workload(plain, before), workload(plain, after), device)
            print(f"| {' | '.join([name.split('/')[1], title, mode, *figures])} |", flush=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="all by default")
    parser.add_argument("--mode", action="append", choices=MODES, help="both by default")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    parser.add_argument("--random-weights", action="store_true", help="download no checkpoint")
    arguments = parser.parse_args(argv)
    make = _with_random_weights if arguments.random_weights else load
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", FutureWarning)
    print("| Model | Input | Mode | Kernel calls | Time, ms | Speed-up | Peak, MiB |")
    print("|---|---|---|---:|---:|---:|---:|")
    with torch.no_grad():
        for name in arguments.model or MODELS:
            _rows(name, make(name).to(arguments.device), arguments.mode or MODES)


if __name__ == "__main__":
    main()

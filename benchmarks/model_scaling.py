"""Measures what a swap and a training step cost with ten times the tokens, classes or layers."""

import copy
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import jumar
from jumar._tools.bench.measure import peak_bytes

SEQUENCE = 256
USUAL = {"tokens": 512, "vocabulary": 8192, "layers": 3}
ROUNDS = 3


def llama(vocabulary: int, layers: int) -> Any:
    config: Any = transformers.LlamaConfig
    torch.manual_seed(0)
    sizes = config(
        vocab_size=vocabulary,
        hidden_size=256,
        intermediate_size=768,
        num_hidden_layers=layers,
        num_attention_heads=4,
    )
    return transformers.AutoModelForCausalLM.from_config(sizes)


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def cells(tokens: int, vocabulary: int, layers: int) -> list[str]:
    """More tokens are more sequences, so that attention's cost grows only in proportion."""
    plain = llama(vocabulary, layers)
    swapped, batch = copy.deepcopy(plain), torch.randint(vocabulary, (tokens // SEQUENCE, SEQUENCE))
    swapping = seconds(lambda: jumar.swap(swapped, fuse_loss=True))

    def step_of(model: Any) -> Callable[[], Any]:
        weights = list(model.parameters())
        return lambda: torch.autograd.grad(
            model(batch, labels=batch, use_cache=False).loss, weights
        )

    steps = step_of(plain), step_of(swapped)
    torch.testing.assert_close(steps[1](), steps[0](), atol=1e-6, rtol=1e-3)
    samples = [[seconds(step) for step in steps] for _ in range(ROUNDS)]
    times = [statistics.median(column) for column in zip(*samples, strict=True)]
    return [
        f"{1e3 * swapping:.0f}",
        " / ".join(f"{1e3 * each:.0f}" for each in times),
        " / ".join(f"{(peak_bytes(step) or 0) / 2**20:.0f}" for step in steps),
    ]


def main() -> None:
    # The first swap of a process also imports and probes, whatever the model's size.
    jumar.swap(llama(USUAL["vocabulary"], 1), fuse_loss=True)
    print("| Tokens | Vocabulary | Layers | `swap`, ms | Step, ms | Peak, MiB |")
    print("|---:" * 6 + "|")
    for grown in (None, *USUAL):
        sizes = {name: size * (10 if name == grown else 1) for name, size in USUAL.items()}
        print(f"| {' | '.join([*map(str, sizes.values()), *cells(**sizes)])} |", flush=True)


if __name__ == "__main__":
    main()

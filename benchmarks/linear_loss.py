"""Times `linear_cross_entropy` and its backward pass beside torch's own, with their memory."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import LinearCrossEntropyOptions, functional

from jumar._tools.bench.measure import peak_bytes
from jumar.torch import linear_cross_entropy

# These are tokens, width and vocabulary, for SmolLM2-135M and for GPT-2.
SHAPES = ((1024, 576, 49152), (2048, 768, 50257))
ROUNDS, TOLERANCE = 3, 0.02
CONTENDERS: dict[str, Callable[..., torch.Tensor]] = {
    "Jumar": linear_cross_entropy,
    "torch, whole": functional.linear_cross_entropy,
    "torch, chunks of 256": partial(
        functional.linear_cross_entropy,
        options=LinearCrossEntropyOptions(batch_chunk_size=256, chunking_method=None),
    ),
}


def _row(tokens: int, width: int, classes: int, dtype: torch.dtype) -> list[str]:
    torch.manual_seed(0)
    x = torch.randn(tokens, width, dtype=dtype, requires_grad=True)
    weight = (torch.randn(classes, width, dtype=dtype) / width**0.5).requires_grad_()
    labels = torch.randint(classes, (tokens,))

    def step(name: str) -> Any:
        loss = CONTENDERS[name](x, weight, labels)
        return loss.detach(), *torch.autograd.grad(loss, (x, weight))

    for ours, theirs in zip(step("Jumar"), step("torch, whole"), strict=True):
        assert (ours.float() - theirs).norm() <= TOLERANCE * theirs.float().norm()
    peaks = {name: peak_bytes(partial(step, name)) or 0 for name in CONTENDERS}
    times: dict[str, list[float]] = {name: [] for name in CONTENDERS}
    for _ in range(ROUNDS):
        for name, taken in times.items():
            start = time.perf_counter()
            step(name)
            taken.append(time.perf_counter() - start)
    return [f"{statistics.median(times[n]):.2f} s, {peaks[n] / 2**20:.0f} MiB" for n in CONTENDERS]


def main() -> None:
    print(f"| Tokens, width, classes | Type | {' | '.join(CONTENDERS)} |")
    print("|---|---|" + "---:|" * len(CONTENDERS))
    for shape in SHAPES:
        for dtype in ("bfloat16", "float32"):
            cells = ", ".join(map(str, shape)), dtype, *_row(*shape, getattr(torch, dtype))
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

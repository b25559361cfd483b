"""Measures how time and peak memory grow with ten times the rows, or ten times the width."""

import statistics
import time
from collections.abc import Callable

import torch

import jumar
from jumar._tools.bench.measure import peak_bytes
from jumar.torch import layer_norm, softmax

# This is too large for the caches, so that all three sizes are alike in that.
USUAL = 2048, 4096
SHAPES = USUAL, (10 * USUAL[0], USUAL[1]), (USUAL[0], 10 * USUAL[1])

Call = Callable[[], object]


def calls(shape: tuple[int, int]) -> dict[str, Call]:
    x, weight = torch.randn(shape), torch.ones(shape[1], requires_grad=True)
    leaves = x.detach().requires_grad_(), weight
    torch.testing.assert_close(softmax(x)[-2:], torch.softmax(x[-2:], 1))
    torch.testing.assert_close(layer_norm(x, shape[1])[-2:], torch.layer_norm(x[-2:], shape[1:]))
    return {
        "softmax": lambda: softmax(x),
        "layer_norm with backward": lambda: torch.autograd.grad(
            layer_norm(leaves[0], shape[1], weight), leaves, x
        ),
    }


def seconds(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def main() -> None:
    print(f"Over {USUAL[0]}x{USUAL[1]} float32, with 10x the rows / 10x the width:")
    for backend, rounds in (("auto", 15), ("sim", 3)):
        with jumar.backend(backend):
            by_shape = [calls(shape) for shape in SHAPES]
            for name in by_shape[0]:
                sized = [each[name] for each in by_shape]
                samples = [[seconds(call) for call in sized] for _ in range(rounds)]
                times = [statistics.median(column) for column in zip(*samples, strict=True)]
                peaks = [peak_bytes(call) or float("nan") for call in sized]
                growth = [f"{a / usual:.1f} / {b / usual:.1f}" for usual, a, b in (times, peaks)]
                print(f"{backend:5} {name:25} time {growth[0]:12} memory {growth[1]}")


if __name__ == "__main__":
    main()

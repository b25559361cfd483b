"""Measures how much longer the checking simulator takes than the CPU kernels, on this host.

This is the simulator's own running time. It says nothing about an NPU's speed.
"""

import statistics
import time
from collections.abc import Callable

import torch

import jumar
from jumar.torch import add_rms_norm, gelu, layer_norm, layer_norm_gelu, reduce_sum, softmax

SHAPES = [(1, 4096), (16, 768), (256, 1024), (4096, 768), (2048, 4097), (65536, 64), (8, 131072)]
SHAPES += [(8192, 4096)]
DTYPES = [torch.float32, torch.float16, torch.bfloat16]

Call = Callable[[], torch.Tensor]


def calls(shape: tuple[int, int], dtype: torch.dtype) -> dict[str, Call]:
    (x, dy), (w, b) = torch.randn(2, *shape).to(dtype), torch.randn(2, shape[1]).to(dtype)
    leaves = [tensor.detach().requires_grad_() for tensor in (x, w, b)]

    def with_backward(norm: Callable[..., torch.Tensor]) -> Call:
        return lambda: torch.autograd.grad(norm(leaves[0], shape[1], *leaves[1:]), leaves, dy)[0]

    return {
        "layer_norm": lambda: layer_norm(x, shape[1], w, b),
        "layer_norm + backward": with_backward(layer_norm),
        "layer_norm_gelu": lambda: layer_norm_gelu(x, shape[1], w, b),
        "layer_norm_gelu + backward": with_backward(layer_norm_gelu),
        "add_rms_norm": lambda: add_rms_norm(x, dy, shape[1], w)[0],
        "layer_norm(begin_dim=0)": lambda: layer_norm(
            x.view(shape[::-1]), shape[1], w, b, begin_dim=0
        ),
        "softmax": lambda: softmax(x),
        "gelu": lambda: gelu(x),
        "reduce_sum(dim=-1)": lambda: reduce_sum(x, -1),
        "reduce_sum(dim=0)": lambda: reduce_sum(x, 0),
    }


def slowdown(call: Call) -> float:
    with jumar.backend("sim"):
        simulated = call().float()
    with jumar.backend("auto"):
        native = call().float()
    assert (simulated - native).norm() <= 0.01 * native.norm()
    times: dict[str, list[float]] = {"auto": [], "sim": []}
    for _ in range(3):
        for backend, samples in times.items():
            with jumar.backend(backend):
                end = time.perf_counter() + 0.03
                while (start := time.perf_counter()) < end:
                    call()
                    samples.append(time.perf_counter() - start)
    return statistics.median(times["sim"]) / statistics.median(times["auto"])


def main() -> None:
    ratios: dict[str, dict[str, float]] = {}
    for shape in SHAPES:
        for dtype in DTYPES:
            for name, call in calls(shape, dtype).items():
                ratios.setdefault(name, {})[f"{shape[0]}x{shape[1]} {dtype}"] = slowdown(call)
    print(f"{'simulator time / CPU kernel time':32} {'geometric mean':>14} {'worst':>6}")
    for name, cases in ratios.items():
        worst = max(cases, key=cases.__getitem__)
        mean = statistics.geometric_mean(cases.values())
        print(f"{name:32} {mean:14.0f} {cases[worst]:6.0f}  {worst}")


if __name__ == "__main__":
    main()

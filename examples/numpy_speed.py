"""Times jumar.numpy's add and matmul beside NumPy's: on the NPU if there is one, else on the CPU.

python examples/numpy_speed.py
jumar sim -- python examples/numpy_speed.py
"""

import operator
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import jumar
import jumar.numpy as jnp

SHAPES = {
    "add": [(1, 4096), (16, 768), (256, 1024), (4096, 768), (8192, 4096)],
    "matmul": [(1024, 1024)],
}
SMALL_SHAPES = {"add": [(256, 1024)], "matmul": [(64, 64)]}  # A simulated device is slow.
ROUNDS = 9


def seconds(function: Callable[..., Any], operands: list[Any], calls: int) -> float:
    jnp.synchronize()
    start = time.perf_counter()
    for _ in range(calls):
        function(*operands)
    jnp.synchronize()  # Without this, only the launches would be timed.
    return (time.perf_counter() - start) / calls


def compare(name: str, shape: tuple[int, int], dtype: str) -> None:
    function, random = getattr(operator, name), np.random.default_rng(0)
    on_host = [random.random(shape, np.float32).astype(dtype) for _ in range(2)]
    on_device = [jnp.asarray(array) for array in on_host]
    np.testing.assert_allclose(function(*on_device).numpy(), function(*on_host), rtol=1e-4)

    calls = 1 if name == "matmul" else max(1, 2**20 // on_host[0].size)
    rounds = [[seconds(function, x, calls) for x in (on_host, on_device)] for _ in range(ROUNDS)]
    numpys, ours = (1e6 * statistics.median(times) for times in zip(*rounds, strict=True))
    size = "x".join(map(str, shape))
    print(f"{name:7}{size:>10} {dtype} {numpys:10.1f} {ours:10.1f} {numpys / ours:8.2f}x")


def main() -> None:
    with jumar.record() as launches:
        device = (jnp.zeros(1) + 1).device
    simulated = launches[0].simulated
    if simulated:
        print("The device is simulated: these times are the host's, and not a device's.")
    print(f"{'microseconds':25} {'NumPy':>10} {device:>10} {'speed-up':>9}")
    for name, shapes in (SMALL_SHAPES if simulated else SHAPES).items():
        for dtype in ("float32", "float16") if name == "add" else ("float32",):
            for shape in shapes:
                compare(name, shape, dtype)


if __name__ == "__main__":
    main()

"""Times the CPU kernels beside torch eager on many shapes, and lists those on which they lose.

`jumar bench --full` has eight shapes. These are others, so that no tuning serves only those.
"""

import argparse
import statistics
from collections import defaultdict

import numpy as np

from jumar._operators import OPERATORS
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._tools.bench.contenders import OURS
from jumar._tools.bench.measure import measure
from jumar._verify.cases import Case, oriented

NAMES = ("layer_norm", "rms_norm", "add_layer_norm", "add_rms_norm", "softmax", "reduce_sum")
LEAST_SPEEDUP = 0.9


def shapes(count: int) -> list[tuple[int, int]]:
    """The sizes are evenly spread in their logarithms, from 2^14 to 2^24 elements."""
    random, found = np.random.default_rng(0), []
    for elements in np.geomspace(2**14, 2**24, count):
        width = int(2 ** random.uniform(3, min(16, np.log2(elements))))
        width = -(-width // 64) * 64 if random.random() < 0.5 else width
        found.append((max(1, int(elements) // width), width))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--op", action="append", choices=NAMES, help="all by default")
    parser.add_argument("--shapes", type=int, default=30, help="how many; the dtypes take turns")
    parser.add_argument("--backward", action="store_true", help="time forward plus backward")
    arguments = parser.parse_args()
    speedups = defaultdict(list)
    for operator in (OPERATORS[name] for name in arguments.op or NAMES):
        if arguments.backward and not operator.backward_kernel:
            continue
        for options in operator.examples.variants:
            for index, shape in enumerate(shapes(arguments.shapes)):
                dtype = KERNEL_DTYPES[index % len(KERNEL_DTYPES)]
                case = Case(operator, oriented(operator, shape, options), dtype, options)
                result = measure(case, arguments.backward, ["eager"], "cpu")
                if result.is_contended:
                    print(f"{case}: the machine was busy")
                    continue
                speedups[case.label].append(speedup := result.speedup_over("eager"))
                if speedup < LEAST_SPEEDUP:
                    print(f"{case}: {speedup:.2f}x, in {result.timings[OURS].median_us:.0f} us")
    print("\n| Operator | Shapes | Geometric mean | Worst case |\n|---|---:|---:|---:|")
    for label, found in speedups.items():
        mean = statistics.geometric_mean(found)
        print(f"| `{label}` | {len(found)} | {mean:.2f}x | {min(found):.2f}x |")


if __name__ == "__main__":
    main()

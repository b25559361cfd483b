"""The campaign's part for `linear_cross_entropy`, which is torch's loop and not one kernel.

python -m tests.stress.linear_losses [--cases 1000] [--first 0]
"""

import argparse
import sys

from jumar._operators import losses
from jumar._tools.linear_loss import LinearLossCase
from jumar._tools.linear_loss.check import check
from tests.stress.drawing import Drawer


def rows_of(number):
    drawer = Drawer(number)
    # With no least size for a chunk, even a small call has several.
    losses._LEAST_ROWS = losses._LEAST_ELEMENTS = drawer.one_of([1, 1, 7, 256])
    shape = 8 + drawer.size(200), 3 + drawer.size(40), 7 + drawer.size(3000)
    choices = {"ignore_index": [0, 1], "label_smoothing": [0.1, 1.0], "softcap": [2.0, 30.0]}
    options = tuple((name, drawer.one_of(v)) for name, v in choices.items() if drawer.chance(0.4))
    return check(LinearLossCase(shape, drawer.dtype, options), ["cpu", "sim"])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0)
    arguments = parser.parse_args()
    wrong = 0
    for number in range(arguments.first, arguments.first + arguments.cases):
        for row in (row for row in rows_of(number) if row.faults):
            wrong += 1
            print(f"case {number}: {row.op} {row.shape} {row.dtype} on {row.backend}: {row.faults}")
    print(f"linear loss: {arguments.cases} cases, with {wrong} wrong")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())

"""`jumar check` on random shapes, dtypes, options and chips. Our kernels must pass every one.

    python -m tests.verify.random_checks [--cases 3000] [--first 0]

A case is a function of its number alone. Under `jumar sim --ulp-seed SEED`, `--npu` runs the cases
on the simulated NPU instead of the host's back ends.
"""

import argparse
import sys

from jumar import _core
from jumar._operators import OPERATORS
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._operators.registry import BUILT_IN
from jumar._toolchains.ascend import loading
from jumar._tools.cli.check import _host_runners
from jumar._verify.cases import Case, has_parameters
from jumar._verify.checks import check
from tests.stress.drawing import CORES, UB_BYTES, Drawer


def random_shape(drawer):
    if drawer.chance(0.3):
        return tuple(drawer.size(5) for _ in range(drawer.size(3)))
    if drawer.chance(0.1):
        return (drawer.size(4), 12_000 + drawer.size(130_000))[:: drawer.one_of([1, 1, -1])]
    room = drawer.one_of([300, 3000, 3000, 20_000])
    last = drawer.size(room)
    return (*drawer.axes(room // last), last)


def random_options(drawer, operator, rank):
    axis = drawer.one_of(range(-rank, rank))
    choices = {
        "eps": [1e-12, 1e-6, 1e-3, 1.0],
        "approximate": ["tanh"],
        "begin_dim": [axis],
        "weight_offset": [1.0, 0.3],
        "round_before_weight": [True],
        "out_dtype": KERNEL_DTYPES,
        "residual_dtype": KERNEL_DTYPES,
        "residual": [True],
        "dim": [axis],
        "keepdim": [True],
        "dtype": ["float32"],
        "other": ["same", "row", "column"],
        "number": [0.1, -7.0],
        "swapped": [True],
        "interleaved": [True],
        "ignore_index": [0, 1],
        "label_smoothing": [0.1, 1.0],
        "softcap": [2.0, 30.0],
        "gate_first": [True],
        "activation": ["silu"],
        "channels_last": [True],
    }
    # The shape decides these attributes. Any other must have choices, so that none goes untried.
    names = [
        a.name for a in operator.attributes if a.name not in ("normalized_shape", "num_groups")
    ]
    names += [tensor.name for tensor in operator.tensors if tensor.keyword_only]
    if operator.option_of:  # Its kernels take only the last axes.
        names.remove("begin_dim")
    if operator.option_of == "layer_norm":  # Nor do they round beside a bias.
        names.remove("round_before_weight")
    chosen = [name for name in names if drawer.chance(0.4)]
    return tuple((name, drawer.one_of(choices[name])) for name in chosen)


def random_case(number):
    """A case, and a chip for the simulator."""
    drawer = Drawer(number)
    operator = drawer.one_of(
        [*OPERATORS.values()] * 3 + [op for op in BUILT_IN.values() if op.numpy_only]
    )
    shape = operator.examples.adapt(random_shape(drawer))
    options = random_options(drawer, operator, len(shape))
    parameters = drawer.mixed() if has_parameters(operator) else None
    chip = drawer.one_of(CORES), drawer.one_of(UB_BYTES)
    if drawer.chance(0.5):  # only on a small chip does one core take many tiles of a line
        chip = drawer.size(2), min(UB_BYTES)
    return Case(operator, shape, drawer.dtype, options, parameters), chip


def rows_on_the_host(numbers):
    for case, chip in map(random_case, numbers):
        _core.set_simulated_chip(*chip)
        yield from check(case, _host_runners(case))


def rows_on_the_npu(numbers):
    build = loading.build_for_this_machine("acl")
    return build.candidate(build.ensure()).try_out([random_case(n)[0] for n in numbers])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=3000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--npu", action="store_true")
    arguments = parser.parse_args()
    numbers = range(arguments.first, arguments.first + arguments.cases)
    rows = list((rows_on_the_npu if arguments.npu else rows_on_the_host)(numbers))
    failed = [row for row in rows if row.faults]
    for row in failed:
        print(f"{row.op} {row.shape} {row.dtype} on {row.backend}: {'; '.join(row.faults)}")
    results = sum(len(row.errors) for row in rows)
    print(f"{len(rows) - len(failed)} of {len(rows)} checks pass, with {results} results")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())

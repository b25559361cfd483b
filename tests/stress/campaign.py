"""Random cases of operator, shape, stride, dtype, chip and special values, against float64.

    python -m tests.stress.campaign [--cases 20000] [--first 0] [--jobs 2] [--strict]

A case is a function of its number alone, so `--first N --cases 1` repeats one. Each runs forward
and backward on one SIMD level and on the simulator, and needs no framework.

Every result must be within the bound of the accuracy policy. The first 480 cases, which the tests
run, or with `--strict` all of them, must also pass a comparison with NumPy's float32. On a few
values or an ill-conditioned line chance decides that. A result that misses it must then be backward
stable: as near to the truth as a change of the inputs by 4 float32 ULP takes that, and one
rounding. It is also allowed what the limits in docs/operators.md allow: see `stated_errors`.
About 1% of the results need that excuse, and the campaign fails if more than 2% do.
"""

import argparse
import math
import os
import sys
from collections import Counter
from dataclasses import dataclass
from functools import partial
from multiprocessing import Pool

import ml_dtypes
import numpy as np

import jumar
from jumar import _core
from jumar._operators import DECLARED, Operator
from jumar._operators.call import cast_each, prepare
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._runtime.host_arrays import ARRAYS
from jumar._runtime.native import ALL_OUTPUTS, bind
from jumar._verify.accuracy import judge_bound
from jumar.reference import _arrays
from jumar.reference._oracle import dtype_name, specs_of
from jumar.reference._truth import truths
from tests.support.baseline import judge
from tests.support.families import ELEMENTWISE_NAMES, IMAGE_NAMES, NORM_NAMES

ARITHMETIC = [key for key, operator in DECLARED.items() if operator.numpy_only]
# A name that is repeated is drawn more often.
NAMES = [*NORM_NAMES, *["reduce_sum", "softmax"] * 2, *ELEMENTWISE_NAMES, *["arithmetic"] * 2]
# These are held to the bound alone, since NumPy has no such operator to compare them with.
LANGUAGE_NAMES = ["rotary", "cross_entropy", "gated_rms_norm"]
BOUND_ONLY = [*LANGUAGE_NAMES, *IMAGE_NAMES]
NAMES += [*BOUND_ONLY, "group_norm"]
# `Drawer.call` must draw every other attribute, so that a new one cannot go untried.
LEFT_AT_THEIR_DEFAULTS = {"round_before_weight", "residual_dtype", "number"}
CORES, UB_BYTES = (1, 2, 3, 7, 40, 48), (65536, 100_000, 188160)
STRICT_CASES = 480
# A result that passes gets one of these verdicts. Any other verdict says what is wrong with it.
WITHIN_BOUND, AS_ACCURATE, ONLY_STABLE = PASSING = (
    "within the bound",
    "as accurate as NumPy",
    "only backward stable",
)
LARGEST_SHARE_ONLY_STABLE = 0.02


@dataclass
class Call:
    operator: Operator
    tensors: tuple
    attributes: tuple
    chip: tuple
    level: str
    values: str

    def __str__(self):
        tensors = [t if t is None else (t.shape, t.strides, t.dtype.name) for t in self.tensors]
        return f"{self.operator.name} {tensors} {self.attributes} {self.values} {self.chip}"


class Drawer:
    def __init__(self, number):
        self.random = np.random.default_rng(number)
        self.values = self.one_of(
            ["normal"] * 3 + ["offset", "tiny", "huge", "constant", "special"]
        )
        self.dtype = self.one_of(KERNEL_DTYPES)

    def one_of(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return self.random.random() < probability

    def size(self, most):
        """Evenly spread in its logarithm, and often beside a power of two."""
        size = most ** self.random.random()
        if self.chance(0.4):
            size = 2 ** round(math.log2(size)) + self.random.integers(-1, 2)
        return int(min(max(size, 1), most))

    def axes(self, elements):
        """Up to two, with at most so many elements."""
        first = self.size(elements)
        return self.one_of([(), (first,), (first,), (first, self.size(elements // first))])

    def folded(self):
        """The axes before a line, its own, and those after it."""
        room = self.one_of([3000, 30_000, 30_000, 150_000])
        line = self.axes(room) or (self.size(room),)
        room //= math.prod(line)
        after = self.axes(room) if self.chance(0.35) else ()
        return (0,) if self.chance(0.01) else self.axes(room // math.prod(after)), line, after

    def numbers(self, shape, dtype, kind):
        array, wide = np.asarray(self.random.standard_normal(shape)), dtype != "float16"
        if kind == "offset":
            array = array + self.one_of([-30, 1000])
        elif kind in ("tiny", "huge"):
            powers = ([-3, -12] if kind == "tiny" else [2, 25])[: 1 + wide]
            array = array * 10.0 ** self.one_of(powers)
        elif kind == "constant":
            array = array * 0 + self.one_of([0.0, 0.1, -7.0])
        elif kind == "special" and array.size:
            places = self.random.integers(array.size, size=3)
            array.flat[places] = self.random.choice([np.inf, -np.inf, np.nan, -0.0, 6e-8, 6e4], 3)
        return _arrays.cast(array, dtype)

    def laid_out(self, array):
        """The same values in other memory: permuted, with gaps or backwards, among NaNs."""
        if self.chance(0.5) or not array.ndim:
            return array
        order = self.random.permutation(array.ndim) if self.chance(0.4) else np.arange(array.ndim)
        dense = array.transpose(order)
        steps = [self.one_of([1, 1, 1, 1, 2, -1]) for _ in order]
        gaps = [self.one_of([0, 0, 3]) for _ in order]
        sizes = [n * abs(step) + gap for n, step, gap in zip(dense.shape, steps, gaps, strict=True)]
        storage = np.full(math.prod(sizes) + 9, np.nan, array.dtype)[self.random.integers(9) :]
        view = storage[: math.prod(sizes)].reshape(sizes)[
            tuple(slice(None, None, s) for s in steps)
        ]
        view = view[tuple(map(slice, dense.shape))]
        view[...] = dense
        return view.transpose(np.argsort(order))

    def tensor(self, shape, dtype=None, kind=None):
        return self.laid_out(self.numbers(shape, dtype or self.dtype, kind or self.values))

    def mixed(self):
        return self.one_of(KERNEL_DTYPES) if self.chance(0.3) else self.dtype

    def norm(self, operator, before, line, after):
        shape, tensors = (*before, *line, *after), []
        for tensor in operator.tensors:
            if not tensors:
                tensors.append(self.tensor(shape))
            elif tensor.optional and self.chance(0.2 if tensor.is_parameter else 0.7):
                tensors.append(None)
            else:
                tensors.append(
                    self.tensor(line if tensor.is_parameter else shape, self.mixed(), "normal")
                )
        return tensors, {
            "normalized_shape": line,
            "eps": self.one_of([1e-5, 1e-6, 1.0]),
            "begin_dim": len(before) if after or self.chance(0.2) else None,
            "weight_offset": self.one_of([0.0, 0.0, 1.0]),
            "out_dtype": self.mixed(),
        }

    def rotary(self, before):
        width = max(2, self.size(1024))
        turned = 2 * (width // 2 if self.chance(0.6) else self.size(width // 2))
        rows = [min(size, 40) for size in before]
        table = (*(1 if self.chance(0.4) else size for size in rows), turned)
        dtype = self.mixed()
        tables = [self.tensor(table, dtype, "normal") for _ in range(2)]
        return [self.tensor((*rows, width)), *tables], {"interleaved": self.chance(0.5)}

    def cross_entropy(self, before, classes):
        labels = self.random.integers(-1, classes, before).astype(self.one_of(["int32", "int64"]))
        return [self.tensor((*before, classes)), np.asarray(labels)], {
            "ignore_index": -1,
            "label_smoothing": self.one_of([0.0, 0.0, 0.1]),
            "softcap": self.one_of([None, None, 30.0]),
        }

    def gated_norm(self, before, width):
        line = (min(width, 8192),)
        if self.values == "huge":  # Its squares may overflow, as docs/operators.md says.
            self.values = "offset"
        tensors = [self.tensor(before + line), self.tensor(before + line, self.mixed(), "normal")]
        return [*tensors, self.tensor(line, self.mixed(), "normal")], {
            "normalized_shape": line,
            "eps": self.one_of([1e-5, 1.0]),
            "weight_offset": self.one_of([0.0, 1.0]),
            "out_dtype": self.mixed(),
            "begin_dim": None,
            "gate_first": self.chance(0.5),
        }

    def adaptive_norm(self, operator, before, line):
        tensors, options = self.norm(DECLARED[operator.option_of], before, line, ())
        varying = self.random.integers(len(before) + 1)
        shape = (*before[:varying], *[1] * (len(before) - varying), *line)
        modulation = [self.tensor(shape, self.mixed(), "normal") for _ in range(2)]
        if self.chance(0.3):
            modulation[self.random.integers(2)] = None
        return [tensors[0], *tensors[2:], *modulation], options | {"begin_dim": None}

    def group_norm(self, positions):
        if self.values == "huge":  # Its squares may overflow, as docs/operators.md says.
            self.values = "offset"
        room = 300_000 // math.prod(positions)
        group_channels = self.size(min(room, 512))  # The smallest UB holds no larger group.
        groups = self.size(room // group_channels)
        samples, channels = self.size(room // group_channels // groups), groups * group_channels
        is_last = self.chance(0.5)
        shape = (samples, *positions, channels) if is_last else (samples, channels, *positions)
        parameters = [
            self.tensor((channels,), self.mixed(), "normal") if self.chance(0.8) else None
            for _ in range(2)
        ]
        return [self.tensor(shape), *parameters], {
            "num_groups": groups,
            "eps": self.one_of([1e-5, 1e-6, 1.0]),
            "activation": self.one_of([None, "silu"]),
            "out_dtype": self.mixed(),
            "channels_last": is_last,
        }

    def call(self):
        name, (before, line, after) = self.one_of(NAMES), self.folded()
        operator = DECLARED[self.one_of(ARITHMETIC) if name == "arithmetic" else name]
        shape = (*before, *line, *after)
        options = {"approximate": self.one_of(["none", "tanh"]), "keepdim": self.chance(0.5)}
        if name in NORM_NAMES:
            tensors, more = self.norm(operator, before, line, after)
        elif name == "rotary":
            tensors, more = self.rotary(before)
        elif name == "cross_entropy":
            tensors, more = self.cross_entropy(before, math.prod(line))
        elif name == "gated_rms_norm":
            tensors, more = self.gated_norm(before, math.prod(line))
        elif name == "group_norm":
            tensors, more = self.group_norm(line)
        elif name in IMAGE_NAMES:
            tensors, more = self.adaptive_norm(operator, before, line)
        elif name == "arithmetic":
            shapes = [[1 if self.chance(0.25) else n for n in shape] for _ in range(2)]
            other = self.tensor(shapes[1], self.mixed(), "normal") if self.chance(0.8) else None
            tensors = [self.tensor(shapes[0]), other]
            more = {"swapped": self.chance(0.5), "dtype": None}
        else:
            axes = tuple(axis for axis in range(len(shape)) if self.chance(0.5))
            tensors = [self.tensor(shape)]
            tensors += [self.tensor(shape, kind="normal") for _ in operator.tensors[1:]]
            more = {"dim": len(before) if name == "softmax" else axes}
            more["dtype"] = self.one_of([None, None, "float32"])
        options |= more
        values = tuple(
            a.default if a.name in LEFT_AT_THEIR_DEFAULTS else options[a.name]
            for a in operator.attributes
        )
        chip = self.one_of(CORES), self.one_of(UB_BYTES)
        level = self.one_of(_core.simd_levels())
        return Call(
            operator, tuple(tensors), operator.parse(values, dtype_name), chip, level, self.values
        )


def stated_errors(call, outputs, dy=None):
    """The absolute errors that the documented limits allow each result, or each gradient."""

    def magnitude(array):
        return np.nan_to_num(np.abs(np.asarray(0 if array is None else array, float)), posinf=0)

    name, of_gelu = call.operator.name, 2.4e-7
    if name == "gelu":
        return [of_gelu * magnitude(call.tensors[0] if dy is None else dy)]
    # Two values normalise to 1 and -1 however they change, so that shows nothing of rounding.
    if name not in NORM_NAMES or math.prod(call.attributes[0]) > 2:
        return [0, 0, 0]
    reach = 1 + sum(magnitude(parameter).max() for parameter in call.tensors[2:])
    if dy is None:
        return [of_gelu * reach * (name == "layer_norm_gelu"), 0, 0]
    (mean, rstd), dy = magnitude(outputs[2]), magnitude(dy)
    rounding = 4 * 2.0**-23 * reach * (1 + mean * rstd).max(initial=0)
    return [rounding * dy.max(initial=0) * rstd.max(initial=0), *[rounding * dy.sum()] * 2]


def is_backward_stable(result, truth, nearby, slack):
    """`nearby` are the truths of slightly changed inputs."""
    info, result = ml_dtypes.finfo(result.dtype), result.astype(np.float64)
    sure = np.abs(truth) < float(info.max) * (1 - float(info.eps))
    if np.isfinite(result[~np.isfinite(truth)]).any():
        return False
    change = max(np.nan_to_num(np.abs(other - truth)[sure]).max(initial=0) for other in nearby)
    rounding = np.maximum(np.abs(truth) * float(info.eps), float(info.smallest_subnormal))
    # No kernel promises subnormal float32 results.
    allowed = np.maximum(change + rounding + slack, 2.0**-126)
    return bool((np.abs(result - truth) <= allowed)[sure].all())


def bound_verdicts(kind, results, expected):
    """Yields a verdict for each result. A truth is None if the call has no such result."""
    for index, (result, truth) in enumerate(zip(results, expected, strict=True)):
        if (result is None) != (truth is None):
            yield f"{kind} {index} is {'missing' if result is None else 'unexpected'}"
        elif result is not None:
            fault = judge_bound(result, truth).fault
            yield f"{kind} {index} {fault}" if fault else WITHIN_BOUND


def strict_verdicts(results, formula, inputs, random, slack):
    wide = cast_each(_arrays, inputs, ("float64",) * len(inputs))

    def nudged(array):
        return (
            array if array is None else array * (1 + random.choice([-4, 4], array.shape) * 2.0**-23)
        )

    exact, baselines, nearby = (
        formula(wide),
        formula(cast_each(_arrays, inputs, ("float32",) * len(inputs))),
        None,
    )
    for index, result in enumerate(results):
        if result is None:
            continue
        truth, baseline = np.asarray(exact[index]), np.asarray(baselines[index])
        if (fault := judge(result, truth, baseline.astype(result.dtype)).fault) is None:
            yield AS_ACCURATE
            continue
        nearby = nearby or [formula(tuple(map(nudged, wide))) for _ in range(16)]
        if is_backward_stable(result, truth, [each[index] for each in nearby], slack[index]):
            yield ONLY_STABLE
        else:
            yield f"beside NumPy's float32, {formula.__name__} {index} {fault}"


def run_on(call, simulate, drawer, strict):
    operator, tensors, bound = call.operator, call.tensors, bind(call.operator, call.attributes)
    specs, count = specs_of(tensors), len(operator.results)
    prepared = prepare(operator, specs, call.attributes)
    outputs = bound.forward.run(ARRAYS, tensors, ALL_OUTPUTS, simulate)

    def result(t):
        return prepared.formula(None)(_arrays, t)

    if strict:
        slack = stated_errors(call, outputs)
        yield from strict_verdicts(outputs[:count], result, tensors, drawer.random, slack)
    if bound.backward is None:
        expected, _ = truths(operator, tensors, call.attributes)
        yield from bound_verdicts("result", outputs[:count], expected)
        return
    dys = tuple(
        drawer.tensor(y.shape, y.dtype.name, "normal") for y in outputs[: operator.returned]
    )
    inputs = operator.backward_inputs(dys, tensors, outputs)
    gradients = bound.backward.run(ARRAYS, inputs, ALL_OUTPUTS, simulate)
    expected, expected_gradients = truths(operator, tensors, call.attributes, dys)
    yield from bound_verdicts("result", outputs[:count], expected)
    yield from bound_verdicts("gradient", gradients, expected_gradients)

    def gradient(t):
        return prepared.gradient(None)(_arrays, t)

    if strict:
        given, slack = (
            inputs[: count + len(operator.saved_inputs)],
            stated_errors(call, outputs, dys[0]),
        )
        yield from strict_verdicts(gradients, gradient, given, drawer.random, slack)


def run_case(number, strict=False):
    """Returns counts, and a line for each fault."""
    drawer, counts, faults = Drawer(number), Counter(), []
    strict = strict or number < STRICT_CASES
    with np.errstate(all="ignore"), jumar.record() as launches:
        call = drawer.call()
        strict = strict and call.operator.name not in BOUND_ONLY
        before = [t if t is None else t.tobytes() for t in call.tensors]
        _core.set_simd_level(call.level)
        _core.set_simulated_chip(*call.chip)
        for backend in (call.level, "sim"):
            try:
                found = list(run_on(call, backend == "sim", drawer, strict))
            except (RuntimeError, ValueError) as error:
                found = [str(error)]
            if before != [t if t is None else t.tobytes() for t in call.tensors]:
                found.append("an input was changed")
            counts.update(v if v in PASSING else "faults" for v in found)
            faults += [
                f"case {number} on {backend}: {v}: {call}" for v in found if v not in PASSING
            ]
    counts.update(f"{each.backend} {each.variant.split('/')[0]}" for each in launches)
    return counts, faults


def too_many_are_only_stable(totals):
    """Chance decides a short run, so that may have up to ten such results."""
    compared = totals[AS_ACCURATE] + totals[ONLY_STABLE]
    return totals[ONLY_STABLE] > max(10, LARGEST_SHARE_ONLY_STABLE * compared)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--strict", action="store_true")
    arguments = parser.parse_args()
    numbers, totals = range(arguments.first, arguments.first + arguments.cases), Counter()
    with Pool(arguments.jobs) as pool:
        outcomes = pool.imap(partial(run_case, strict=arguments.strict), numbers, 20)
        for done, (counts, faults) in enumerate(outcomes, 1):
            totals.update(counts)
            for fault in faults:
                print(fault, flush=True)
            if done % 1000 == 0:
                print(f"{done} cases", file=sys.stderr)
    strategies = sorted(set(totals) - {*PASSING, "faults"})
    print(", ".join(f"{name}: {totals[name]}" for name in strategies))
    verdicts = ", ".join(f"{totals[verdict]} {verdict}" for verdict in PASSING)
    print(f"{len(numbers)} cases, whose results are: {verdicts}, {totals['faults']} wrong")
    if too_many := too_many_are_only_stable(totals):
        print(f"More than {LARGEST_SHARE_ONLY_STABLE:.0%} of those compared are {ONLY_STABLE}.")
    return int(totals["faults"] > 0 or too_many)


if __name__ == "__main__":
    sys.exit(main())

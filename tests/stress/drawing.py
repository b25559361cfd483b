"""Draws the campaign's calls. Each is a function of its number alone."""

import math
from dataclasses import dataclass

import numpy as np

from jumar import _core
from jumar._operators import DECLARED, Operator
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar.reference import _arrays
from jumar.reference._oracle import dtype_name
from tests.support.families import ELEMENTWISE_NAMES, IMAGE_NAMES, LANGUAGE_NAMES, NORM_NAMES

ARITHMETIC = [key for key, operator in DECLARED.items() if operator.numpy_only]
# A name that is repeated is drawn more often.
NAMES = [
    *NORM_NAMES,
    *ELEMENTWISE_NAMES,
    *LANGUAGE_NAMES,
    *IMAGE_NAMES,
    *["reduce_sum", "softmax", "arithmetic"] * 2,
    "group_norm",
]
CORES, UB_BYTES = (1, 2, 3, 7, 40, 48), (65536, 100_000, 188160)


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
    def __init__(self, number, dtypes=KERNEL_DTYPES, names=NAMES):
        self.dtypes, self.names = dtypes, names
        self.random = np.random.default_rng(number)
        self.values = self.one_of(
            ["normal"] * 3 + ["offset", "tiny", "huge", "constant", "special"]
        )
        self.dtype = self.one_of(self.dtypes)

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
        return self.one_of(self.dtypes) if self.chance(0.3) else self.dtype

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
            "round_before_weight": self.chance(0.15),
            "residual_dtype": self.mixed() if self.chance(0.15) else None,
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
        ignored = self.one_of([-1, -100, 0])
        labels = np.where(labels < 0, ignored, labels).astype(labels.dtype)
        return [self.tensor((*before, classes)), labels], {
            "ignore_index": ignored,
            "label_smoothing": self.one_of([0.0, 0.0, 0.1, 1.0]),
            "softcap": self.one_of([None, None, None, 2.0, 30.0]),
        }

    def gated_norm(self, before, width):
        line = (min(width, 8192),)
        if self.values == "huge":  # Its squares may overflow, as docs/reference/accuracy.md says.
            self.values = "offset"
        tensors = [self.tensor(before + line), self.tensor(before + line, self.mixed(), "normal")]
        return [*tensors, self.tensor(line, self.mixed(), "normal")], {
            "normalized_shape": line,
            "eps": self.one_of([1e-5, 1.0]),
            "weight_offset": self.one_of([0.0, 1.0]),
            "round_before_weight": self.chance(0.15),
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
        if operator.option_of == "layer_norm" and tensors[-1] is not None:
            options["round_before_weight"] = False  # No kernel takes that beside a bias.
        return [tensors[0], *tensors[2:], *modulation], options | {"begin_dim": None}

    def group_norm(self, positions):
        if self.values == "huge":  # Its squares may overflow, as docs/reference/accuracy.md says.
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
        name, (before, line, after) = self.one_of(self.names), self.folded()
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
            more = {"swapped": self.chance(0.5), "number": self.one_of([3.0, 0.1, -7.0])}
            more["dtype"] = self.one_of([None, None, "float32"])
        else:
            axes = tuple(axis for axis in range(len(shape)) if self.chance(0.5))
            tensors = [self.tensor(shape)]
            tensors += [self.tensor(shape, kind="normal") for _ in operator.tensors[1:]]
            more = {"dim": len(before) if name == "softmax" else axes}
            more["dtype"] = self.one_of([None, None, "float32"])
        options |= more
        # A new attribute raises KeyError here, so that none can go untried.
        values = tuple(options[attribute.name] for attribute in operator.attributes)
        chip = self.one_of(CORES), self.one_of(UB_BYTES)
        level = self.one_of(_core.simd_levels())
        return Call(
            operator, tuple(tensors), operator.parse(values, dtype_name), chip, level, self.values
        )

"""The part of a user's declaration that holds no code, and so can go to another process."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from jumar._operators.arguments import Attribute, Number, Tensor
from jumar._operators.dtypes import CODES

MANY = "..."
# In a rule of dtypes, this stands for the floating dtype that a call chooses.
T = "T"

Pattern = tuple[str, ...]
Sizes = tuple[int, ...]


def _patterns(text: str) -> tuple[Pattern, ...]:
    patterns = tuple(tuple(part.split()) for part in text.split(","))
    for pattern in patterns:
        named = all(
            re.fullmatch(r"[A-Za-z]\w*|\.\.\.|[1-9]\d{0,8}", axis, re.ASCII) for axis in pattern
        )
        if not pattern or not named or pattern.count(MANY) > 1:
            raise ValueError(
                f"must give each tensor one or more axes, with ... at most once, got {text!r}"
            )
    return patterns


def parse_rule(rule: str) -> tuple[tuple[Pattern, ...], tuple[Pattern, ...]]:
    """Returns the inputs' patterns and the outputs'. An error's text follows the word "shapes"."""
    if rule.count("->") != 1:
        raise ValueError(f"must be like '... n, n -> ... n', got {rule!r}")
    inputs, outputs = map(_patterns, rule.split("->"))
    named = {axis for pattern in outputs for axis in pattern if not axis.isdigit()}
    if unknown := named.difference(*inputs):
        raise ValueError(f"has the axis {min(unknown)} in a result and in no input")
    return inputs, outputs


def parse_dtypes(rule: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the inputs' dtypes and the outputs'. An error's text follows the word "dtypes"."""
    if rule.count("->") != 1:
        raise ValueError(f"must be like 'T, float32 -> int8', got {rule!r}")
    inputs, outputs = (tuple(map(str.strip, side.split(","))) for side in rule.split("->"))
    for name in (*inputs, *outputs):
        if name != T and name not in CODES:
            raise ValueError(f"must each be one of {', '.join((T, *CODES))}, got {name!r}")
    if T in outputs and T not in inputs:
        raise ValueError(f"has {T} in a result and in no input")
    return inputs, outputs


def is_integer(dtype: str) -> bool:
    return dtype.startswith("int")


def _split(pattern: Pattern, shape: Sizes) -> list[tuple[str, Sizes]] | None:
    left_over = len(shape) - len([axis for axis in pattern if axis != MANY])
    if left_over < 0 or (left_over and MANY not in pattern):
        return None
    pieces, start = [], 0
    for axis in pattern:
        end = start + (left_over if axis == MANY else 1)
        pieces.append((axis, tuple(shape[start:end])))
        start = end
    return pieces


@dataclass(frozen=True)
class CustomOperator:
    name: str
    folder: Path  # It holds the kernel and the tiling.
    tensors: tuple[Tensor, ...]
    attributes: tuple[Attribute, ...]
    inputs: tuple[Pattern, ...]
    outputs: tuple[Pattern, ...]
    input_dtypes: tuple[str, ...]
    output_dtypes: tuple[str, ...]
    launches: int = 1
    workspace: bool = False

    @property
    def text(self) -> str:
        """op_host/operators/custom.h reads the declaration in this form."""
        reals = [a.name for a in self.attributes if isinstance(a, Number)]
        integers = [a.name for a in self.attributes if a.name not in reals]
        inputs, outputs = (", ".join(map(" ".join, side)) for side in (self.inputs, self.outputs))
        fields = [self.name, inputs, outputs, " ".join(integers), " ".join(reals)]
        dtypes = (*self.input_dtypes, *self.output_dtypes)
        if set(dtypes) != {T} or self.launches > 1 or self.workspace:
            fields += [" ".join(dtypes), str(self.launches), str(int(self.workspace))]
        return " : ".join(fields)

    @property
    def identity(self) -> int:
        """MindIR files name the operator by this number, which is never 0."""
        return int(hashlib.sha256(self.text.encode()).hexdigest()[:12], 16) + 1

    @property
    def has_t(self) -> bool:
        return T in self.input_dtypes

    def dtype_of_call(self, dtypes: tuple[str, ...]) -> str:
        """Takes the tensors' dtypes, and returns that of T, or else the first."""
        return dtypes[self.input_dtypes.index(T) if self.has_t else 0]

    @property
    def cann_type(self) -> str:
        """This follows "Jumar" in CANN. It is one word, since CANN derives file names from it."""
        return f"Own{self.name.replace('_', '').capitalize()}"

    def result_dtypes(self, dtypes: tuple[str, ...]) -> list[str]:
        """Any floating tensor may be float64, and then the floating results are too."""
        chosen, chooser = "", ""
        for tensor, declared, dtype in zip(self.tensors, self.input_dtypes, dtypes, strict=True):
            if declared != T:
                if dtype != declared and (dtype != "float64" or is_integer(declared)):
                    raise TypeError(f"{tensor.name} must be {declared}, got {dtype}")
            elif not chosen:
                chosen, chooser = dtype, tensor.name
            elif dtype != chosen:
                raise TypeError(f"{tensor.name} must be {chosen}, as {chooser} is, got {dtype}")
        results = [chosen if dtype == T else dtype for dtype in self.output_dtypes]
        return [d if is_integer(d) or "float64" not in dtypes else "float64" for d in results]

    def _fixed_axes(self) -> dict[str, Sizes]:
        return {a: (int(a),) for p in self.inputs + self.outputs for a in p if a.isdigit()}

    def result_shapes(self, shapes: tuple[Sizes, ...]) -> list[Sizes]:
        axes = self._fixed_axes()
        for tensor, pattern, shape in zip(self.tensors, self.inputs, shapes, strict=True):
            pieces = _split(pattern, shape)
            fits = pieces is not None
            for axis, sizes in pieces or ():
                fits = fits and axes.setdefault(axis, sizes) == sizes
            if not fits:
                known = [
                    f"{a} = {axes[a] if a == MANY else axes[a][0]}"
                    for a in pattern
                    if a in axes and not a.isdigit()
                ]
                where = f" with {', '.join(known)}" if known else ""
                raise ValueError(
                    f"{tensor.name} must have the axes ({' '.join(pattern)}){where}, got {shape}"
                )
        return [tuple([size for axis in p for size in axes[axis]]) for p in self.outputs]

    def example_shapes(self, shape: Sizes, /, **_: object) -> dict[str, Sizes]:
        """The first tensor has about this shape, and any axis that it lacks is small."""
        pattern = self.inputs[0]
        named = len([axis for axis in pattern if axis != MANY])
        shape = (2,) * (named - len(shape)) + shape
        axes = dict(_split(pattern, shape if MANY in pattern else shape[-named:]) or ())
        axes |= self._fixed_axes()
        return {
            tensor.name: tuple(size for axis in pattern for size in axes.get(axis, (5,)))
            for tensor, pattern in zip(self.tensors, self.inputs, strict=True)
        }

    def index_bound(self, place: int, shapes: tuple[Sizes, ...]) -> int:
        """Returns a bound below which an input's values are likely to be valid indices.

        An index usually picks along an axis that it lacks, or else along its own last one.
        """
        sizes = [
            size
            for pattern, shape in zip(self.inputs, shapes, strict=True)
            for axis, axis_sizes in _split(pattern, shape) or ()
            if axis not in self.inputs[place] and not axis.isdigit()
            for size in axis_sizes
        ]
        return min(sizes or shapes[place][-1:] or [1])

"""The part of a user's declaration that holds no code, and so can go to another process."""

import re
from dataclasses import dataclass
from pathlib import Path

from jumar._operators.arguments import Attribute, Number, Tensor

MANY = "..."

Pattern = tuple[str, ...]
Sizes = tuple[int, ...]


def _patterns(text: str) -> tuple[Pattern, ...]:
    patterns = tuple(tuple(part.split()) for part in text.split(","))
    for pattern in patterns:
        named = all(re.fullmatch(r"[A-Za-z]\w*|\.\.\.", axis, re.ASCII) for axis in pattern)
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
    if unknown := {a for p in outputs for a in p} - {a for p in inputs for a in p}:
        raise ValueError(f"has the axis {min(unknown)} in a result and in no input")
    return inputs, outputs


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

    @property
    def text(self) -> str:
        """op_host/operators/custom.h reads the declaration in this form."""
        reals = [a.name for a in self.attributes if isinstance(a, Number)]
        integers = [a.name for a in self.attributes if a.name not in reals]
        inputs, outputs = (", ".join(map(" ".join, side)) for side in (self.inputs, self.outputs))
        return " : ".join([self.name, inputs, outputs, " ".join(integers), " ".join(reals)])

    @property
    def cann_type(self) -> str:
        """This follows "Jumar" in CANN. It is one word, since CANN derives file names from it."""
        return f"Own{self.name.replace('_', '').capitalize()}"

    def result_shapes(self, shapes: tuple[Sizes, ...], dtypes: tuple[str, ...]) -> list[Sizes]:
        first = self.tensors[0].name
        axes: dict[str, Sizes] = {}
        for tensor, pattern, shape, dtype in zip(
            self.tensors, self.inputs, shapes, dtypes, strict=True
        ):
            if dtype != dtypes[0]:
                raise TypeError(f"{tensor.name} must be {dtypes[0]}, as {first} is, got {dtype}")
            pieces = _split(pattern, shape)
            fits = pieces is not None
            for axis, sizes in pieces or ():
                fits = fits and axes.setdefault(axis, sizes) == sizes
            if not fits:
                known = [
                    f"{a} = {axes[a] if a == MANY else axes[a][0]}" for a in pattern if a in axes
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
        return {
            tensor.name: tuple(size for axis in pattern for size in axes.get(axis, (5,)))
            for tensor, pattern in zip(self.tensors, self.inputs, strict=True)
        }

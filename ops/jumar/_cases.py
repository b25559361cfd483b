"""Example calls of an operator, derived from its declaration, for checks, benchmarks and tests."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar._operators import Attributes, Operator, Spec, Tensors
from jumar._operators.arguments import Attribute, Axes, Choice, Shape
from jumar.reference._arrays import Array, cast
from jumar.reference._oracle import dtype_name


@dataclass(frozen=True)
class Case:
    operator: Operator
    shape: tuple[int, ...]
    dtype: str
    options: tuple[tuple[str, Any], ...] = ()  # attributes by name; norms default to the last axis
    parameter_dtype: str | None = None

    @property
    def label(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.options)
        return f"{self.operator.name}({options})" if options else self.operator.name

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.shape))

    def __str__(self) -> str:
        dtypes = "+".join(filter(None, (self.dtype, self.parameter_dtype)))
        return f"{self.label} {self.shape_text} {dtypes}"

    @property
    def keywords(self) -> dict[str, Any]:
        """The attributes, as keyword arguments of the public function."""
        keywords = {
            a.name: self.shape[-1:] if isinstance(a, Shape) else a.default
            for a in self.operator.attributes
        }
        return keywords | dict(self.options)

    @property
    def attributes(self) -> Attributes:
        return self.operator.parse(tuple(self.keywords.values()), dtype_name)

    @property
    def specs(self) -> tuple[Spec, ...]:
        parameter = Spec(
            self.keywords.get("normalized_shape", ()), self.parameter_dtype or self.dtype
        )
        return Spec(self.shape, self.dtype), *[parameter] * (len(self.operator.tensors) - 1)

    def inputs(self, seed: int = 0, mean: float = 0.125) -> tuple[Tensors, Array]:
        """The tensors, and a gradient of the result."""
        random = np.random.default_rng(seed)
        result = self.operator.outputs(self.specs, self.attributes)[0]
        *tensors, dy = (
            cast(random.standard_normal(shape, np.float32) + np.float32(mean), dtype)
            for shape, dtype in (*self.specs, result)
        )
        return tuple(tensors), dy


def _settings(attribute: Attribute) -> list[tuple[str, Any] | None]:
    if isinstance(attribute, Axes):
        return [(attribute.name, dim) for dim in (-1, 0, None)]
    if isinstance(attribute, Choice):
        return [None if c == attribute.default else (attribute.name, c) for c in attribute.choices]
    return [None]


def flavours(operator: Operator) -> list[tuple[tuple[str, Any], ...]]:
    """The options that lead an operator to different code."""
    combinations = itertools.product(*map(_settings, operator.attributes))
    return [tuple(filter(None, settings)) for settings in combinations]

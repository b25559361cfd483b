"""Example calls of an operator, derived from its declaration, for checks, benchmarks and tests."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from jumar._operators import Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.arguments import DType, Shape, Tensor
from jumar._operators.declaration import Options
from jumar.reference._arrays import cast
from jumar.reference._oracle import dtype_name


@dataclass(frozen=True)
class Case:
    operator: Operator
    shape: tuple[int, ...]
    dtype: str
    options: Options = ()  # by default a norm has one axis, both parameters and no residual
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
        """The attributes, as keyword arguments of the NumPy function."""
        options = dict(self.options)
        line = self.shape[options.get("begin_dim", -1) :][:1]
        return {
            a.name: options.get(a.name, line if isinstance(a, Shape) else a.default)
            for a in self.operator.attributes
        }

    def keywords_in(self, framework: Any) -> dict[str, Any]:
        """The same, with the dtypes of the module torch or mindspore."""
        dtypes = {a.name for a in self.operator.attributes if isinstance(a, DType)}
        return {
            name: getattr(framework, value) if value and name in dtypes else value
            for name, value in self.keywords.items()
        }

    @property
    def attributes(self) -> Attributes:
        return self.operator.parse(tuple(self.keywords.values()), dtype_name)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """Those that are present."""
        options = dict(self.options)
        return tuple(t for t in self.operator.tensors if not t.keyword_only or options.get(t.name))

    def named(self, present: Tensors) -> dict[str, Any]:
        return {tensor.name: value for tensor, value in zip(self.tensors, present, strict=True)}

    def placed(self, present: Tensors) -> Tensors:
        """With None in the place of each absent tensor."""
        named = self.named(present)
        return tuple(named.get(tensor.name) for tensor in self.operator.tensors)

    @property
    def specs(self) -> tuple[Spec, ...]:
        if self.operator.example_shapes:
            shapes = self.operator.example_shapes(self.shape, dict(self.options))
            return tuple(Spec(shape, self.dtype) for shape in shapes)
        parameter = Spec(
            self.keywords.get("normalized_shape", ()), self.parameter_dtype or self.dtype
        )
        activation = Spec(self.shape, self.dtype)
        return tuple(parameter if tensor.is_parameter else activation for tensor in self.tensors)

    @property
    def results(self) -> Specs:
        outputs = self.operator.outputs(self.placed(self.specs), self.attributes)
        return outputs[: self.operator.returned]

    def inputs(self, seed: int = 0, mean: float = 0.125) -> tuple[Tensors, Tensors]:
        """The tensors that are present, and a gradient for each result."""
        random = np.random.default_rng(seed)
        scale = np.float32(5000 if self.dtype == "int32" else 1)
        arrays = tuple(
            cast(
                (random.standard_normal(spec.shape, np.float32) + np.float32(mean)) * scale,
                spec.dtype,
            )
            for spec in (*self.specs, *self.results)
            if spec
        )
        return arrays[: len(self.specs)], arrays[len(self.specs) :]


def oriented(shape: tuple[int, ...], options: Options) -> tuple[int, ...]:
    """A channels-first norm gets the same rows, of the same width, transposed."""
    return shape[::-1] if "begin_dim" in dict(options) else shape


def checked_options(operator: Operator) -> tuple[Options, ...]:
    return (*operator.flavours, operator.corner) if operator.corner else operator.flavours


def has_parameters(operator: Operator) -> bool:
    return any(tensor.is_parameter for tensor in operator.tensors)


def takes_integers(operator: Operator) -> bool:
    return operator.key in ("add", "subtract", "multiply")

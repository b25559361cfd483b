"""Example calls of an operator, derived from its declaration, for checks, benchmarks and tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from jumar._operators import Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.arguments import DType, Role, Tensor
from jumar._operators.call import Call, prepare
from jumar._operators.custom import T
from jumar._operators.declaration import Options
from jumar._verify import custom_inputs
from jumar._verify.extremes import EXTREMES
from jumar.reference._arrays import Array, cast
from jumar.reference._oracle import dtype_name


@dataclass(frozen=True)
class Case:
    operator: Operator
    shape: tuple[int, ...]
    dtype: str
    options: Options = ()  # By default a norm has one axis, both parameters and no residual.
    parameter_dtype: str | None = None
    # The rest are for a user's operator. These are its tensors' shapes, if they are not the usual.
    tensor_shapes: tuple[tuple[int, ...], ...] = ()
    # This is a key of EXTREMES, or names the source of `given`, or is empty for normal values.
    values: str = ""
    given: Tensors | None = field(default=None, compare=False, repr=False)

    @property
    def name(self) -> str:
        return self.operator.name

    @property
    def label(self) -> str:
        options = ", ".join(f"{name}={value}" for name, value in self.options)
        return f"{self.operator.name}({options})" if options else self.operator.name

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def dtype_text(self) -> str:
        return "+".join(filter(None, (self.dtype, self.parameter_dtype)))

    def __str__(self) -> str:
        return f"{self.label} {self.shape_text} {self.dtype_text}"

    @property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        if self.tensor_shapes:
            return dict(
                zip((t.name for t in self.operator.tensors), self.tensor_shapes, strict=True)
            )
        return self.operator.examples.shapes(self.shape, **dict(self.options))

    @property
    def keywords(self) -> dict[str, Any]:
        """These are the attributes, as keyword arguments of the NumPy function."""
        given, operator = self._shapes | dict(self.options), self.operator
        shown = [
            a for a in operator.attributes if a.name in given or a.name not in operator.internal
        ]
        return {a.name: given.get(a.name, a.default) for a in shown}

    def function_in(self, front_end: Any) -> Callable[..., Any]:
        """Returns the public function, with no reduction after the operator."""
        operator = self.operator
        function: Callable[..., Any] = getattr(front_end, operator.function_name)

        def with_internal(*args: Any, **keywords: Any) -> Any:
            """The public function has no keyword for an internal attribute."""
            if not any(name in keywords for name in operator.internal):
                return function(*args, **keywords)
            given = dict(zip([a.name for a in operator.arguments], args, strict=False)) | keywords
            tensors = tuple(given.get(tensor.name) for tensor in operator.tensors)
            return front_end._functions.run(operator.key, tensors, self.values_of(given))

        return (
            with_internal if operator.internal else partial(function, **dict(operator.unreduced_by))
        )

    def values_of(self, keywords: dict[str, Any]) -> Attributes:
        """Returns a value for every attribute, in order."""
        return tuple([keywords.get(a.name, a.default) for a in self.operator.attributes])

    def keywords_in(self, framework: Any) -> dict[str, Any]:
        """Returns the keywords, with the dtypes of the module torch or mindspore."""
        dtypes = {a.name for a in self.operator.attributes if isinstance(a, DType)}
        return {
            name: getattr(framework, value) if value and name in dtypes else value
            for name, value in self.keywords.items()
        }

    @property
    def attributes(self) -> Attributes:
        return self.operator.parse(self.values_of(self.keywords), dtype_name)

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        """These are the tensors that are present. An option of a tensor's name can decide that."""
        options = dict(self.options)
        return tuple(t for t in self.operator.tensors if options.get(t.name, not t.keyword_only))

    def named(self, present: Tensors) -> dict[str, Any]:
        return {tensor.name: value for tensor, value in zip(self.tensors, present, strict=True)}

    def placed(self, present: Tensors) -> Tensors:
        """Returns them with None in the place of each absent tensor."""
        named = self.named(present)
        return tuple(named.get(tensor.name) for tensor in self.operator.tensors)

    def differentiable(self, present: Tensors) -> Tensors:
        """Picks those that the backward kernel gives a gradient."""
        pairs = zip(self.tensors, present, strict=True)
        return tuple(value for tensor, value in pairs if tensor.role.is_differentiable)

    def _dtype_of(self, tensor: Tensor) -> str:
        if custom := self.operator.custom:
            declared = custom.input_dtypes[custom.tensors.index(tensor)]
            return self.dtype if declared == T else declared
        if not tensor.role.is_floating:
            return tensor.accepted_dtypes[0]
        return (self.parameter_dtype or self.dtype) if tensor.is_parameter else self.dtype

    @property
    def specs(self) -> tuple[Spec, ...]:
        shapes = self._shapes
        return tuple(Spec(shapes.get(t.name, self.shape), self._dtype_of(t)) for t in self.tensors)

    @property
    def call(self) -> Call:
        return prepare(self.operator, self.placed(self.specs), self.attributes)

    @property
    def results(self) -> Specs:
        return self.call.outputs[: self.operator.returned]

    @property
    def has_bfloat16(self) -> bool:
        return any(spec and spec.dtype == "bfloat16" for spec in self.specs + self.results)

    def inputs(self, seed: int = 0, mean: float = 0.125) -> tuple[Tensors, Tensors]:
        """Returns the tensors that are present, and the results' gradients if it is built in."""
        if self.operator.custom:
            extreme = EXTREMES.get(self.values)
            return self.given or custom_inputs.draw(self.operator, self.specs, seed, extreme), ()
        random = np.random.default_rng(seed)
        scale = np.float32(5000 if self.dtype == "int32" else 1)

        def draw(spec: Spec, role: Role) -> Array:
            if role is Role.INDEX:
                return cast(random.integers(self.shape[-1], size=spec.shape), spec.dtype)
            normal = random.standard_normal(spec.shape, np.float32)
            return cast((normal + np.float32(mean)) * scale, spec.dtype)

        tensors = tuple(draw(s, t.role) for s, t in zip(self.specs, self.tensors, strict=True))
        return tensors, tuple(draw(spec, Role.ACTIVATION) for spec in self.results if spec)


def dtypes_of(operator: Operator, asked: Sequence[str]) -> Sequence[str]:
    """A user's operator that has no T has just one."""
    custom = operator.custom
    return custom.input_dtypes[:1] if custom and not custom.has_t else asked


def oriented(operator: Operator, shape: tuple[int, ...], options: Options) -> tuple[int, ...]:
    """A channels-first norm gets the same rows, of the same width, transposed."""
    return shape[::-1] if "begin_dim" in dict(options) else operator.examples.adapt(shape)


def checked_options(operator: Operator) -> tuple[Options, ...]:
    variants, edge_case = operator.examples.variants, operator.examples.edge_case
    return (*variants, edge_case) if edge_case else variants


def has_parameters(operator: Operator) -> bool:
    return any(tensor.is_parameter for tensor in operator.tensors)

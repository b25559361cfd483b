"""What it takes to declare an operator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from jumar._operators.arguments import KERNEL_DTYPES, Attribute, DTypeNamer, Tensor


class Spec(NamedTuple):
    """A tensor's shape and the name of its dtype."""

    shape: tuple[int, ...]
    dtype: str


# Each holds one entry for every tensor or attribute argument, in order; None if it is absent.
Tensors = tuple[Any, ...]
Specs = tuple[Spec | None, ...]
Attributes = tuple[Any, ...]


class Arrays(Protocol):
    """The array operations that formulas use, beside arithmetic. Each framework has a module."""

    def cast(self, x: Any, dtype: str) -> Any: ...
    def total(self, x: Any, axes: tuple[int, ...], keepdim: bool) -> Any: ...
    def mean(self, x: Any, axes: tuple[int, ...]) -> Any: ...
    def spread(self, x: Any, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Any: ...
    def constant(self, x: Any) -> Any: ...
    def at_least(self, x: Any, bound: float) -> Any: ...
    def at_most(self, x: Any, bound: float) -> Any: ...
    def magnitude(self, x: Any) -> Any: ...
    def sqrt(self, x: Any) -> Any: ...
    def exp(self, x: Any) -> Any: ...
    def erfc(self, x: Any) -> Any: ...
    def sigmoid(self, x: Any) -> Any: ...


def _unchanged(specs: Specs, attributes: Attributes) -> str | None:
    return None


@dataclass(eq=False)
class Operator:
    name: str
    # As in the public function.
    arguments: tuple[Tensor | Attribute, ...]
    # Checks the tensors against the attributes, raising as Attribute.parse does but with the
    # argument's name. Returns the result's spec, then one for each name in `saved`.
    infer: Callable[[Specs, Attributes], tuple[Spec, ...]]
    # The definition, on tensors of one dtype. MindSpore's graph compiler reads its source.
    formula: Callable[[Arrays, Tensors, Attributes], Any]
    # (arrays, dy, tensors, attributes) -> a gradient for each tensor.
    gradient: Callable[[Arrays, Any, Tensors, Attributes], Tensors]
    # Without one, `gradient` only makes a view of dy, and is given Specs in place of the tensors.
    backward_kernel: bool
    # The torch operator whose autocast rule applies.
    torch_counterpart: str
    # The names of the further outputs, which the backward kernel reads.
    saved: tuple[str, ...] = ()
    # The dtype, if any, that the first tensor is converted to before anything else.
    input_dtype: Callable[[Specs, Attributes], str | None] = _unchanged

    tensors: tuple[Tensor, ...] = field(init=False)
    attributes: tuple[Attribute, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.tensors = tuple(a for a in self.arguments if isinstance(a, Tensor))
        self.attributes = tuple(a for a in self.arguments if isinstance(a, Attribute))

    @property
    def backward_name(self) -> str:
        return f"{self.name}_backward"

    def parse(self, values: Attributes, dtype_name: DTypeNamer) -> Attributes:
        parsed = []
        for attribute, value in zip(self.attributes, values, strict=True):
            try:
                parsed.append(attribute.parse(value, dtype_name))
            except (TypeError, ValueError) as error:
                raise type(error)(f"{self.name}: {attribute.name} {error}") from None
        return tuple(parsed)

    def check_types(self, tensors: Tensors, accepted: Any, description: str) -> None:
        for argument, value in zip(self.tensors, tensors, strict=True):
            if not isinstance(value, accepted) and not (value is None and argument.optional):
                expected = f"{description} or None" if argument.optional else description
                raise TypeError(
                    f"{self.name}: {argument.name} must be {expected}, got {type(value).__name__}"
                )

    def outputs(self, specs: Specs, attributes: Attributes) -> tuple[Spec, ...]:
        try:
            return self.infer(specs, attributes)
        except (TypeError, ValueError, IndexError) as error:
            raise type(error)(f"{self.name}: {error}") from None

    def encode(self, attributes: Attributes) -> tuple[list[int], list[float]]:
        """The integers, with any list of them last, and the reals."""
        values = [a.encode(value) for a, value in zip(self.attributes, attributes, strict=True)]
        integers = [value for value in values if isinstance(value, int)]
        integers += [item for value in values if isinstance(value, tuple) for item in value]
        return integers, [value for value in values if isinstance(value, float)]


def kernels_cover(specs: Specs) -> bool:
    return all(spec is None or spec.dtype in KERNEL_DTYPES for spec in specs)


def working_dtype(result_dtype: str) -> str:
    return "float32" if result_dtype in KERNEL_DTYPES else result_dtype


def cast_all(arrays: Arrays, tensors: Tensors, dtype: str) -> Tensors:
    return tuple([None if tensor is None else arrays.cast(tensor, dtype) for tensor in tensors])

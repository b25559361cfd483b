"""What it takes to declare an operator."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from jumar._operators.arguments import KERNEL_DTYPES, Attribute, DTypeNamer, Tensor
from jumar._operators.custom import CustomOperator


class Spec(NamedTuple):
    """A tensor's shape and the name of its dtype."""

    shape: tuple[int, ...]
    dtype: str


# Each holds one entry for every tensor or attribute argument, in order; None if it is absent.
Tensors = tuple[Any, ...]
Specs = tuple[Spec | None, ...]
Attributes = tuple[Any, ...]
# Some attributes by name, with a dtype as its name. An optional tensor's name makes it present.
Options = tuple[tuple[str, Any], ...]


class Arrays(Protocol):
    """The array operations that formulas use, beside arithmetic. Each framework has a module."""

    def cast(self, x: Any, dtype: str) -> Any: ...
    def rounded(self, x: Any, dtype: str) -> Any: ...  # its gradient passes through unchanged
    def largest(self, x: Any, axes: tuple[int, ...]) -> Any: ...
    def total(self, x: Any, axes: tuple[int, ...], keepdim: bool) -> Any: ...
    def mean(self, x: Any, axes: tuple[int, ...]) -> Any: ...
    def spread(self, x: Any, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Any: ...
    def constant(self, x: Any) -> Any: ...  # a shift or scale that cancels, so it has no gradient
    def at_least(self, x: Any, bound: float) -> Any: ...
    def at_most(self, x: Any, bound: float) -> Any: ...
    def magnitude(self, x: Any) -> Any: ...
    def sqrt(self, x: Any) -> Any: ...
    def exp(self, x: Any) -> Any: ...
    def log(self, x: Any) -> Any: ...
    def where(self, condition: Any, x: Any, otherwise: Any) -> Any: ...
    def erfc(self, x: Any) -> Any: ...
    def sigmoid(self, x: Any) -> Any: ...


@dataclass(eq=False)
class Operator:
    """A forward kernel takes the tensors, and gives the results and then what is `saved`.

    A backward kernel takes a gradient or None for each result, what is `kept` of the tensors, and
    what is `saved`. It gives a gradient for each one that is kept, of its shape and dtype.
    """

    name: str
    # As in the public function, except that a keyword-only tensor may come early.
    arguments: tuple[Tensor | Attribute, ...]
    # Checks the tensors against the attributes, raising as Attribute.parse does but with the
    # argument's name. Returns a spec for each output, or None if this call does not have it.
    infer: Callable[[Specs, Attributes], Specs]
    # (arrays, tensors, settings) -> the results: the definition, on tensors of one dtype.
    # MindSpore's graph compiler reads its source.
    formula: Callable[[Arrays, Tensors, Attributes], Tensors]
    # (arrays, the results' gradients, kept, settings) -> what the backward kernel gives.
    gradient: Callable[[Arrays, Tensors, Tensors, Attributes], Tensors] = lambda *_: ()
    # The torch operator whose autocast rule applies, if any.
    torch_counterpart: str = ""
    # Without one, the backward pass is `gradient` itself.
    backward_kernel: bool = True
    # Then `gradient` is given Specs in place of what is kept.
    gradient_is_view: bool = False
    results: tuple[str, ...] = ("y",)
    returned: int = 1  # how many of the results the public function returns
    saved: tuple[str, ...] = ()
    # The settings, from the attributes and the dtypes of the first tensor and of the results.
    settle: Callable[[Attributes, tuple[str | None, ...]], Attributes] = lambda given, _: given
    # The dtype, if any, that the first tensor is converted to before anything else.
    input_dtype: Callable[[Specs, Attributes], str | None] = lambda *_: None
    # Whether the results have their axes in the first tensor's order in memory. If so, `reorder`
    # gives the attributes for the tensors with their axes permuted, or None if there are none.
    keeps_layout: Callable[[Attributes], bool] = lambda _: False
    reorder: Callable[[Attributes, tuple[int, ...]], Attributes | None] = lambda given, _: given
    # The axes that must be whole on one device, if each result has the first tensor's shape.
    line_axes: Callable[[Attributes], tuple[int, ...]] | None = None
    # The calls that lead to different code, which `bench` times, and one more for `check`.
    flavours: tuple[Options, ...] = ((),)
    corner: Options = ()
    # The tensors' shapes in such a call, from the first one's and the options. By default a tensor
    # that is not a parameter has the first one's.
    example_shapes: Callable[[tuple[int, ...], dict[str, Any]], list[tuple[int, ...]]] | None = None
    # If a user declared it.
    custom: CustomOperator | None = None

    # Its name in every registry, which keeps a user's clear of any that we may add.
    key: str = field(init=False)
    tensors: tuple[Tensor, ...] = field(init=False)
    attributes: tuple[Attribute, ...] = field(init=False)
    # For each that is kept: the index of the result that it is, or -1; and of the tensor otherwise.
    kept: tuple[tuple[int, int], ...] = field(init=False)
    # For each tensor, its index in `kept`.
    slots: tuple[int, ...] = field(init=False)

    def __post_init__(self) -> None:
        self.key = f"own_{self.name}" if self.custom else self.name
        self.tensors = tuple(a for a in self.arguments if isinstance(a, Tensor))
        self.attributes = tuple(a for a in self.arguments if isinstance(a, Attribute))
        keys = [tensor.kept_as or tensor.name for tensor in self.tensors]
        distinct = list(dict.fromkeys(keys))
        self.slots = tuple(map(distinct.index, keys))
        self.kept = tuple(
            (self.results.index(key) if key in self.results else -1, keys.index(key))
            for key in distinct
        )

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

    def outputs(self, specs: Specs, attributes: Attributes) -> Specs:
        try:
            return self.infer(specs, attributes)
        except (TypeError, ValueError, IndexError) as error:
            raise type(error)(f"{self.name}: {error}") from None

    def settings(self, attributes: Attributes, inputs: Specs, results: Specs) -> Attributes:
        specs = (inputs[0], *results[: len(self.results)])
        return self.settle(attributes, tuple([spec and spec.dtype for spec in specs]))

    def keep(self, tensors: Tensors, outputs: Tensors) -> Tensors:
        """What the backward pass reads, apart from what is `saved`."""
        return tuple(
            tensors[tensor] if result < 0 or outputs[result] is None else outputs[result]
            for result, tensor in self.kept
        )

    def backward_inputs(self, dys: Tensors, tensors: Tensors, outputs: Tensors) -> Tensors:
        """From a gradient for each result that is returned. It serves for Specs too."""
        count = len(self.results)
        return (*(*dys, None)[:count], *self.keep(tensors, outputs), *outputs[count:])

    def encode(self, attributes: Attributes) -> tuple[list[int], list[float]]:
        """The integers, with any list of them last, and the reals."""
        pairs = sorted(zip(self.attributes, attributes, strict=True), key=lambda p: p[0].is_list)
        values = [item for attribute, value in pairs for item in attribute.encode(value)]
        return [v for v in values if isinstance(v, int)], [
            v for v in values if isinstance(v, float)
        ]


def converted_to(specs: Specs, attributes: Attributes) -> str | None:
    """As in torch, x is first converted to the last attribute. The kernels widen as they read."""
    x, dtype = specs[0], attributes[-1]
    assert x is not None
    widens = dtype == "float32" and x.dtype in ("float16", "bfloat16")
    return None if widens or dtype == x.dtype else dtype


def kernels_cover(specs: Specs) -> bool:
    return all(spec is None or spec.dtype in KERNEL_DTYPES for spec in specs)


def kernels_take(
    operator: Operator, inputs: Specs, results: Specs, backend: str, device: str
) -> bool:
    """Whether the call goes to a kernel, on a device that has ours, rather than to the formula."""
    if backend == "reference" or not kernels_cover((*inputs, *results)):
        return False
    if operator.custom is None:
        return True
    reaches_ascend = device == "npu" or (device, backend) == ("cpu", "sim")
    return reaches_ascend and not any(size == 0 for s in inputs if s for size in s.shape)


def working_dtype(inputs: Specs, results: Specs) -> str:
    """float32, unless the first tensor or a result has a type that the kernels do not."""
    others = [s.dtype for s in (*results, inputs[0]) if s and s.dtype not in KERNEL_DTYPES]
    return others[0] if others else "float32"


def cast_all(arrays: Arrays, tensors: Tensors, dtype: str) -> Tensors:
    return tuple([None if tensor is None else arrays.cast(tensor, dtype) for tensor in tensors])

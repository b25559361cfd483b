"""What it takes to declare an operator. softmax.py is a short example."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

from jumar._operators.arguments import Attribute, DType, DTypeNamer, Role, Tensor
from jumar._operators.custom import CustomOperator
from jumar._operators.native import Elementwise, Native

Sizes = tuple[int, ...]


class Spec(NamedTuple):
    """A tensor's shape and the name of its dtype."""

    shape: Sizes
    dtype: str


# Each of these has one entry for every tensor or attribute, in order. An absent tensor is None.
Tensors = tuple[Any, ...]
Specs = tuple[Spec | None, ...]
Attributes = tuple[Any, ...]
# These are some attributes by name, with a dtype as its name. An optional tensor's name adds it.
Options = tuple[tuple[str, Any], ...]


class StandardNodes(Protocol):
    """The operations that each ONNX exporter needs in a form of its own.

    `turn_pairs` makes neighbours (a, b) into (-b, a), and `rank` counts the last axes.
    """

    def turn_pairs(self, x: Any) -> Any: ...
    def gelu(self, x: Any, approximate: str) -> Any: ...
    def softmax(self, x: Any, axis: int) -> Any: ...
    def layer_norm(self, x: Any, rank: int, weight: Any, bias: Any, eps: float) -> Any: ...


class Arrays(Protocol):
    """The array operations that formulas use, beside arithmetic. Each framework has a module.

    The gradient of `rounded` passes through unchanged. `constant` marks a shift or a scale that
    cancels, and so has no gradient. `join` concatenates along the last axis. `one_hot` adds a last
    axis of booleans, and on the host it raises IndexError for a label that is out of range.
    `round` takes a tie to the even integer. `as_integers` also saturates, and gives 0 for NaN.
    """

    @property
    def standard(self) -> StandardNodes | None:
        """This is set in an export. A formula then takes its usual form, which runtimes fuse."""

    def cast(self, x: Any, dtype: str) -> Any: ...
    def rounded(self, x: Any, dtype: str) -> Any: ...
    def round(self, x: Any) -> Any: ...
    def as_integers(self, x: Any, dtype: str) -> Any: ...
    def largest(self, x: Any, axes: tuple[int, ...]) -> Any: ...
    def total(self, x: Any, axes: tuple[int, ...], keepdim: bool) -> Any: ...
    def mean(self, x: Any, axes: tuple[int, ...]) -> Any: ...
    def spread(self, x: Any, new_axes: tuple[int, ...], shape: tuple[int, ...]) -> Any: ...
    def constant(self, x: Any) -> Any: ...
    def at_least(self, x: Any, bound: float) -> Any: ...
    def at_most(self, x: Any, bound: float) -> Any: ...
    def magnitude(self, x: Any) -> Any: ...
    def sqrt(self, x: Any) -> Any: ...
    def exp(self, x: Any) -> Any: ...
    def log(self, x: Any) -> Any: ...
    def where(self, condition: Any, x: Any, otherwise: Any) -> Any: ...
    def erfc(self, x: Any) -> Any: ...
    def sigmoid(self, x: Any) -> Any: ...
    def join(self, parts: tuple[Any, ...]) -> Any: ...
    def one_hot(self, labels: Any, classes: int, ignore_index: int) -> Any: ...


def elementwise(**arguments: Any) -> Specs:
    """This is the shape rule by which all the tensors and the result have one shape and dtype."""
    specs = [(name, value) for name, value in arguments.items() if isinstance(value, Spec)]
    first, x = specs[0]
    for name, spec in specs[1:]:
        if spec.shape != x.shape:
            raise ValueError(f"{name} must have the shape of {first}, {x.shape}, got {spec.shape}")
        if spec.dtype != x.dtype:
            raise TypeError(f"{name} must be {x.dtype}, as {first} is, got {spec.dtype}")
    return (x,)


@dataclass(frozen=True)
class Definition:
    """What an operator computes.

    `formula` and `gradient` take an `Arrays`, and then the tensors, attributes and options that
    their parameters name. A parameter with a default is None if the operator lacks it, and `*args`
    takes them all in order. MindSpore's graph compiler reads the source of both.
    """

    # This returns the result, or a tuple of them. The differentiable tensors have one dtype.
    formula: Callable[..., Any]
    # This takes `dy` for the result `y`, and each saved input under its `saved_as` or its name.
    # It returns a gradient for each input or `saved_as`, which is None for an index or a table.
    gradient: Callable[..., Any] = lambda arrays: ()
    # The shape rule takes each tensor's Spec and each attribute as keywords. It returns a Spec for
    # each output, or None if the call lacks that one. Its errors begin with the argument's name.
    infer: Callable[..., Specs] = elementwise
    # This takes the same keywords and each result's Spec, and returns further values by name.
    # `gradient` is given them only if the operator has a backward kernel.
    options: Callable[..., dict[str, Any]] | None = None
    # This takes the same keywords as the shape rule. Where it is false, the formula runs.
    has_kernel: Callable[..., bool] | None = None


class Backward(Enum):
    """How the gradients of a kernel's results are computed."""

    # A backward kernel takes a gradient or None for each result, the saved inputs, and the
    # statistics. It gives a gradient for each differentiable saved input, of its shape and dtype.
    KERNEL = auto()
    # The framework computes `Definition.gradient` with its own operations.
    FORMULA = auto()
    # The gradient is a view of the result's. Nothing is saved, and `gradient` gets inputs as Specs.
    VIEW = auto()
    NONE = auto()


@dataclass(frozen=True)
class Layout:
    """How tensors may be permuted and sharded. The first three take attributes as keywords."""

    # These axes must be whole on one device. Each result must have the first tensor's shape.
    whole_axes: Callable[..., tuple[int, ...]] | None = None
    # This says whether the results have their axes in the first tensor's order in memory.
    follows_input: Callable[..., bool] = lambda **_: False
    # If they have, this returns the attributes that change when the axes are put into `order`.
    # It returns None if no attributes can describe that call.
    permuted: Callable[..., dict[str, Any] | None] = lambda order, **_: {}
    # This is a quick guess, for torch's shortcut, from the first tensor's strides and the unparsed
    # attributes. It returns the order in memory that models often give, and the attributes for it.
    usual_view: Callable[[Sizes, Attributes], tuple[tuple[int, ...], Attributes] | None] | None = (
        None
    )


ELEMENTWISE = Layout(whole_axes=lambda **_: (), follows_input=lambda **_: True)


@dataclass(frozen=True)
class Examples:
    """The calls that `jumar check` and `jumar bench` make."""

    # Each variant leads to different code, and is both checked and timed.
    variants: tuple[Options, ...] = ((),)
    # This call has rarely used options, and is only checked.
    edge_case: Options = ()
    # This takes the first tensor's shape, and the options as keywords. It returns the shapes of
    # tensors, and the attributes that follow from them, by name. Any other tensor has that shape.
    shapes: Callable[..., dict[str, Any]] = lambda shape, **_: {}
    # This turns a shape of rows and a width into one that suits the operator.
    adapt: Callable[[Sizes], Sizes] = lambda shape: shape
    # `jumar bench --full` takes these in place of its usual shapes.
    timed_shapes: tuple[Sizes, ...] = ()
    # A user's function takes the NumPy arrays that were drawn, and returns those to use.
    adapt_inputs: Callable[..., Any] | None = None


class SavedInput(NamedTuple):
    """Where a tensor that the backward pass reads comes from."""

    result: int  # This result is saved if the call has it. -1 stands for none.
    tensor: int  # Otherwise this input is saved.


# These are the names of a formula's parameters, each with whether it is required.
Parameters = tuple[tuple[str, bool], ...]


def _parameters(function: Callable[..., Any]) -> Parameters | None:
    """Returns None for a function that takes `*args`."""
    parameters = list(inspect.signature(function).parameters.values())
    if any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return None
    return tuple((p.name, p.default is p.empty) for p in parameters[1:])


@dataclass(eq=False)
class Operator:
    """One operator. Its forward kernel takes the tensors and gives the outputs."""

    name: str
    # These are as in the public function, except that a keyword-only tensor may come early.
    arguments: tuple[Tensor | Attribute, ...]
    definition: Definition
    # This is the public function's docstring.
    summary: str = ""
    # This describes a built-in operator's C++.
    native: Elementwise | Native | None = None
    # The results come first, and the statistics follow them.
    outputs: tuple[Tensor, ...] = (Tensor("y"),)
    backward: Backward = Backward.KERNEL
    layout: Layout = Layout()
    examples: Examples = Examples()
    # Under autocast, the result is float32 wherever that of this torch operator is.
    autocast_like: str = ""
    # A loss's public function is written by hand, and with these keywords it is the operator alone.
    unreduced_by: Options = ()
    # It has no function of its own. That of this operator calls it if given an extra tensor.
    option_of: str = ""
    # Only Jumar sets these attributes. The public function and torch's operator lack them.
    internal: tuple[str, ...] = ()
    # The frameworks have their own arithmetic, so only jumar.numpy offers ours.
    numpy_only: bool = False
    # This is set if a user declared the operator.
    custom: CustomOperator | None = None
    # This makes the host's kernel ready. A custom operator's is compiled at its first use.
    load_kernel: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        # The key names it in every registry, and keeps a user's operator clear of future built-ins.
        self.key = f"own_{self.name}" if self.custom else self.name
        self.function_name = self.option_of or self.name
        self.backward_name = f"{self.name}_backward"
        self.backward_kernel = self.backward is Backward.KERNEL
        self.gradient_is_view = self.backward is Backward.VIEW
        self.tensors = tuple(a for a in self.arguments if isinstance(a, Tensor))
        self.attributes = tuple(a for a in self.arguments if isinstance(a, Attribute))
        self.public_arguments = tuple(a for a in self.arguments if a.name not in self.internal)
        converting = [a.name for a in self.attributes if isinstance(a, DType) and a.converts_input]
        self.converting_attribute = converting[0] if converting else None

        results = [output for output in self.outputs if output.role is not Role.STATISTIC]
        self.results = tuple(result.name for result in results)
        self.statistics = tuple(output.name for output in self.outputs[len(results) :])
        # The gradient's formula takes a gradient for the results at these places.
        self.floating_results = tuple(k for k, r in enumerate(results) if r.role.is_floating)
        # The public function returns this many of the results.
        self.returned = sum(not result.optional for result in results)

        names = [tensor.saved_as or tensor.name for tensor in self.tensors]
        sources = {name: self.tensors[names.index(name)] for name in names}
        # The backward kernel has an output for each of these.
        self.gradient_targets = tuple(
            SavedInput(self.results.index(t.saved_as) if t.saved_as else -1, self.tensors.index(t))
            for t in sources.values()
        )
        self.saved_inputs = tuple(s for s in self.gradient_targets if self.tensors[s[1]].is_saved)
        self.saved_names = tuple(name for name, tensor in sources.items() if tensor.is_saved)
        # Each tensor's gradient is at this place among those outputs.
        self.gradient_places = tuple(map(list(sources).index, names))
        self.tables = tuple(k for k, t in enumerate(self.tensors) if t.role is Role.TABLE)

        # torch.compile cannot trace `inspect`, so the signatures are read now.
        self.formula_parameters = _parameters(self.definition.formula)
        self.gradient_parameters = _parameters(self.definition.gradient)

    def parse(self, values: Attributes, dtype_name: DTypeNamer, caller: str = "") -> Attributes:
        parsed = []
        for attribute, value in zip(self.attributes, values, strict=True):
            try:
                parsed.append(attribute.parse(value, dtype_name))
            except (TypeError, ValueError) as error:
                raise type(error)(
                    f"{caller or self.function_name}: {attribute.name} {error}"
                ) from None
        return tuple(parsed)

    def check_types(self, tensors: Tensors, accepted: Any, description: str) -> None:
        for argument, value in zip(self.tensors, tensors, strict=True):
            if not isinstance(value, accepted) and not (value is None and argument.optional):
                expected = f"{description} or None" if argument.optional else description
                raise TypeError(
                    f"{self.function_name}: {argument.name} must be {expected}, "
                    f"got {type(value).__name__}"
                )

    def named(self, attributes: Attributes) -> dict[str, Any]:
        return {a.name: value for a, value in zip(self.attributes, attributes, strict=True)}

    def inputs_to_save(self, tensors: Tensors, outputs: Tensors) -> Tensors:
        return tuple(
            tensors[tensor] if result < 0 or outputs[result] is None else outputs[result]
            for result, tensor in self.saved_inputs
        )

    def like_gradients(self, dys: Tensors, saved: Tensors) -> Tensors:
        """Picks, from the backward kernel's inputs, one with each output's shape and dtype."""
        return tuple(
            [
                saved[self.saved_inputs.index(target)] if target in self.saved_inputs else dys[0]
                for target in self.gradient_targets
            ]
        )

    def backward_inputs(self, dys: Tensors, tensors: Tensors, outputs: Tensors) -> Tensors:
        """Takes a gradient for each result that is returned. It serves for Specs too."""
        count = len(self.results)
        return (*(*dys, None)[:count], *self.inputs_to_save(tensors, outputs), *outputs[count:])

    def encode(self, attributes: Attributes) -> tuple[list[int], list[float]]:
        """Returns the integers, with any list of them last, and the reals."""
        pairs = sorted(zip(self.attributes, attributes, strict=True), key=lambda p: p[0].is_list)
        values = [item for attribute, value in pairs for item in attribute.encode(value)]
        integers = [value for value in values if isinstance(value, int)]
        return integers, [value for value in values if isinstance(value, float)]

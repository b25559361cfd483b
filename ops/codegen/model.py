"""The built-in operators' kernels and aclnn operators, with each shorthand written out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from jumar._operators import Operator, arguments
from jumar._operators.native import (
    Aclnn,
    AscendCost,
    AttributeKind,
    Elementwise,
    Kernel,
    Native,
    Slot,
)
from jumar._operators.registry import BUILT_IN


class AttributeType(NamedTuple):
    annotation: str  # DTYPE stands for the front end's type of a dtype.
    cpp: str
    read: str  # This is a call of op_host/call.h's AttributeReader.
    aclnn: AttributeKind | None  # It is None if the value is not one number.


_ATTRIBUTE_TYPES = {
    arguments.Shape: AttributeType("int | Sequence[int]", "Dims", "List()", None),
    arguments.Axes: AttributeType("int | Sequence[int]", "Dims", "List()", None),
    arguments.Axis: AttributeType("int", "int64_t", "Integer()", "Integer"),
    arguments.Integer: AttributeType("int", "int64_t", "Integer()", "Integer"),
    arguments.BeginAxis: AttributeType("int", "std::optional<int64_t>", "OptionalInteger()", None),
    arguments.Number: AttributeType("float", "double", "Real()", "Real"),
    arguments.Fraction: AttributeType("float", "double", "Real()", "Real"),
    arguments.PositiveOrNone: AttributeType("float", "double", "Real()", "Real"),
    arguments.Epsilon: AttributeType("float", "double", "Real()", "Real"),
    arguments.Flag: AttributeType("bool", "bool", "Integer()", "Flag"),
    arguments.Choice: AttributeType("str", "int32_t", "", "Integer"),
    arguments.DType: AttributeType("DTYPE", "DType", "FloatingDType()", "DType"),
}


def type_of(attribute: arguments.Attribute) -> AttributeType:
    found = _ATTRIBUTE_TYPES[type(attribute)]
    if isinstance(attribute, arguments.Choice):
        count = len(attribute.choices)
        message = f"{attribute.name} must be {' or '.join(map(str, range(count)))}"
        return found._replace(read=f'Choice({count}, "{message}")')
    return found


def camel(name: str) -> str:
    return name.title().replace("_", "")


def macro(name: str, lines: Iterable[str]) -> str:
    return " \\\n".join([f"#define {name}", *lines])


def includes(paths: Iterable[str]) -> str:
    return "\n".join(f'#include "{path}"' for path in sorted(set(paths)))


@dataclass(frozen=True, kw_only=True)
class ElementwiseKernel(Kernel):
    inputs: int
    outputs: int
    cost: AscendCost


def _backward_tensors(operator: Operator) -> tuple[list[str], list[str]]:
    """Returns the names of the backward kernel's inputs, and of its outputs."""
    inputs = [
        *(f"d{name}" for name in operator.results),
        *operator.saved_names,
        *operator.statistics,
    ]
    targets = [operator.tensors[target.tensor] for target in operator.gradient_targets]
    return inputs, [f"d{tensor.name}" for tensor in targets if tensor.role.is_differentiable]


def _elementwise(operator: Operator, declared: Elementwise) -> Native:
    choices = [len(a.choices) for a in operator.attributes if isinstance(a, arguments.Choice)]
    if len(operator.attributes) > len(choices[:1]):
        raise ValueError(f"{operator.name}: the elementwise driver passes on only one Choice")
    kernels = []
    for name, (inputs, outputs), cost in (
        (operator.name, ([t.name for t in operator.tensors], operator.results), declared.forward),
        (operator.backward_name, _backward_tensors(operator), declared.backward),
    ):
        if len(cost.scratch_tiles) != max(choices, default=1):
            raise ValueError(f"{name}: scratch_tiles must have a count for each choice")
        addresses = " ".join([*inputs, *outputs])
        kernels.append(
            ElementwiseKernel(
                name,
                operator.name,
                "Elementwise",
                addresses,
                inputs=len(inputs),
                outputs=len(outputs),
                cost=cost,
            )
        )
    return Native("Elementwise", tuple(kernels))


def _slot_of(tensor: arguments.Tensor) -> Slot:
    if tensor.accepted_dtypes == ("float32",):
        return "Float32"
    by_role: dict[arguments.Role, Slot] = {
        arguments.Role.INDEX: "Index",
        arguments.Role.TABLE: "Parameter",
    }
    return by_role.get(tensor.role, "Input")


def _one_launch_each(operator: Operator, native: Native) -> tuple[Aclnn, ...]:
    """Registers an operator's two kernels with its own tensors and attributes."""
    attributes: dict[str, AttributeKind] = {}
    for attribute in operator.attributes:
        if (kind := type_of(attribute).aclnn) is None:
            raise ValueError(f"{operator.name}: aclnn cannot take {attribute.name} as it is")
        attributes[attribute.name] = kind
    tensors = (*operator.tensors, *operator.outputs)
    if any(tensor.optional or tensor.is_parameter for tensor in tensors):
        raise ValueError(
            f"{operator.name}: an optional tensor or a parameter needs its own `aclnn`"
        )

    def slots(names: Iterable[str]) -> dict[str, Slot]:
        """A gradient has the slot of its tensor."""
        known = {prefix + t.name: _slot_of(t) for prefix in ("d", "") for t in tensors}
        return {name: known[name] for name in names}

    forward, backward = native.kernels
    results = slots(output.name for output in operator.outputs)
    if "DType" in attributes.values():
        results[operator.results[0]] = "Result"
    inputs, outputs = _backward_tensors(operator)
    return (
        Aclnn(operator.name, forward, slots(t.name for t in operator.tensors), attributes, results),
        Aclnn(operator.backward_name, backward, slots(inputs), attributes, slots(outputs)),
    )


class Declared(NamedTuple):
    operator: Operator
    native: Native
    aclnn: tuple[Aclnn, ...]
    aclnn_family: str


def _declared(operator: Operator) -> Declared:
    native = operator.native
    if native is None:
        raise ValueError(f"{operator.name}: a built-in operator must declare `native`")
    if isinstance(native, Elementwise):
        native = _elementwise(operator, native)
    if native.aclnn or operator.numpy_only:
        return Declared(operator, native, native.aclnn, native.host)
    return Declared(operator, native, _one_launch_each(operator, native), "OneLaunch")


DECLARED = [_declared(operator) for operator in BUILT_IN.values()]
KERNELS = list(dict.fromkeys(kernel for d in DECLARED for kernel in d.native.kernels))

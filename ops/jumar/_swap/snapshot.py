"""Takes a snapshot of all that a layer's behaviour can depend on, and runs its code on a replica.

The replica is a new instance with the snapshot's attributes, so a probe never touches the layer.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache, partial
from inspect import Parameter, signature
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from jumar._swap.assumptions import MISSING, Assumptions, Traits, class_attribute
from jumar._swap.classes import unswapped
from jumar._swap.refusal import RefusalError
from jumar.reference._arrays import Array

Settings = tuple[tuple[str, Any], ...]
_CONSTANTS = (type(None), int, float, str, Enum, np.generic, FunctionType, BuiltinFunctionType)


class Call(NamedTuple):
    x: Array
    parameters: dict[str, Array]
    training: bool = False
    dy: Array | None = None  # With it, the gradients of x and the parameters follow the result.
    known_sizes: tuple[int, ...] = ()  # The layer may branch on these sizes of x, and on no other.
    gate: Array | None = None  # This is a second input. Its gradient comes last.


class _HashableList(list[Any]):
    """This is a hashable copy of a list of constants."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


@dataclass(frozen=True)
class Snapshot:
    """Layers whose snapshots are equal, and whose assumptions hold, compute the same."""

    cls: type
    code: Callable[..., Any]  # This is its `forward` or `construct`.
    # This runs a call, and returns the result, with its strides, and any gradients.
    run: Callable[["Snapshot", Call], list[Array]]
    device: Any  # The replica runs on the host, and is told that it is on this device.
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # These are its parameters and buffers.
    settings: Settings  # These attributes can be compared at each call.
    operations: Settings  # These attributes are called.
    methods: Settings  # These attributes are its methods, unbound.
    # Any other attribute may change unnoticed, and a probe might change it, so the replica does not
    # get it.
    withheld: tuple[str, ...]
    assumptions: Assumptions = field(compare=False)

    def __call__(self, call: Call) -> list[Array]:
        return self.run(self, call)

    def with_no_assumptions(self) -> "Snapshot":
        return replace(
            self, assumptions=Assumptions(self.assumptions.traits, self.cls, self.assumptions.keys)
        )

    def inputs(self) -> list[Parameter]:
        if not isinstance(self.code, FunctionType):
            raise RefusalError("has no Python code to probe")
        parameters = list(signature(self.code).parameters.values())[1:]
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        return [parameter for parameter in parameters if parameter.kind not in variadic]

    def input_name(self) -> str | None:
        """Returns the keyword of the code's first input, if it has one."""
        inputs = self.inputs()
        return inputs[0].name if inputs and inputs[0].kind != Parameter.POSITIONAL_ONLY else None

    def builtin_name(self) -> str:
        """Names the code if it is the framework's, and nothing in it or under it is patched."""
        is_builtin = self.assumptions.is_builtin and not hasattr(self.code, "__wrapped__")
        return self.code.__qualname__ if is_builtin else ""

    def assume_attribute(self, name: str) -> None:
        """Records that the code reads this attribute of the layer."""
        assumptions = self.assumptions
        if name in self.withheld or name == "__dict__":
            raise RefusalError(f"uses its {name!r}, which could change unnoticed")
        value = dict((*self.settings, *self.operations, *self.methods)).get(name, MISSING)
        is_tensor = name in dict(self.shapes)
        if name != assumptions.traits.method:
            assumptions.assume_class_attribute(name, is_tensor or value is not MISSING)
        if not is_tensor and name != "training":  # Probing covers both modes.
            assumptions.settings[name] = list(value) if isinstance(value, list) else value
            assumptions.follow(name, tuple(value) if isinstance(value, list) else value)

    def assume_plain(self, parameters: tuple[str, ...], settings: tuple[str, ...]) -> bool:
        """Assumes the attributes that a built-in layer reads, if the instance alone holds them."""
        values, tensors = dict((*self.settings, *self.operations)), dict(self.shapes)
        is_plain = (
            all(name in values for name in settings)
            and all(name in tensors or values.get(name, MISSING) is None for name in parameters)
            and all(class_attribute(self.cls, name) is MISSING for name in parameters + settings)
        )
        for name in parameters + settings if is_plain else ():
            self.assume_attribute(name)
        return is_plain

    def run_code(self, training: bool, x: Any, parameters: Mapping[str, Any], *more: Any) -> Any:
        base: Any = self.assumptions.traits.layer
        replica = base.__new__(_replica_class(self.cls))
        base.__init__(replica)
        state = vars(replica)
        state |= {name: list(v) if isinstance(v, list) else v for name, v in self.settings}
        state |= {name: MethodType(function, replica) for name, function in self.methods}
        state |= {**dict(self.operations), **parameters, "training": training}
        before = dict(state)
        state[_READER] = partial(self._read, replica_attributes=before)
        try:
            y = self.code(replica, x, *more)
        finally:
            del state[_READER]
        is_same = before.keys() == state.keys() and all(
            state[name] is before[name] for name in state
        )
        if not is_same or any(
            isinstance(v, list) and state[name] != v for name, v in self.settings
        ):
            raise RefusalError("keeps state between calls")
        return y

    def _read(self, name: str, replica_attributes: Mapping[str, Any]) -> None:
        given = (*self.shapes, *self.settings, *self.operations, *self.methods, ("training", None))
        if self.assumptions.refusal:
            raise self.assumptions.refusal
        try:
            # The replica's hooks and tables are empty, unlike the layer's.
            if name in replica_attributes and name not in dict(given):
                raise RefusalError(f"uses its {name!r}, which could change unnoticed")
            self.assume_attribute(name)
        except RefusalError as refusal:
            self.assumptions.refusal = self.assumptions.refusal or refusal
            raise


_READER = "_jumar_read"


class _Unregistered:
    def __init_subclass__(cls) -> None:
        """A library may register each subclass of its layers, and must not see a replica's."""


@lru_cache(maxsize=256)
def _replica_class(cls: Any) -> type:
    """Returns a subclass whose instances report each attribute that the layer's code reads."""

    def get(replica: Any, name: str) -> Any:
        read = object.__getattribute__(replica, "__dict__").get(_READER)
        if read and name != "__class__":
            read(name)
        return object.__getattribute__(replica, name)

    def get_absent(replica: Any, name: str) -> Any:
        if _READER in object.__getattribute__(replica, "__dict__"):
            raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
        return cls.__getattr__(replica, name)

    def assign(replica: Any, name: str, value: Any) -> None:
        if _READER in object.__getattribute__(replica, "__dict__"):
            raise RefusalError("keeps state between calls")
        cls.__setattr__(replica, name, value)

    members = {"__getattribute__": get, "__getattr__": get_absent, "__setattr__": assign}
    replica_class: type = type(cls)(cls.__name__, (_Unregistered, cls), members)
    return replica_class


def snapshot_from(
    traits: Traits,
    layer: Any,
    attributes: Mapping[str, Any],
    run: Callable[[Snapshot, Call], list[Array]],
    device: Any = None,
) -> Snapshot:
    """Sorts a layer's `attributes`, which include its parameters and not its hooks."""

    def is_constant(value: Any) -> bool:
        if isinstance(value, tuple):
            return all(map(is_constant, value))
        return isinstance(value, _CONSTANTS + traits.constants)

    def is_operation(value: Any) -> bool:
        if isinstance(value, partial):
            return is_constant((value.func, *value.args, *value.keywords.values()))
        return isinstance(value, traits.operations)

    shapes, settings, called, methods, withheld = [], [], [], [], []
    for name, value in attributes.items():
        if isinstance(value, traits.tensor):
            shapes.append((name, tuple(value.shape)))  # type: ignore[attr-defined]
        elif is_constant(value):
            settings.append((name, value))
        elif type(value) is list and is_constant(tuple(value)):
            settings.append((name, _HashableList(value)))
        elif is_operation(value):
            called.append((name, value))
        elif isinstance(value, MethodType) and value.__self__ is layer:
            methods.append((name, value.__func__))
        else:
            withheld.append(name)
    cls = unswapped(type(layer))
    return Snapshot(
        cls,
        getattr(cls, traits.method),
        run,
        device,
        *(tuple(shapes), tuple(settings), tuple(called), tuple(methods), tuple(withheld)),
        assumptions=Assumptions(traits, cls, {v for _, v in settings if isinstance(v, str)}),
    )

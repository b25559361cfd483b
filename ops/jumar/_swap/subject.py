"""A layer, reduced to what its behaviour can depend on, so that a stand-in can run its code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import lru_cache, partial
from inspect import Parameter, signature
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from jumar._swap.assumptions import MISSING, Assumptions, Library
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


class _Snapshot(list[Any]):
    """This is a hashable copy of a list of constants."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


@dataclass(frozen=True)
class Subject:
    """Layers whose subjects are equal, and whose assumptions hold, compute the same."""

    cls: type
    code: Callable[..., Any]  # This is its `forward` or `construct`.
    # This gives the result, with its strides, and any gradients.
    run: Callable[["Subject", Call], list[Array]]
    device: Any  # The stand-in runs on the host, and is told that it is on this device.
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # These are its parameters and buffers.
    settings: Settings  # These attributes can be compared at each call.
    operations: Settings  # These attributes are called.
    methods: Settings  # These attributes are its own methods, unbound.
    # Any other may change unnoticed, and a probe might change it, so the stand-in does not get it.
    withheld: tuple[str, ...]
    assumptions: Assumptions = field(compare=False)

    def __call__(self, call: Call) -> list[Array]:
        return self.run(self, call)

    def afresh(self) -> "Subject":
        return replace(self, assumptions=Assumptions(self.assumptions.library, self.cls))

    def input_name(self) -> str | None:
        """Gives the keyword under which the one input may be passed, and refuses any other code."""
        if not isinstance(self.code, FunctionType):
            raise RefusalError("has no Python code to probe")
        parameters = list(signature(self.code).parameters.values())[1:]
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        inputs = [parameter for parameter in parameters if parameter.kind not in variadic]
        if len(inputs) > 1:
            raise RefusalError("takes more than one input")
        return inputs[0].name if inputs and inputs[0].kind != Parameter.POSITIONAL_ONLY else None

    def stock_name(self) -> str:
        """Names the code if it is the framework's own, with no patch in it or under it."""
        is_stock = self.assumptions.is_frameworks_own and not hasattr(self.code, "__wrapped__")
        return self.code.__qualname__ if is_stock else ""

    def assume_attribute(self, name: str) -> None:
        """Records that the code reads this attribute of the layer."""
        assumptions = self.assumptions
        if name in self.withheld or name == "__dict__":
            raise RefusalError(f"uses its {name!r}, which could change unnoticed")
        value = dict((*self.settings, *self.operations, *self.methods)).get(name, MISSING)
        is_tensor = name in dict(self.shapes)
        if name != assumptions.library.method:
            assumptions.assume_class_attribute(name, is_tensor or value is not MISSING)
        if not is_tensor and name != "training":  # Probing covers both modes.
            assumptions.settings[name] = list(value) if isinstance(value, list) else value
            assumptions.follow(name, tuple(value) if isinstance(value, list) else value)

    def run_code(self, training: bool, x: Any, parameters: Mapping[str, Any]) -> Any:
        base: Any = self.assumptions.library.layer
        stand_in = base.__new__(_stand_in_class(self.cls))
        base.__init__(stand_in)
        own = vars(stand_in)
        own |= {name: list(v) if isinstance(v, list) else v for name, v in self.settings}
        own |= {name: MethodType(function, stand_in) for name, function in self.methods}
        own |= {**dict(self.operations), **parameters, "training": training}
        before = dict(own)
        own[_READER] = partial(self._read, stand_ins_own=before)
        try:
            y = self.code(stand_in, x)
        finally:
            del own[_READER]
        is_same = before.keys() == own.keys() and all(own[name] is before[name] for name in own)
        if not is_same or any(isinstance(v, list) and own[name] != v for name, v in self.settings):
            raise RefusalError("keeps state between calls")
        return y

    def _read(self, name: str, stand_ins_own: Mapping[str, Any]) -> None:
        given = (*self.shapes, *self.settings, *self.operations, *self.methods, ("training", None))
        if self.assumptions.refusal:
            raise self.assumptions.refusal
        try:
            # The stand-in's hooks and tables are empty, unlike the layer's.
            if name in stand_ins_own and name not in dict(given):
                raise RefusalError(f"uses its {name!r}, which could change unnoticed")
            self.assume_attribute(name)
        except RefusalError as refusal:
            self.assumptions.refusal = self.assumptions.refusal or refusal
            raise


_READER = "_jumar_read"


class _Unregistered:
    def __init_subclass__(cls) -> None:
        """A library may register each subclass of its layers, and must not see a stand-in's."""


@lru_cache(maxsize=256)
def _stand_in_class(cls: Any) -> type:
    """Its instances report each attribute that is read, while the layer's code runs."""

    def get(stand_in: Any, name: str) -> Any:
        read = object.__getattribute__(stand_in, "__dict__").get(_READER)
        if read and name != "__class__":
            read(name)
        return object.__getattribute__(stand_in, name)

    def get_absent(stand_in: Any, name: str) -> Any:
        if _READER in object.__getattribute__(stand_in, "__dict__"):
            raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
        return cls.__getattr__(stand_in, name)

    def assign(stand_in: Any, name: str, value: Any) -> None:
        if _READER in object.__getattribute__(stand_in, "__dict__"):
            raise RefusalError("keeps state between calls")
        cls.__setattr__(stand_in, name, value)

    members = {"__getattribute__": get, "__getattr__": get_absent, "__setattr__": assign}
    stand_in_class: type = type(cls)(cls.__name__, (_Unregistered, cls), members)
    return stand_in_class


def subject_from(
    library: Library,
    layer: Any,
    attributes: Mapping[str, Any],
    run: Callable[[Subject, Call], list[Array]],
    device: Any = None,
) -> Subject:
    """`attributes` are the layer's own, with its parameters and without its hooks."""

    def is_constant(value: Any) -> bool:
        if isinstance(value, tuple):
            return all(map(is_constant, value))
        return isinstance(value, _CONSTANTS + library.constants)

    def is_operation(value: Any) -> bool:
        if isinstance(value, partial):
            return is_constant((value.func, *value.args, *value.keywords.values()))
        return isinstance(value, library.operations)

    shapes, settings, called, methods, withheld = [], [], [], [], []
    for name, value in attributes.items():
        if isinstance(value, library.tensor):
            shapes.append((name, tuple(value.shape)))  # type: ignore[attr-defined]
        elif is_constant(value):
            settings.append((name, value))
        elif type(value) is list and is_constant(tuple(value)):
            settings.append((name, _Snapshot(value)))
        elif is_operation(value):
            called.append((name, value))
        elif isinstance(value, MethodType) and value.__self__ is layer:
            methods.append((name, value.__func__))
        else:
            withheld.append(name)
    cls = unswapped(type(layer))
    return Subject(
        cls,
        getattr(cls, library.method),
        run,
        device,
        *(tuple(shapes), tuple(settings), tuple(called), tuple(methods), tuple(withheld)),
        assumptions=Assumptions(library, cls),
    )

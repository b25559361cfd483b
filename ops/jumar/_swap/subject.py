"""A layer, reduced to what its behaviour can depend on, so that a stand-in can run its code."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache, partial
from inspect import Parameter, signature
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from jumar.reference._arrays import Array

Settings = tuple[tuple[str, Any], ...]
_CONSTANTS = (type(None), int, float, str, Enum, np.generic, FunctionType, BuiltinFunctionType)


class RefusalError(Exception):
    """Why a layer is left alone. The message follows the layer's name."""

    is_nearly_a_norm = False


class Call(NamedTuple):
    x: Array
    parameters: dict[str, Array]
    training: bool = False
    dy: Array | None = None  # with it, the gradients of x and the parameters follow the result
    known_sizes: tuple[int, ...] = ()  # the layer may branch on these sizes of x, and on no other


class _Snapshot(list[Any]):
    """Of a list of constants."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


@dataclass(frozen=True)
class Subject:
    cls: type
    code: Callable[..., Any]  # its forward or construct
    run: Callable[["Subject", Call], list[Array]]  # the result, with its strides, and any gradients
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # of its parameters and buffers
    settings: Settings  # the attributes that can be compared at each call
    operations: Settings  # those that are called
    methods: Settings  # those that are its own methods, unbound
    # Any other may change unnoticed, and a probe might change it, so the stand-in does not get it.
    withheld: tuple[str, ...]
    # What the code has looked for in vain.
    absent: set[str] = field(default_factory=set, compare=False)

    def __call__(self, call: Call) -> list[Array]:
        return self.run(self, call)

    def check_signature(self) -> None:
        if not isinstance(self.code, FunctionType):
            raise RefusalError("has no Python code to probe")
        parameters = list(signature(self.code).parameters.values())[1:]
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if sum(parameter.kind not in variadic for parameter in parameters) > 1:
            raise RefusalError("takes more than one input")

    def run_code(self, base: Any, training: bool, x: Any, parameters: Mapping[str, Any]) -> Any:
        """`base` is the framework's class of layers."""
        stand_in = base.__new__(_stand_in_class(self.cls))
        base.__init__(stand_in)
        own = vars(stand_in)
        own |= {name: list(v) if isinstance(v, list) else v for name, v in self.settings}
        own |= {name: MethodType(function, stand_in) for name, function in self.methods}
        own |= {**dict(self.operations), **parameters, "training": training, "_jumar_subject": self}
        before = dict(own)
        y = self.code(stand_in, x)
        is_same = before.keys() == own.keys() and all(own[name] is before[name] for name in own)
        if not is_same or any(isinstance(v, list) and own[name] != v for name, v in self.settings):
            raise RefusalError("keeps state between calls")
        return y


@lru_cache(maxsize=256)
def _stand_in_class(cls: Any) -> type:
    def look_up(stand_in: Any, name: str) -> Any:
        if subject := vars(stand_in).get("_jumar_subject"):
            if name in subject.withheld:
                raise RefusalError(f"uses its {name!r}, which could change unnoticed")
            subject.absent.add(name)
        return cls.__getattr__(stand_in, name)

    stand_in_class: type = type(cls)(cls.__name__, (cls,), {"__getattr__": look_up})
    return stand_in_class


def sort_attributes(
    layer: Any,
    attributes: Mapping[str, Any],
    constants: tuple[type, ...],
    operations: tuple[type, ...] = (),
) -> tuple[Settings, Settings, Settings, tuple[str, ...]]:
    """A Subject's settings, operations, methods and withheld names. The types are a framework's."""

    def is_constant(value: Any) -> bool:
        if isinstance(value, tuple):
            return all(map(is_constant, value))
        return isinstance(value, _CONSTANTS + constants)

    def is_operation(value: Any) -> bool:
        if isinstance(value, partial):
            return is_constant((value.func, *value.args, *value.keywords.values()))
        return isinstance(value, operations)

    settings, called, methods, withheld = [], [], [], []
    for name, value in attributes.items():
        if is_constant(value):
            settings.append((name, value))
        elif isinstance(value, list) and is_constant(tuple(value)):
            settings.append((name, _Snapshot(value)))
        elif is_operation(value):
            called.append((name, value))
        elif isinstance(value, MethodType) and value.__self__ is layer:
            methods.append((name, value.__func__))
        else:
            withheld.append(name)
    return tuple(settings), tuple(called), tuple(methods), tuple(withheld)

"""Collects what a swapped layer assumes, for the guard that checks it at each call.

A probe shows what a layer's code computed then. The code computes the same later only if all that
it reads is the same, so a swapped layer assumes that:

- each attribute that the code read from the layer is equal, or still absent, on the instance and on
  its class. That covers eps, helper methods, properties and `forward` itself;
- each global, closure variable and attribute of a module or class that the code names is the same
  object. The functions among them are followed in turn;
- its weight and bias are still held under the same names.

Code that reads anything else that can change, such as a config object, a dict or the clock, is
refused. If an assumption stops holding, the layer is probed again, or else runs its original code.
"""

import logging
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from inspect import signature
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from jumar._swap.bytecode import names_in
from jumar._swap.refusal import RefusalError

MISSING: Any = object()

_CONSTANTS = (type(None), type(...), int, float, str, bytes, slice, range, Enum, np.generic)
_METHODS = (FunctionType, staticmethod, classmethod, property)
# These modules' built-in functions depend on their arguments alone.
_PURE_MODULES = ("builtins", "math", "_operator", "_warnings")
# Code that uses these names may ask a tensor for an attribute that the probe's tensors lack.
_WAYS_TO_ASK = frozenset(("getattr", "hasattr", "vars", "AttributeError", "Exception"))
# Code that uses these names may read its class's attributes without going through the instance.
_WAYS_TO_THE_CLASS = frozenset(("super", "type"))


@dataclass(frozen=True)
class Traits:
    """Describes a framework, as far as following its users' code needs."""

    packages: tuple[str, ...]
    layer: type  # This is the base class of its layers.
    method: str  # A layer computes in the method of this name.
    tables: tuple[str, ...]  # A layer keeps parameters and children in these attributes.
    tensor: type
    constants: tuple[type, ...]  # Values of these types, such as dtypes, never change.
    operations: tuple[type, ...] = ()  # Layers keep objects of these types in order to call them.

    def has_module(self, module: str | None) -> bool:
        return (module or "").partition(".")[0] in self.packages


class Guard(NamedTuple):
    """framework/python/layer_guard.cpp reads these fields by their positions."""

    # Each is a dict, class, closure cell or function; a name; and the object that was found there.
    bindings: tuple[tuple[Any, str, Any], ...]
    class_attributes: tuple[tuple[str, Any], ...]  # These are looked up on the layer's class.
    settings: tuple[tuple[str, Any], ...]  # These are looked up on the instance.
    tensor_names: tuple[str | None, ...]
    tables: tuple[str, ...]
    missing: object = MISSING


def class_attribute(cls: type, name: str) -> Any:
    """Returns what the class or its bases hold, without running a descriptor."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), MISSING)


def _bound_in(owner: Any, name: str) -> Any:
    if isinstance(owner, type):
        return class_attribute(owner, name)
    return dict.get(owner, name, MISSING)


class Assumptions:
    """Collects what one layer's code reads, as it is probed."""

    def __init__(self, traits: Traits, cls: type, keys: Iterable[str] = ()) -> None:
        self.traits, self.cls = traits, cls
        # These are the layer's strings, by which its code may look up an activation.
        self.keys = frozenset(keys)
        self.bindings: dict[tuple[int, str], tuple[Any, str, Any]] = {}
        self.class_attributes: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        # The user's code, as opposed to the framework's, uses these names.
        self.names: set[str] = set()
        self.is_builtin = True
        self.depends_on_device = False
        self.may_compare_sizes = False
        # The layer's code may catch a refusal and carry on, so the first one is kept.
        self.refusal: RefusalError | None = None
        self._followed: set[Any] = set()

    def guard(self, *tensor_names: str | None) -> Guard:
        return Guard(
            tuple(self.bindings.values()),
            tuple(self.class_attributes.items()),
            tuple(self.settings.items()),
            tensor_names,
            self.traits.tables,
        )

    def optional_attributes(self) -> frozenset[str]:
        """Names what the code may look for on a tensor. A tensor that has one was not probed."""
        return frozenset(self.names) if self.names & _WAYS_TO_ASK else frozenset()

    def refuse_names(self, switches: frozenset[str]) -> None:
        """Refuses code that reads `switches`.

        They are the framework's settings that neither the probes nor the guard cover.
        """
        if used := self.names & switches:
            raise RefusalError(f"uses {min(used)!r}, which could change unnoticed")

    def assume_code(self) -> None:
        """Assumes the layer's method as the original class has it, and not the swapped one."""
        self.follow(self.traits.method, self._bind(self.cls, self.traits.method))
        for name in ("__getattr__", "__getattribute__"):
            self.class_attributes[name] = found = class_attribute(self.cls, name)
            if found is not class_attribute(self.traits.layer, name):
                raise RefusalError(f"has a {name} of its own")

    def assume_class_attribute(self, name: str, is_hidden: bool = False) -> None:
        """An attribute of the instance hides anything on the class but a property."""
        self.class_attributes[name] = value = class_attribute(self.cls, name)
        if not is_hidden or hasattr(value, "__set__"):
            self.follow(name, value)

    def follow(self, name: str, value: Any, attributes: frozenset[str] = frozenset()) -> None:
        """Assumes all that using the value reads. The code may read `attributes` from it."""
        if value is MISSING or isinstance(value, (*_CONSTANTS, *self.traits.constants)):
            return
        if callable(value) and getattr(value, "__module__", None) == "numpy":
            return
        if isinstance(value, FunctionType):
            self._follow_function(value)
            for attribute in attributes & vars(value).keys():
                self.follow(attribute, self._bind(vars(value), attribute), attributes)
        elif hasattr(type(value), "cache_info"):
            # A cached function keeps returning one object, which may itself change.
            self.follow(name, _only_result_of(value), attributes)
        elif isinstance(value, (ModuleType, type)):
            self._follow_namespace(value, attributes)
        elif isinstance(value, self.traits.operations):
            # A primitive keeps its constructor's arguments as attributes, which can be assigned.
            arguments = signature(type(value)).parameters.keys()
            if any(argument.lower().startswith("seed") for argument in arguments):
                raise RefusalError("draws random numbers")
            for argument in arguments & vars(value).keys():
                self._bind(vars(value), argument)
        elif self._is_registry(value):
            for key in value:
                self._bind(value, key)
            for key in self.keys & value.keys():
                self.follow(key, dict.get(value, key), attributes)
        elif (parts := _parts_of(value)) is not None:
            for part in parts:
                self.follow(name, part, attributes)
        elif not self._is_stateless(value):
            raise RefusalError(f"uses {name!r}, which could change unnoticed")

    def _is_registry(self, value: Any) -> bool:
        """Says whether it maps names to layers' classes, as transformers' ACT2FN does."""
        if not isinstance(value, dict) or not self.keys & value.keys():
            return False
        entries = [dict.get(value, key) for key in self.keys & value.keys()]
        are_layers = all(isinstance(e, type) and issubclass(e, self.traits.layer) for e in entries)
        return are_layers and all(isinstance(key, str) for key in value)

    def _is_stateless(self, value: Any) -> bool:
        if isinstance(value, BuiltinFunctionType):
            return value.__module__ in _PURE_MODULES or self.traits.has_module(value.__module__)
        if isinstance(value, (np.ufunc, logging.Logger)):
            return True
        return self._is_from_framework(value) and callable(value)

    def _is_from_framework(self, value: Any) -> bool:
        if isinstance(value, FunctionType):
            return self.traits.has_module(value.__globals__.get("__name__"))
        if isinstance(value, ModuleType):
            return self.traits.has_module(value.__name__)
        if isinstance(value, (type, BuiltinFunctionType)):
            return self.traits.has_module(value.__module__)
        owner = getattr(value, "__objclass__", type(value))
        return self.traits.has_module(owner.__module__) and not isinstance(value, self.traits.layer)

    def _record(self, owner: Any, name: str, value: Any) -> Any:
        self.bindings[id(owner), name] = owner, name, value
        return value

    def _bind(self, owner: Any, name: str) -> Any:
        return self._record(owner, name, _bound_in(owner, name))

    def _is_new(self, key: Any) -> bool:
        is_new = key not in self._followed
        self._followed.add(key)
        return is_new

    def _variables_of(self, function: FunctionType) -> Iterator[tuple[str, Any]]:
        code = function.__code__
        # Reloading a notebook's module gives a function new code.
        self._record(function, "", code)
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            value = MISSING if cell == type(cell)() else cell.cell_contents
            yield name, self._record(cell, name, value)
        for name in names_in(code).globals:
            yield name, self._bind(function.__globals__, name)
        for name in names_in(code).imports:
            module = self._bind(sys.modules, name)
            # The probe's thread would wait for that import, which is waiting for the probe.
            if getattr(getattr(module, "__spec__", None), "_initializing", False):
                raise RefusalError(f"imports {name}, which is still being imported")
            yield name, module

    def _follow_function(self, function: FunctionType) -> None:
        if not self._is_new(function):
            return
        names = names_in(function.__code__)
        if self._is_from_framework(function):
            return self._follow_framework_function(function, names.attributes)
        self.is_builtin = False
        self.names |= names.globals | names.attributes
        self.may_compare_sizes |= names.compares_sizes
        if names.assigns_outside:
            raise RefusalError("keeps state between calls")
        if names.effect:
            raise RefusalError(f"calls {names.effect}, which is no part of a norm")
        if function.__defaults__:
            defaults = self._record(function, "__defaults__", function.__defaults__)
            self.follow(f"a default of {function.__name__}", defaults, names.attributes)
        for name in function.__kwdefaults__ or ():
            self.follow(name, self._bind(function.__kwdefaults__, name), names.attributes)
        for name, value in (*self._variables_of(function), ("Tensor", self.traits.tensor)):
            self.follow(name, value, names.attributes)
        if _WAYS_TO_THE_CLASS & names.globals or "__class__" in names.attributes:
            for name in names.attributes:
                if name != self.traits.method and not name.startswith("__"):
                    self.class_attributes[name] = class_attribute(self.cls, name)
            for base in self.cls.__mro__:
                self._follow_namespace(base, names.attributes)

    def _follow_framework_function(
        self, function: FunctionType, attributes: frozenset[str]
    ) -> None:
        """The framework is trusted, but what its layers call or its decorators wrap may not be."""
        is_for_layers = function.__globals__["__name__"].split(".")[1:2] in (["nn"], ["mint"])
        if is_for_layers or hasattr(function, "__wrapped__"):
            for name, value in self._variables_of(function):
                if is_for_layers or name in function.__code__.co_freevars:
                    self._follow_if_code(name, value, attributes)

    def _follow_if_code(self, name: str, value: Any, attributes: frozenset[str]) -> None:
        if isinstance(value, ModuleType):
            if self._is_from_framework(value):
                self._follow_namespace(value, attributes)
        elif callable(value) and not isinstance(value, type):
            self.is_builtin &= self._is_from_framework(value) or self._is_stateless(value)
            self.follow(name, value, attributes)

    def _follow_namespace(self, space: ModuleType | type, attributes: frozenset[str]) -> None:
        """Assumes each of `attributes` on a module or class, since the code may read it there."""
        if not self._is_new((space, attributes)):
            return
        is_class, is_from_framework = isinstance(space, type), self._is_from_framework(space)
        if is_class and (space.__module__ == "builtins" or issubclass(space, Enum)):  # type: ignore[arg-type]
            return
        owner: Any = space if is_class else vars(space)
        wanted = {name for name in attributes if not name.startswith("__")}
        if is_class and not is_from_framework and space not in self.cls.__mro__:
            # The code may make an instance, or apply the class as an autograd function.
            wanted |= {name for name, value in vars(space).items() if isinstance(value, _METHODS)}
        for name in wanted:
            if not is_from_framework:
                self.follow(name, self._bind(owner, name), attributes)
            elif _bound_in(owner, name) is not MISSING:
                self._follow_if_code(name, self._bind(owner, name), attributes)


def _only_result_of(cached: Any) -> Any:
    """Calls a cached function. If it needs arguments, returns an object that will be refused."""
    parameters = signature(cached).parameters.values()
    return object() if any(p.default is p.empty for p in parameters) else cached()


def _parts_of(value: Any) -> tuple[Any, ...] | None:
    """Returns what an immutable wrapper or collection holds, and None for any other value."""
    if isinstance(value, (tuple, frozenset)):
        return tuple(value)
    if isinstance(value, partial):
        return (value.func, *value.args, *value.keywords.values())
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    # pybind11 wraps a method in an `instancemethod`.
    if isinstance(value, (staticmethod, classmethod)) or type(value).__name__ == "instancemethod":
        return (value.__func__,)
    return (value.fget,) if isinstance(value, property) else None

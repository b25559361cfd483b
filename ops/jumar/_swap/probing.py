"""Calling a layer's code on made-up values, without touching the layer."""

import copy
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from inspect import Parameter, signature
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jumar.reference._arrays import Array

Result = TypeVar("Result")
_PLAIN = (type(None), bool, int, float, str, FunctionType, BuiltinFunctionType)
_CONTAINERS = (list, dict, set)


class RefusalError(Exception):
    """Why a layer is left alone. The message follows the layer's name."""

    is_nearly_a_norm = False


class Call(NamedTuple):
    x: Array
    parameters: dict[str, Array]
    training: bool = False
    dy: Array | None = None  # with it, the gradients of x and the parameters follow the result
    known_sizes: tuple[int, ...] = ()  # the layer may branch on these sizes of x, and on no other


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, tuple) else isinstance(value, _PLAIN)


@dataclass(frozen=True)
class Subject:
    """All that a layer's behaviour can depend on, apart from its parameters' values."""

    cls: type
    code: Callable[..., Any]  # its forward or construct
    attributes: tuple[tuple[str, Any], ...]
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # of its parameters and buffers
    # (self, attributes, call) -> the result, with its strides, and any gradients
    run: Callable[["Subject", dict[str, Any], Call], list[Array]]

    @property
    def settings(self) -> tuple[tuple[str, Any], ...]:
        """The attributes that are cheap to compare at each call."""
        return tuple((name, value) for name, value in self.attributes if _is_plain(value))

    @property
    def is_hashable(self) -> bool:
        return len(self.settings) == len(self.attributes)

    def __call__(self, call: Call) -> list[Array]:
        attributes = {
            name: copy.copy(value) if isinstance(value, _CONTAINERS) else value
            for name, value in self.attributes
        }
        results = self.run(self, attributes, call)
        for name, value in self.attributes:
            if isinstance(value, _CONTAINERS) and len(attributes[name]) != len(value):
                raise RefusalError("keeps state between calls")
        return results

    def check_signature(self) -> None:
        parameters = list(signature(self.code).parameters.values())[1:]
        variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        if sum(parameter.kind not in variadic for parameter in parameters) > 1:
            raise RefusalError("takes more than one input")


def check_unchanged(before: dict[str, Any], after: dict[str, Any]) -> None:
    if before.keys() != after.keys() or any(after[name] is not before[name] for name in before):
        raise RefusalError("keeps state between calls")


@contextmanager
def host_random_state_kept() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether Python's or NumPy's global generator has been used."""
    python, numpy = random.getstate(), np.random.get_state()

    def is_used() -> bool:
        pairs = zip(numpy, np.random.get_state(), strict=True)
        return python != random.getstate() or not all(np.array_equal(*pair) for pair in pairs)

    try:
        yield is_used
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def examination(function: Callable[[Subject], Result]) -> Callable[[Subject], Result]:
    """Makes `function` leave no trace, and examine a model's many equal layers only once."""

    def attempt(subject: Subject) -> Result | RefusalError:
        with (
            host_random_state_kept() as is_used,
            warnings.catch_warnings(),
            np.errstate(all="ignore"),
        ):
            warnings.simplefilter("ignore")
            try:
                subject.check_signature()
                result = function(subject)
            except RefusalError as refusal:
                return refusal.with_traceback(None)
            return RefusalError("draws random numbers") if is_used() else result

    cached = lru_cache(maxsize=256)(attempt)

    def examine(subject: Subject) -> Result:
        result = (cached if subject.is_hashable else attempt)(subject)
        if isinstance(result, RefusalError):
            raise copy.copy(result)
        return result

    return examine

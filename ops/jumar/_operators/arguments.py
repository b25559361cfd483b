"""The kinds of argument that an operator can have.

An attribute's `parse` checks a caller's value and returns a canonical, hashable one. It raises
TypeError or ValueError with the words that follow "<operator>: <name> ". torch.compile traces it.
"""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

# In the order of the native DType.
KERNEL_DTYPES = ("float32", "float16", "bfloat16")

_FLOAT32_MAX = 3.4028234663852886e38

# A framework's dtype as a name such as "float32", or None if the value is not one of its dtypes.
DTypeNamer = Callable[[Any], str | None]


@dataclass(frozen=True)
class Tensor:
    name: str
    optional: bool = False


@dataclass(frozen=True)
class Attribute:
    name: str
    default: Any = ...
    keyword_only: bool = False

    schema_type: ClassVar[str]  # in a torch schema

    def parse(self, value: Any, dtype_name: DTypeNamer) -> Any:
        raise NotImplementedError

    def encode(self, value: Any) -> int | float | tuple[int, ...]:
        """A parsed value as the native operator reads it."""
        raise NotImplementedError


def _is_integer(value: Any) -> bool:
    return isinstance(value, (int, numbers.Integral))


def _is_symbolic(value: Any) -> bool:
    return type(value).__name__ == "SymInt"


def _integers(value: Any) -> tuple[int, ...]:
    items = tuple(value) if isinstance(value, (tuple, list)) else (value,)
    for item in items:
        if isinstance(item, bool) or not (_is_integer(item) or _is_symbolic(item)):
            raise TypeError(f"must be an int or a sequence of ints, got {value!r}")
    # Converting a symbolic size would tie the compiled graph to its value.
    return tuple([i if isinstance(i, int) or _is_symbolic(i) else int(i) for i in items])


def _clipped(values: tuple[int, ...]) -> tuple[int, ...]:
    """Beyond 64 bits a value is out of range anyway, and this lets the usual error say so."""
    return tuple(max(-(2**62), min(int(value), 2**62)) for value in values)


class Shape(Attribute):
    schema_type = "SymInt[]"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> tuple[int, ...]:
        shape = _integers(value)
        if not shape or any(size < 0 for size in shape):
            raise ValueError(f"must have one or more sizes, none negative, got {value!r}")
        return shape

    def encode(self, value: tuple[int, ...]) -> tuple[int, ...]:
        return _clipped(value)


class Axes(Attribute):
    """None, like an empty sequence, stands for all axes."""

    schema_type = "int[1]?"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> tuple[int, ...]:
        return () if value is None else _integers(value)

    def encode(self, value: tuple[int, ...]) -> tuple[int, ...]:
        return _clipped(value)


class Epsilon(Attribute):
    schema_type = "float"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> float:
        if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
            raise TypeError(f"must be a number, got {value!r}")
        if not 0 <= value <= _FLOAT32_MAX:  # type: ignore[operator]
            raise ValueError(f"must be from 0 to the largest float32, got {value!r}")
        return float(value)

    def encode(self, value: float) -> float:
        return value


class Flag(Attribute):
    schema_type = "bool"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> bool:
        if not isinstance(value, bool):
            raise TypeError(f"must be True or False, got {value!r}")
        return value

    def encode(self, value: bool) -> int:
        return int(value)


@dataclass(frozen=True)
class Choice(Attribute):
    choices: tuple[str, ...] = ()

    schema_type = "str"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise ValueError(f"must be {' or '.join(map(repr, self.choices))}, got {value!r}")
        return value

    def encode(self, value: str) -> int:
        return self.choices.index(value)


class DType(Attribute):
    schema_type = "ScalarType?"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> str | None:
        name = None if value is None else dtype_name(value)
        if value is not None and name is None:
            raise TypeError(f"must be a dtype or None, got {value!r}")
        return name

    def encode(self, value: str | None) -> int:
        """None is the native kAbsent; a dtype that no kernel has is -1, which they refuse."""
        known = (*KERNEL_DTYPES, None)
        return known.index(value) if value in known else -1

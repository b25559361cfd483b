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

_FLOATING_DTYPES = (*KERNEL_DTYPES, "float64")
_FLOAT32_MAX = 3.4028234663852886e38

# A framework's dtype as a name such as "float32", or None if the value is not one of its dtypes.
DTypeNamer = Callable[[Any], str | None]


@dataclass(frozen=True)
class Tensor:
    name: str
    optional: bool = False
    keyword_only: bool = False
    is_parameter: bool = False  # it has normalized_shape, and not the shape of x
    # The result that the backward pass reads in this tensor's place, if the call has that result.
    # Tensors that name the same one have the same gradient.
    kept_as: str | None = None


@dataclass(frozen=True)
class Attribute:
    name: str
    default: Any = ...
    keyword_only: bool = False

    is_list: ClassVar[bool] = False

    @property
    def schema_type(self) -> str:
        """In a torch schema."""
        raise NotImplementedError

    def parse(self, value: Any, dtype_name: DTypeNamer) -> Any:
        raise NotImplementedError

    def encode(self, value: Any) -> tuple[Any, ...]:
        """A parsed value as the integers or reals that the native operator reads."""
        raise NotImplementedError


def check_floating(name: str, dtype: str) -> None:
    if dtype not in _FLOATING_DTYPES:
        raise TypeError(f"{name} must be one of {', '.join(_FLOATING_DTYPES)}, got {dtype}")


def check_axis(dim: int, shape: tuple[int, ...]) -> None:
    """A scalar has the axes of a vector, as in torch."""
    rank = max(len(shape), 1)
    if not -rank <= dim < rank:
        raise IndexError(f"dim must be from {-rank} to {rank - 1} for shape {shape}, got {dim}")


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
    is_list = True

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
    is_list = True

    def parse(self, value: Any, dtype_name: DTypeNamer) -> tuple[int, ...]:
        return () if value is None else _integers(value)

    def encode(self, value: tuple[int, ...]) -> tuple[int, ...]:
        return _clipped(value)


class Axis(Attribute):
    schema_type = "int"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> int | None:
        if isinstance(value, bool) or not (_is_integer(value) or _is_symbolic(value)):
            raise TypeError(f"must be an int, got {value!r}")
        return int(value)

    def encode(self, value: int) -> tuple[int, ...]:
        return _clipped((value,))


class Integer(Axis):
    def parse(self, value: Any, dtype_name: DTypeNamer) -> int | None:
        integer = super().parse(value, dtype_name)
        if integer is not None and abs(integer) >= 2**62:
            raise ValueError(f"must be below 2**62 in size, got {value!r}")
        return integer


class BeginAxis(Axis):
    """An axis or None, encoded as whether it is given and its value."""

    schema_type = "int?"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> int | None:
        return None if value is None else super().parse(value, dtype_name)

    def encode(self, value: int | None) -> tuple[int, ...]:
        return (0, 0) if value is None else (1, *super().encode(value))


def _real(value: Any, least: float, range_text: str) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"must be a number, got {value!r}")
    if not least <= value <= _FLOAT32_MAX:  # type: ignore[operator]
        raise ValueError(f"must be {range_text}, got {value!r}")
    return float(value)


class Number(Attribute):
    schema_type = "float"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> float:
        return _real(value, -_FLOAT32_MAX, "a finite float32")

    def encode(self, value: float) -> tuple[float]:
        return (value,)


class Epsilon(Attribute):
    """If its default is None, that stands for the epsilon of the type that is computed in."""

    OF_FLOAT32 = 2.0**-23

    @property
    def schema_type(self) -> str:
        return "float?" if self.default is None else "float"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> float | None:
        if value is None and self.default is None:
            return None
        return _real(value, 0, "from 0 to the largest float32")

    def encode(self, value: float | None) -> tuple[float]:
        return (self.OF_FLOAT32 if value is None else value,)


class Flag(Attribute):
    schema_type = "bool"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> bool:
        if not isinstance(value, bool):
            raise TypeError(f"must be True or False, got {value!r}")
        return value

    def encode(self, value: bool) -> tuple[int]:
        return (int(value),)


@dataclass(frozen=True)
class Choice(Attribute):
    choices: tuple[str, ...] = ()

    schema_type = "str"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> str:
        if not isinstance(value, str) or value not in self.choices:
            raise ValueError(f"must be {' or '.join(map(repr, self.choices))}, got {value!r}")
        return value

    def encode(self, value: str) -> tuple[int]:
        return (self.choices.index(value),)


class DType(Attribute):
    schema_type = "ScalarType?"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> str | None:
        name = None if value is None else dtype_name(value)
        if value is not None and name is None:
            raise TypeError(f"must be a dtype or None, got {value!r}")
        return name

    def encode(self, value: str | None) -> tuple[int]:
        """None is the native kAbsent; a dtype that no kernel has is -1, which they refuse."""
        known = (*KERNEL_DTYPES, None)
        return (known.index(value) if value in known else -1,)

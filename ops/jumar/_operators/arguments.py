"""The kinds of argument that an operator can have: tensors, and attributes such as an axis."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any, ClassVar

from jumar._operators.dtypes import ABSENT, CODES, KERNEL_DTYPES

_FLOATING_DTYPES = (*KERNEL_DTYPES, "float64")
_FLOAT32_MAX = 3.4028234663852886e38

# This gives a framework's dtype a name such as "float32". It gives None for any other value.
DTypeNamer = Callable[[Any], str | None]


class Role(Enum):
    """What a tensor is to its operator. The role decides how every front end treats it."""

    # Data flows through an activation. It is permuted and sharded with the first tensor.
    ACTIVATION = (_FLOATING_DTYPES, True, False)
    # A parameter is learned. Every row shares it, and it may be float32 beside half activations.
    PARAMETER = (_FLOATING_DTYPES, True, True)
    # An index holds labels or positions. Examples draw them along the first tensor's last axis.
    INDEX = (("int64", "int32"), False, False)
    # Only a user's operator has other integers, such as quantised values, and integer results.
    INTEGER = (("int8", "int32", "int64"), False, False)
    # A table, such as a position's sines, broadcasts against the first tensor. The kernels give it
    # no gradient, so in torch a table that needs one sends the call to the formula.
    TABLE = (_FLOATING_DTYPES, False, False)
    # A statistic is an output that only the backward kernel reads, such as a row's mean.
    STATISTIC = (("float32",), False, False)

    def __init__(self, dtypes: tuple[str, ...], is_differentiable: bool, is_shared: bool) -> None:
        self.dtypes = dtypes
        self.is_differentiable = is_differentiable
        # Only a floating tensor is cast to the dtype that a formula is computed in.
        self.is_floating = dtypes == _FLOATING_DTYPES
        self.kernel_dtypes = KERNEL_DTYPES if self.is_floating else dtypes
        # A shared tensor is never permuted, and each rank has all of it.
        self.is_shared = is_shared


# A tensor that has these as its `dtypes` leaves their check to the operator's shape rule.
ANY_DTYPE = ()


@dataclass(frozen=True)
class Tensor:
    """An input or an output of an operator."""

    name: str
    role: Role = Role.ACTIVATION
    # A caller may leave out an optional input, and is not given an optional result.
    optional: bool = False
    keyword_only: bool = False
    # These are the dtypes that it accepts, if they differ from those of its role.
    dtypes: tuple[str, ...] | None = None
    # The backward pass reads this result in place of the input, if the call has that result.
    # Inputs that name the same result have the same gradient.
    saved_as: str | None = None
    # An input that the backward pass does not read has the shape and dtype of the first result.
    is_saved: bool = True

    @property
    def is_parameter(self) -> bool:
        return self.role is Role.PARAMETER

    @property
    def accepted_dtypes(self) -> tuple[str, ...]:
        return self.role.dtypes if self.dtypes is None else self.dtypes


@dataclass(frozen=True)
class Attribute:
    """An argument that is not a tensor."""

    name: str
    default: Any = ...
    keyword_only: bool = False

    is_list: ClassVar[bool] = False

    @property
    def schema_type(self) -> str:
        """Its type in the schema of a torch operator."""
        raise NotImplementedError

    def parse(self, value: Any, dtype_name: DTypeNamer) -> Any:
        """Checks a caller's value, and returns a canonical one that has a hash.

        It raises TypeError or ValueError with the words that follow "<operator>: <name> ".
        torch.compile traces it.
        """
        raise NotImplementedError

    def encode(self, value: Any) -> tuple[Any, ...]:
        """Returns a parsed value as the integers or reals that the native operator reads."""
        raise NotImplementedError


def check_dtype(name: str, dtype: str, accepted: tuple[str, ...] = _FLOATING_DTYPES) -> None:
    if accepted and dtype not in accepted:
        raise TypeError(f"{name} must be one of {', '.join(accepted)}, got {dtype}")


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
    """An axis or None. It is encoded as two integers: whether it is given, and its value."""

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


class Fraction(Number):
    def parse(self, value: Any, dtype_name: DTypeNamer) -> float:
        if (fraction := _real(value, 0, "from 0 to 1")) > 1:
            raise ValueError(f"must be from 0 to 1, got {value!r}")
        return fraction


class PositiveOrNone(Attribute):
    """None is encoded as 0."""

    schema_type = "float?"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> float | None:
        return None if value is None else _real(value, 2.0**-100, "a positive float32 or None")

    def encode(self, value: float | None) -> tuple[float]:
        return (value or 0.0,)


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
    choices: tuple[str | None, ...] = ()

    @property
    def schema_type(self) -> str:
        return "str?" if None in self.choices else "str"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> Any:
        if not (value is None or isinstance(value, str)) or value not in self.choices:
            raise ValueError(f"must be {' or '.join(map(repr, self.choices))}, got {value!r}")
        return value

    def encode(self, value: str | None) -> tuple[int]:
        return (self.choices.index(value),)


@dataclass(frozen=True)
class DType(Attribute):
    # The first tensor is converted to this dtype before anything else, as by torch's `dtype=`.
    converts_input: bool = False

    schema_type = "ScalarType?"

    def parse(self, value: Any, dtype_name: DTypeNamer) -> str | None:
        name = None if value is None else dtype_name(value)
        if value is not None and name is None:
            raise TypeError(f"must be a dtype or None, got {value!r}")
        return name

    def encode(self, value: str | None) -> tuple[int]:
        """A dtype that no kernel gives is -1, which the native operators refuse."""
        if value is None:
            return (ABSENT,)
        return (CODES[value] if value in KERNEL_DTYPES else -1,)

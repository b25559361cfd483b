"""Turns a caller's values into the arguments of a job."""

import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# This is the simulator's garbage, which is NaN in every floating-point type.
_GARBAGE = 0xFF
_IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class Out:
    """An output, which starts as garbage. It is a fault to leave any of it unwritten."""

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike) -> None:
        self._array = garbage(shape, dtype)


class InOut:
    """An array that the kernel may read and write. The kernel gets a copy of it."""

    def __init__(self, array: Array) -> None:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"InOut takes a NumPy array, got {type(array).__name__}")
        self._array = array


@dataclass(frozen=True)
class Argument:
    # It is "input", "output", "inout", "workspace", "struct", "number", "null" or "alias".
    # An alias has the address of an earlier argument, whose position is its number.
    kind: str
    name: str
    array: Array | None = None
    # These are a struct's numbers, by their fields' paths. A plain number has the empty path.
    numbers: dict[str, list[str]] = field(default_factory=dict)

    @property
    def is_result(self) -> bool:
        return self.kind in ("output", "inout")

    @property
    def has_fields(self) -> bool:
        return self.kind == "struct" and self.array is None


def garbage(shape: int | Sequence[int], dtype: DTypeLike) -> Array:
    array = np.empty(shape, dtype)
    if array.dtype.hasobject:
        raise TypeError("an array for a kernel cannot hold Python objects")
    array.reshape(-1).view(np.uint8)[:] = _GARBAGE
    return array


def _text_of(name: str, number: object) -> str:
    if isinstance(number, (Integral, np.bool_)):
        if not -(2**63) <= int(number) < 2**64:
            raise ValueError(f"{name} must fit 64 bits, got {number}")
        return str(int(number))
    if isinstance(number, Real):
        return repr(float(number))
    raise TypeError(f"{name} must be a number, got {type(number).__name__}")


def _fields(prefix: str, struct: Mapping[Any, Any]) -> Iterator[tuple[str, list[str]]]:
    for name, value in struct.items():
        if not isinstance(name, str) or not _IDENTIFIER.fullmatch(name):
            raise ValueError(f"a field's name must be a C++ identifier, got {name!r}")
        if isinstance(value, Mapping):
            yield from _fields(f"{prefix}{name}.", value)
        else:
            values = np.ravel(np.array(value, dtype=object))
            yield prefix + name, [_text_of(prefix + name, each) for each in values]


def _native(name: str, array: Array) -> Array:
    if array.dtype.hasobject:
        raise TypeError(f"{name} cannot hold Python objects")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def argument_of(name: str, value: object) -> Argument:
    if value is None:
        return Argument("null", name)
    if isinstance(value, (Out, InOut)):
        kind = "output" if isinstance(value, Out) else "inout"
        return Argument(kind, name, _native(name, value._array))
    if isinstance(value, (bytes, bytearray)):
        return Argument("struct", name, np.frombuffer(value, np.uint8))
    if isinstance(value, np.ndarray):
        return Argument("struct" if value.dtype.names else "input", name, _native(name, value))
    if isinstance(value, Mapping):
        return Argument("struct", name, numbers=dict(_fields("", value)))
    if isinstance(value, (Real, np.bool_)):
        return Argument("number", name, numbers={"": [_text_of(name, value)]})
    raise TypeError(
        f"{name} must be a NumPy array, Out, InOut, None, a number, a dict or bytes, "
        f"got {type(value).__name__}"
    )


def count_of(name: str, value: Any, least: int, most: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, got {type(value).__name__}") from None
    if not least <= count <= most:
        raise ValueError(f"{name} must be from {least} to {most}, got {count}")
    return count


def arguments_for(
    kernel: str, names: Sequence[str], values: Sequence[object], workspace: int | None, tiling: Any
) -> list[Argument]:
    """The workspace and the tiling come last, as they do in an operator project."""
    has_tiling = tiling is not None
    if workspace is None and has_tiling and len(names) == len(values) + 2:
        workspace = 0
    given = len(values) + (workspace is not None) + has_tiling
    if given != len(names):
        raise TypeError(f"{kernel} takes {len(names)} arguments ({', '.join(names)}), got {given}")
    arguments: list[Argument] = []
    for name, value in zip(names, values, strict=False):
        first = next(index for index, other in enumerate(values) if other is value)
        if isinstance(value, (Out, InOut)) and first < len(arguments):
            arguments.append(Argument("alias", name, arguments[first].array, {"": [str(first)]}))
        else:
            arguments.append(argument_of(name, value))
    if workspace is not None:
        size = count_of("workspace", workspace, 0, 2**40)
        arguments.append(Argument("workspace", names[len(values)], garbage(size, np.uint8)))
    return [*arguments, argument_of(names[-1], tiling)] if has_tiling else arguments

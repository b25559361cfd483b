"""The dtypes that the native code knows. Its table in C++ is generated from this one."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeVar

Converted = TypeVar("Converted")


class DTypeRow(NamedTuple):
    name: str
    code: int  # This is the native DType. Stored graphs hold it, so it never changes.
    bytes: int
    kind: Literal["float", "bfloat", "int"]
    acl: int  # This is CANN's aclDataType.


DTYPES = (
    DTypeRow("float32", 0, 4, "float", 0),
    DTypeRow("float16", 1, 2, "float", 1),
    DTypeRow("bfloat16", 2, 2, "bfloat", 27),
    DTypeRow("int32", 4, 4, "int", 3),
    DTypeRow("int64", 5, 8, "int", 9),
    DTypeRow("int8", 6, 1, "int", 2),
)
# This code stands for a tensor that is left out, or for a dtype that is not given.
ABSENT = 3

CODES = {row.name: row.code for row in DTYPES}
ACL_DATA_TYPES = {row.name: row.acl for row in DTYPES}
# Every operator's kernels take activations and parameters of these dtypes.
KERNEL_DTYPES = tuple(row.name for row in DTYPES if row.kind != "int")


def by_code(convert: Callable[[str], Converted]) -> tuple[Converted | None, ...]:
    """Returns a library's dtypes, each at the index that is its code."""
    converted = {row.code: convert(row.name) for row in DTYPES}
    return tuple(converted.get(code) for code in range(max(converted) + 1))

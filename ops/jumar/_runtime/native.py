"""Running the native kernels on a Python library's tensors."""

import traceback
from collections.abc import Callable, Sized
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from jumar import _core
from jumar._operators import Attributes, Operator

# Address, index in KERNEL_DTYPES, shape, and strides in elements.
Layout = tuple[int, int, tuple[int, ...], tuple[int, ...]]

ALL_OUTPUTS = 0xFF
DLPACK_CPU, DLPACK_CUDA = 1, 2


@dataclass(frozen=True)
class Adapter:
    """What the native module needs to know about a tensor library."""

    types: tuple[type, ...]  # exactly these are read; subclasses are not
    dtypes: tuple[Any, ...]  # the library's, in the order of the native DType
    exchange_api: object  # a DLPack exchange capsule, or None to use `describe`
    describe: Callable[[Any], Layout | None]
    is_lazy: Callable[[Any], bool] | None  # its memory does not hold its values
    contiguous: Callable[[Any], Any]
    empty_like: Callable[[Any], Any]
    new_empty: Callable[..., Any]  # (like, *shape, dtype=like's); a scalar's shape is `size=()`
    threads: Callable[[], int]
    device_type: int = DLPACK_CPU  # where the exchange API must find a tensor
    # These are for a library whose storage can shrink under a tensor.
    storage: Callable[[Any], Sized] | None = None  # its length is in bytes
    storage_offset: Callable[[Any], Any] | None = None  # in elements


class Bound(NamedTuple):
    """An operator with its parsed attributes, and its kernels for them.

    framework/torch/shortcut.cpp reads the fields by their positions.
    """

    operator: Operator
    attributes: Attributes
    forward: _core.Kernel
    backward: _core.Kernel | None
    keeps_layout: bool
    returned: int
    result_count: int
    kept: tuple[tuple[int, int], ...]
    slots: tuple[int, ...]
    encoded: tuple[list[int], list[float]]


@lru_cache(maxsize=1024)
def bind(operator: Operator, attributes: Attributes) -> Bound:
    encoded = operator.encode(attributes)
    backward = _core.Kernel(operator.backward_name, *encoded) if operator.backward_kernel else None
    return Bound(
        operator,
        attributes,
        _core.Kernel(operator.key, *encoded),
        backward,
        operator.keeps_layout(attributes),
        operator.returned,
        len(operator.results),
        operator.kept,
        operator.slots,
        encoded,
    )


def is_refusal(error: BaseException) -> bool:
    """Tells Jumar's complaint about an argument from an exception that only passed through it.

    framework/torch/shortcut.cpp asks, because a signal handler may raise these types too.
    """
    while error.__suppress_context__ and error.__context__:  # It has only been reworded.
        error = error.__context__
    modules = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)]
    raised_here = not modules or modules[-1].startswith("jumar.")
    return raised_here and isinstance(error, (TypeError, ValueError))


def bit_mask(flags: Any) -> int:
    mask = 0
    for index, flag in enumerate(flags):
        if flag:
            mask |= 1 << index
    return mask

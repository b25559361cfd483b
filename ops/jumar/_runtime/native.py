"""Runs the native kernels on a Python library's tensors."""

import traceback
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from jumar import _core
from jumar._operators import Attributes, Operator, Tensors

# This is a tensor's address, the code of its dtype, its shape, and its strides in elements.
Layout = tuple[int, int, tuple[int, ...], tuple[int, ...]]

ALL_OUTPUTS = 0xFFFF
DLPACK_CPU, DLPACK_CUDA = 1, 2
UNREADABLE = (
    "Jumar's kernels take tensors of float32, float16 or bfloat16 on one device: the host, "
    "an NPU, or a GPU for which `jumar build cuda` succeeds"
)


@dataclass(frozen=True)
class Adapter:
    """What the native module needs to know about a tensor library."""

    types: tuple[type, ...]  # Exactly these are read, and their subclasses are not.
    dtypes: tuple[Any, ...]  # Each of the library's dtypes is at the index that is its code.
    describe: Callable[[Any], Layout | None]
    contiguous: Callable[[Any], Any]
    empty_like: Callable[[Any], Any]
    new_empty: Callable[..., Any]  # It takes (like, *shape, dtype), or `size=()` for a scalar.
    threads: Callable[[], int]
    exchange_api: object = None  # This is a DLPack exchange capsule, or None to use `describe`.
    is_lazy: Callable[[Any], bool] | None = None  # A lazy tensor's memory does not hold its values.
    device_type: int = DLPACK_CPU  # The exchange API must find a tensor on this device.
    # These are for a library whose storage can shrink under a tensor.
    storage: Callable[[Any], Sized] | None = None  # Its length counts bytes.
    storage_offset: Callable[[Any], Any] | None = None  # It counts elements.


class Bound(NamedTuple):
    """An operator with its parsed attributes, and its kernels for them.

    framework/torch/shortcut.cpp reads the fields by their positions.
    """

    operator: Operator
    attributes: Attributes
    forward: _core.Kernel
    backward: _core.Kernel | None
    follows_layout: bool
    returned: int
    result_count: int
    saved_inputs: tuple[tuple[int, int], ...]
    gradient_places: tuple[int, ...]
    tables: tuple[int, ...]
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
        operator.layout.follows_input(**operator.named(attributes)),
        operator.returned,
        len(operator.results),
        operator.saved_inputs,
        operator.gradient_places,
        operator.tables,
        encoded,
    )


def run_on_host(
    operator: Operator,
    kernel: _core.Kernel,
    library: _core.ArrayLibrary,
    inputs: Tensors,
    wanted: int,
    simulate: bool,
    into: Any = None,
) -> Tensors:
    """Runs one of the operator's kernels. An output is None if its bit in `wanted` is clear."""
    operator.load_kernel()
    outputs = kernel.run(library, inputs, wanted, simulate, into)
    if outputs is None:
        raise TypeError(UNREADABLE)
    return outputs


def is_refusal(error: BaseException) -> bool:
    """Tells Jumar's complaint about an argument from an exception that only passed through it.

    framework/torch/shortcut.cpp asks, because a signal handler may raise these types too.
    """
    while error.__suppress_context__ and error.__context__:  # It has only been reworded.
        error = error.__context__
    modules = [f.f_globals.get("__name__", "") for f, _ in traceback.walk_tb(error.__traceback__)]
    raised_here = not modules or modules[-1].startswith("jumar.")
    return raised_here and isinstance(error, (TypeError, ValueError))


def bit_mask(flags: Iterable[object]) -> int:
    return sum([1 << index for index, flag in enumerate(flags) if flag])

"""Runs a Cell's code on a replica."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

from jumar._swap.assumptions import Traits
from jumar._swap.refusal import RefusalError
from jumar._swap.snapshot import Call, Snapshot, snapshot_from
from jumar.mindspore import _compat
from jumar.reference._arrays import Array, cast

MINDSPORE = Traits(
    packages=("mindspore",),
    layer=nn.Cell,
    method="construct",
    tables=_compat.CELL_TABLES,
    tensor=Tensor,
    constants=(mindspore.Type,),
    operations=(ops.Primitive,),
)
# These let a Cell ask for the mode or the device, which may differ from the probe's.
SWITCHES = frozenset(
    ("get_context", "_get_mode", "get_auto_parallel_context", "get_current_device")
)


@contextmanager
def pynative() -> Iterator[None]:
    mode = mindspore.get_context("mode")
    mindspore.set_context(mode=mindspore.PYNATIVE_MODE)
    try:
        yield
    except Exception:
        # The queue may keep a failed operator's error, and raise it again in the user's next call.
        with suppress(Exception):
            _compat.synchronise()
        raise
    finally:
        mindspore.set_context(mode=mode)


def to_array(tensor: Tensor) -> Array:
    if tensor.dtype == mindspore.bfloat16:
        return cast(ops.cast(tensor, mindspore.float32).asnumpy(), "bfloat16")
    return np.array(tensor.asnumpy(), order="C")


def _to_tensor(array: Array) -> Tensor:
    return Tensor(np.ascontiguousarray(array, np.float32), getattr(mindspore, array.dtype.name))


def _run(snapshot: Snapshot, call: Call) -> list[Array]:
    def construct(x: Tensor, *parameters: Tensor) -> Tensor:
        named = dict(zip(call.parameters, parameters, strict=True))
        y = snapshot.run_code(call.training, x, named)
        if not isinstance(y, Tensor):
            raise RefusalError(f"returns a {type(y).__name__}")
        return y

    arrays = (call.x, *call.parameters.values())
    tensors = tuple(map(_to_tensor, arrays))
    generator, state = mindspore.default_generator, mindspore.default_generator.get_state()
    with pynative():
        try:
            results = [to_array(construct(*tensors))]
        finally:
            generator.set_state(state)
        if not all(map(np.array_equal, map(to_array, tensors), arrays)):
            raise RefusalError("changes its input or parameters in place")
        if call.dy is not None:
            gradients = ops.GradOperation(get_all=True, sens_param=True)(construct)
            results += map(to_array, gradients(*tensors, _to_tensor(call.dy)))
    return results


def user_attributes(cell: nn.Cell) -> dict[str, Any]:
    base = _compat.base_attributes()
    return {name: value for name, value in vars(cell).items() if name not in base}


def snapshot_of(cell: nn.Cell) -> Snapshot:
    if _compat.children_of(cell):
        raise RefusalError("has layers inside, which are judged by themselves")
    state = _compat.registered_attributes(cell) | user_attributes(cell)
    return snapshot_from(MINDSPORE, cell, state, _run)


def check_plain(cell: nn.Cell) -> None:
    """Refuses a Cell unless its class's `construct` is all that there is to it."""
    if "construct" in vars(cell):
        raise RefusalError("has had its construct replaced")
    if _compat.is_recomputed(cell):
        raise RefusalError("is recomputed by itself: swap it before calling its recompute()")
    if cell.has_bprop:
        raise RefusalError("has a gradient of its own")

"""Running a Cell's code on a stand-in."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

from jumar._swap.classes import unswapped
from jumar._swap.probing import Call, RefusalError, Subject, check_unchanged
from jumar.reference._arrays import Array, cast


@cache
def _not_settings() -> frozenset[str]:
    """What every Cell has, or gets when it is compiled or given a precision."""
    later = ("fp16", "fp32", "bf16", "_func_graph_flags", "init_args", "__compile_cell_hook__")
    return frozenset((*vars(nn.Cell()), *later))


@contextmanager
def pynative() -> Iterator[None]:
    mode = mindspore.get_context("mode")
    mindspore.set_context(mode=mindspore.PYNATIVE_MODE)
    try:
        yield
    finally:
        mindspore.set_context(mode=mode)


def to_array(tensor: Tensor) -> Array:
    if tensor.dtype == mindspore.bfloat16:
        return cast(ops.cast(tensor, mindspore.float32).asnumpy(), "bfloat16")
    return np.array(tensor.asnumpy(), order="C")


def _to_tensor(array: Array) -> Tensor:
    return Tensor(np.ascontiguousarray(array, np.float32), getattr(mindspore, array.dtype.name))


def _run(subject: Subject, attributes: dict[str, Any], call: Call) -> list[Array]:
    stand_in: Any = subject.cls.__new__(subject.cls)  # type: ignore[call-overload]
    nn.Cell.__init__(stand_in)

    def construct(x: Tensor, *parameters: Tensor) -> Tensor:
        vars(stand_in).update(attributes, training=call.training)
        vars(stand_in).update(zip(call.parameters, parameters, strict=True))
        before = dict(vars(stand_in))
        y = subject.code(stand_in, x)
        check_unchanged(before, vars(stand_in))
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


def subject_of(cell: nn.Cell) -> Subject:
    cls: Any = unswapped(type(cell))
    own = {name: value for name, value in vars(cell).items() if name not in _not_settings()}
    own |= cell._primitives | cell._params | cell._buffers
    return Subject(
        cls,
        cls.construct,
        tuple((name, value) for name, value in own.items() if not isinstance(value, Tensor)),
        tuple((name, value.shape) for name, value in own.items() if isinstance(value, Tensor)),
        _run,
    )

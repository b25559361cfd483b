"""The native operators as `ops.Custom(func_type="aot")`.

framework/mindspore_aot.cpp explains the calling convention.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import Tensor, ops

from jumar import _core
from jumar._native import bit_mask
from jumar._operators import Attributes, Operator, Tensors
from jumar.mindspore import _arrays

_VERSION = 1

# The dtype of each tensor, or None where it is absent.
DTypes = tuple[str | None, ...]


class Kernel(NamedTuple):
    """Called as op(*leading, *present tensors, *trailing)."""

    op: ops.Custom
    leading: Tensors
    trailing: tuple[float, ...]


def _empty(shape: tuple[int, ...], dtype: str) -> Tensor:
    return Tensor(np.empty(0, np.float32), _arrays.dtype_named(dtype)).reshape(shape)


def _kernel(
    name: str,
    encoded: tuple[list[int], list[float]],
    inputs: DTypes,
    outputs: DTypes,
    simulate: bool,
    bprop: Callable[..., Any] | None,
) -> Kernel:
    integers, reals = encoded
    threads = mindspore.get_context("runtime_num_threads")
    header = (0, _VERSION, bit_mask(inputs), bit_mask(outputs), int(simulate), threads, len(reals))
    header += (len(name), *name.encode(), *(2 * i if i >= 0 else -2 * i - 1 for i in integers))
    first, *others = [dtype for dtype in outputs if dtype]
    leading = (_empty(header, first), *(_empty((0,), dtype) for dtype in others))

    argument_count = len(leading) + sum(map(bool, inputs)) + len(reals)
    info = ops.CustomRegOp()
    for index in range(argument_count):
        info = info.input(index, f"x{index}")
    for index in range(len(leading)):
        info = info.output(index, f"y{index}")
    # Naming dtypes here would make MindSpore cast to them.
    info = info.dtype_format(*[ops.DataType.None_None] * (argument_count + len(leading)))
    op = ops.Custom(
        f"{_core.__file__}:Jumar{len(leading)}",
        func_type="aot",
        bprop=bprop,
        reg_info=info.target("CPU").get_op_info(),
    )
    # Primitives with equal attributes share their cached gradient graphs, whatever their bprop.
    op.add_prim_attr("jumar_call", f"{name} {header} {inputs} {reals}")
    return Kernel(op, leading, tuple(reals))


def _kernel_bprop(backward: Kernel, count: int) -> Callable[..., Any]:
    """For a forward op whose outputs are the result and what `backward` needs."""
    op, leading, trailing = backward

    def bprop(*args: Any) -> Tensors:
        outputs, dy = args[-2], args[-1][0]
        tensors = args[len(outputs) : len(outputs) + count]
        results = op(*leading, dy, *tensors, *outputs[1:], *trailing)
        gradients = (results,) if count == 1 else results
        return (None,) * len(outputs) + gradients + (None,) * len(trailing)

    return bprop


def _view_bprop(operator: Operator, attributes: Attributes, dtype: str) -> Callable[..., Any]:
    gradient = operator.gradient

    def bprop(header: Tensor, x: Tensor, y: Tensor, dy: Tensor) -> Tensors:
        return None, gradient(_arrays, dy, ((x.shape, dtype),), attributes)[0]

    return bprop


@lru_cache(maxsize=1024)
def forward_kernel(
    operator: Operator, attributes: Attributes, inputs: DTypes, outputs: DTypes, simulate: bool
) -> Kernel:
    """Made on first use, because a Custom op takes its target from the device chosen by then."""
    encoded = operator.encode(attributes)
    if operator.backward_kernel:
        saved = (outputs[0], *inputs, *outputs[1:])
        backward = _kernel(operator.backward_name, encoded, saved, inputs, simulate, None)
        bprop = _kernel_bprop(backward, sum(map(bool, inputs)))
    else:
        assert inputs[0] is not None
        bprop = _view_bprop(operator, attributes, inputs[0])
    return _kernel(operator.name, encoded, inputs, outputs, simulate, bprop)

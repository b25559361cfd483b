"""The native operators as `ops.Custom(func_type="aot")`.

framework/mindspore/aot.cpp explains the calling convention.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import Tensor, ops

from jumar import _core
from jumar._operators import Attributes, Operator, Tensors
from jumar._runtime.native import bit_mask
from jumar.mindspore import _arrays, _compat
from jumar.mindspore._arity import with_arity
from jumar.mindspore._storage import require_values

_VERSION = 1

# The dtype of each tensor, or None where it is absent.
DTypes = tuple[str | None, ...]


class Target(NamedTuple):
    device: str = "CPU"
    library: str = _core.__file__
    simulate: bool = False


class Kernel(NamedTuple):
    """Called as op(*leading, *present tensors)."""

    op: ops.Custom
    leading: Tensors


class _Backward(_compat.Custom):
    """A forward call's tensors are checked as it is planned, and a backward call has no plan."""

    def __call__(self, *args: Any) -> Any:
        require_values(args)
        return super().__call__(*args)


def _empty(shape: tuple[int, ...], dtype: str) -> Tensor:
    return Tensor(np.empty(0, np.float32), _arrays.dtype_named(dtype)).reshape(shape)


def _kernel(
    name: str,
    encoded: tuple[list[int], list[float]],
    inputs: DTypes,
    outputs: DTypes,
    scalar: bool,
    target: Target,
    bprop: Callable[..., Any] | None,
) -> Kernel:
    integers, reals = encoded
    threads = mindspore.get_context("runtime_num_threads")
    header: tuple[int, ...] = (
        0,
        _VERSION,
        bit_mask(inputs),
        bit_mask(outputs),
        int(scalar),
        int(target.simulate),
        threads,
        len(reals),
    )
    halves = np.array(reals, "<f4").view("<u2").tolist()
    header += (
        len(name),
        *name.encode(),
        *halves,
        *(2 * i if i >= 0 else -2 * i - 1 for i in integers),
    )
    first, *others = [dtype for dtype in outputs if dtype]
    leading = (_empty(header, first), *(_empty((0,), dtype) for dtype in others))

    input_count = sum(map(bool, inputs))
    argument_count = len(leading) + input_count
    info = ops.CustomRegOp()
    for index in range(argument_count):
        info = info.input(index, f"x{index}")
    for index in range(len(leading)):
        info = info.output(index, f"y{index}")
    # Naming dtypes here would make MindSpore cast to them.
    info = info.dtype_format(*[ops.DataType.None_None] * (argument_count + len(leading)))
    op = (_compat.Custom if bprop else _Backward)(
        f"{target.library}:Jumar{input_count}To{len(leading)}",
        func_type="aot",
        bprop=bprop,
        reg_info=info.target(target.device).get_op_info(),
    )
    # Primitives with equal attributes share their cached gradient graphs, whatever their bprop.
    op.add_prim_attr("jumar_call", f"{name} {header} {inputs} {outputs} {target.device}")
    return Kernel(op, leading)


def _places(dtypes: DTypes, start: int = 0) -> tuple[Any, ...]:
    """Where each is among those that are present, counting from `start`, or else None."""
    return tuple(start + sum(map(bool, dtypes[:k])) if d else None for k, d in enumerate(dtypes))


def _kernel_bprop(
    operator: Operator, attributes: Attributes, inputs: DTypes, outputs: DTypes, target: Target
) -> Callable[..., Tensors]:
    results, returned = len(operator.results), operator.returned
    kept = operator.keep(inputs, outputs)
    given = (*outputs[:returned], *[None] * (results - returned), *kept, *outputs[results:])
    encoded = operator.encode(attributes)
    op, leading = _kernel(operator.backward_name, encoded, given, kept, False, target, None)

    # Places among the forward op's arguments and then its outputs.
    output_count = sum(map(bool, outputs))
    count = output_count + sum(map(bool, inputs))
    output_places = _places(outputs, count)
    reads = (*operator.keep(_places(inputs, output_count), output_places), *output_places[results:])
    reads = tuple(place for place in reads if place is not None)
    # For each tensor that is present: its gradient's place, and the dtype to convert that to.
    sources = tuple(
        (_places(kept)[slot], None if dtype == kept[slot] else dtype)
        for slot, dtype in zip(operator.slots, inputs, strict=True)
        if dtype
    )
    one_output, one_gradient = output_count == 1, len(leading) == 1

    def rule(arguments: Tensors, out: Any, dout: Any) -> Tensors:
        known = arguments + ((out,) if one_output else out)
        dys = (dout,) if one_output else dout[:returned]
        found = op(*leading, *dys, *[known[place] for place in reads])
        found = (found,) if one_gradient else found
        gradients = [found[k] if to is None else _arrays.cast(found[k], to) for k, to in sources]
        return (None,) * output_count + tuple(gradients)

    return with_arity(count, rule)


def formula_bprop(
    operator: Operator, attributes: Attributes, before: int, after: int
) -> Callable[..., Tensors]:
    """For an op that has so many other arguments before the tensors, and after them."""
    gradient, one_result, count = operator.gradient, operator.returned == 1, len(operator.tensors)

    def rule(arguments: Tensors, out: Any, dout: Any) -> Tensors:
        dys, tensors = (dout,) if one_result else dout, arguments[before : before + count]
        return (None,) * before + gradient(_arrays, dys, tensors, attributes) + (None,) * after

    return with_arity(before + count + after, rule)


def _view_bprop(
    operator: Operator, attributes: Attributes, dtype: str, scalar: bool
) -> Callable[..., Any]:
    gradient = operator.gradient

    def bprop(header: Tensor, x: Tensor, y: Tensor, dy: Tensor) -> Tensors:
        dy = _arrays.as_scalar(dy) if scalar else dy
        return None, gradient(_arrays, (dy,), ((x.shape, dtype),), attributes)[0]

    return bprop


@lru_cache(maxsize=1024)
def forward_kernel(
    operator: Operator,
    attributes: Attributes,
    inputs: DTypes,
    outputs: DTypes,
    scalar: bool,
    target: Target,
) -> Kernel:
    """If `scalar`, the result has rank 0, and the op gives it the shape (1,).

    Ops are made on first use, because they take their target from the device chosen by then.
    """
    if operator.backward_kernel:
        bprop = _kernel_bprop(operator, attributes, inputs, outputs, target)
    elif operator.gradient_is_view:
        assert inputs[0] is not None
        bprop = _view_bprop(operator, attributes, inputs[0], scalar)
    else:
        bprop = formula_bprop(operator, attributes, operator.returned, 0)
    return _kernel(
        operator.key, operator.encode(attributes), inputs, outputs, scalar, target, bprop
    )

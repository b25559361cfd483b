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
from jumar._operators.call import gradient_formula
from jumar._runtime.native import bit_mask
from jumar.mindspore import _arrays, _compat
from jumar.mindspore._arity import with_arity
from jumar.mindspore._picking import picker_of
from jumar.mindspore._storage import require_values

_VERSION = 1

# This has the dtype of each tensor, or None where it is absent.
DTypes = tuple[str | None, ...]


class Target(NamedTuple):
    device: str = "CPU"
    library: str = _core.__file__
    simulate: bool = False


class Kernel(NamedTuple):
    """It is called as op(*leading, *the tensors that are present)."""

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
    has_own_entry = input_count <= 6 and len(leading) <= 3
    # MindSpore registers one signature for each pair of a name and an entry.
    info = ops.CustomRegOp() if has_own_entry else ops.CustomRegOp(f"Jumar{input_count}")
    for index in range(argument_count):
        info = info.input(index, f"x{index}")
    for index in range(len(leading)):
        info = info.output(index, f"y{index}")
    # Naming dtypes here would make MindSpore cast to them.
    info = info.dtype_format(*[ops.DataType.None_None] * (argument_count + len(leading)))
    op = (_compat.Custom if bprop else _Backward)(
        f"{target.library}:Jumar{input_count if has_own_entry else 'Any'}To{len(leading)}",
        func_type="aot",
        bprop=bprop,
        reg_info=info.target(target.device).get_op_info(),
    )
    # Primitives with equal attributes share their cached gradient graphs, whatever their bprop.
    op.add_prim_attr("jumar_call", f"{name} {header} {inputs} {outputs} {target.device}")
    return Kernel(op, leading)


def _places(dtypes: DTypes, start: int = 0) -> tuple[Any, ...]:
    """Returns each one's place among those that are present, counting from `start`, or None."""
    return tuple(start + sum(map(bool, dtypes[:k])) if d else None for k, d in enumerate(dtypes))


def _kernel_bprop(
    operator: Operator, attributes: Attributes, inputs: DTypes, outputs: DTypes, target: Target
) -> Callable[..., Tensors]:
    returned = operator.returned
    given = operator.backward_inputs(outputs[:returned], inputs, outputs)
    differentiable = tuple(
        dtype if tensor.role.is_differentiable else None
        for tensor, dtype in zip(operator.tensors, inputs, strict=True)
    )
    gives = operator.like_gradients(outputs, operator.inputs_to_save(differentiable, outputs))
    encoded = operator.encode(attributes)
    op, leading = _kernel(operator.backward_name, encoded, given, gives, False, target, None)

    # The backward op reads these places among the forward op's arguments and then its outputs.
    output_count = sum(map(bool, outputs))
    count = output_count + sum(map(bool, inputs))
    places = operator.backward_inputs(
        (None,) * returned, _places(inputs, output_count), _places(outputs, count)
    )
    reads = tuple(place for place in places if place is not None)
    # Each tensor that is present has its gradient's place, and the dtype to convert that to.
    present = [
        (k, dtype) for k, dtype in zip(operator.gradient_places, inputs, strict=True) if dtype
    ]
    pick = picker_of(
        [_places(gives)[k] for k, _ in present],
        [None if gives[k] == dtype else dtype for k, dtype in present],
    )
    one_output, one_gradient = output_count == 1, len(leading) == 1

    def rule(arguments: Tensors, out: Any, dout: Any) -> Tensors:
        known = arguments + ((out,) if one_output else out)
        dys = (dout,) if one_output else dout[:returned]
        found = op(*leading, *dys, *[known[place] for place in reads])
        found = (found,) if one_gradient else found
        return (None,) * output_count + pick(found)

    return with_arity(count, rule)


def formula_bprop(
    operator: Operator, attributes: Attributes, dtypes: DTypes, before: int, after: int
) -> Callable[..., Tensors]:
    """Serves an op that has so many other arguments before the tensors, and after them."""
    gradient = gradient_formula(operator, operator.named(attributes))
    one_result, count = operator.returned == 1, len(operator.tensors)
    floating = operator.floating_results
    types = tuple([_arrays.dtype_named(dtype) for dtype in dtypes])

    def rule(arguments: Tensors, out: Any, dout: Any) -> Tensors:
        dys = (dout,) if one_result else dout
        inputs = tuple([dys[k] for k in floating]) + arguments[before : before + count]
        found = gradient(_arrays, inputs)
        # Unlike torch, MindSpore does not convert a gradient to its tensor's dtype.
        converted = [
            None if found[k] is None else ops.cast(found[k], types[k]) for k in range(count)
        ]
        return (None,) * before + tuple(converted) + (None,) * after

    return with_arity(before + count + after, rule)


def _view_bprop(
    operator: Operator, attributes: Attributes, dtype: str, scalar: bool
) -> Callable[..., Any]:
    gradient = gradient_formula(operator, operator.named(attributes))

    def bprop(header: Tensor, x: Tensor, y: Tensor, dy: Tensor) -> Tensors:
        dy = _arrays.as_scalar(dy) if scalar else dy
        return None, gradient(_arrays, (dy, (x.shape, dtype)))[0]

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
        bprop = formula_bprop(operator, attributes, inputs, operator.returned, 0)
    return _kernel(
        operator.key, operator.encode(attributes), inputs, outputs, scalar, target, bprop
    )

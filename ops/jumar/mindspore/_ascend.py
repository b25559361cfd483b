"""Runs a call on the Ascend target, as the chain of aclnn operators that op_host/aclnn plans."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

from jumar import _core
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.call import Call, Casts, gradient_formula
from jumar._operators.dtypes import ABSENT, CODES
from jumar._runtime.native import bind
from jumar.mindspore import _arrays
from jumar.mindspore._aclnn import aclnn_operator, connect
from jumar.mindspore._arity import Rule
from jumar.mindspore._custom import DTypes, formula_bprop
from jumar.mindspore._picking import picker_of

# A step has an op, the places of its inputs among the chain's values, and its attributes.
Step = tuple[ops.Custom, tuple[int, ...], tuple[Any, ...]]


class _ChainCell(nn.Cell):
    """The graph compiler needs a name for each operand, so a chain with fewer is given padding."""

    OPERANDS = 5

    def __init__(self, count: int, forward: Callable[[Tensors], Any], rule: Rule) -> None:
        super().__init__(auto_prefix=False)
        self.count, self.forward, self.rule = count, forward, rule

    def construct(self, a: Tensor, b: Tensor, c: Tensor, d: Tensor, e: Tensor) -> Any:
        return self.forward((a, b, c, d, e)[: self.count])

    def bprop(
        self, a: Tensor, b: Tensor, c: Tensor, d: Tensor, e: Tensor, out: Any, dout: Any
    ) -> Tensors:
        operands = (a, b, c, d, e)
        return self.rule(operands[: self.count], out, dout) + operands[self.count :]


class Chain(NamedTuple):
    """It is called as cell(*operands)."""

    cell: nn.Cell
    # Each operand is at this place among the call's tensors and then the constants.
    places: tuple[int, ...]
    constants: Tensors
    casts: Casts


def _steps(planned: list[Any], scalar: bool) -> tuple[Step, ...]:
    steps = []
    for name, inputs, attributes, dtypes in planned:
        is_scalar = scalar and name == planned[-1][0]
        op = aclnn_operator(
            name.title().replace("_", ""), len(inputs), attributes, dtypes, is_scalar
        )
        steps.append((op, tuple(inputs), tuple(attributes)))
    return tuple(steps)


def _run(steps: tuple[Step, ...], values: Tensors) -> Any:
    """Returns what the last step gives. Each earlier one has a single output."""
    outputs = None
    for op, inputs, attributes in steps:
        outputs = op(*[values[k] for k in inputs], *attributes)
        values = values + (outputs,)  # noqa: RUF005
    return outputs


def _chain_rule(steps: tuple[Step, ...], gradients: list[int], casts: Casts, returned: int) -> Rule:
    placeholder = Tensor([0.0], mindspore.float32)
    pick = picker_of([None if k < 0 else k for k in gradients], casts)

    # The graph compiler fails if a bprop shares a function that branches with its Cell.
    def rule(operands: Tensors, out: Any, dout: Any) -> Tensors:
        known = out + dout[:returned] if isinstance(out, tuple) else (out, dout)
        values = operands + known + (placeholder,)
        for op, inputs, attributes in steps:
            outputs = op(*[values[k] for k in inputs], *attributes)
            values = values + (outputs if isinstance(outputs, tuple) else (outputs,))
        return pick(values)

    return rule


def _view_rule(operator: Operator, attributes: Attributes, dtype: str) -> Rule:
    gradient = gradient_formula(operator, operator.named(attributes))

    def rule(operands: Tensors, out: Any, dout: Any) -> Tensors:
        return gradient(_arrays, (dout, (operands[0].shape, dtype)))

    return rule


def chain_for(call: Call, shapes: tuple[tuple[int, ...], ...]) -> Chain | None:
    """Takes the tensors' shapes as MindSpore has them. Returns None if no chain covers the call."""
    operator = call.operator
    inputs, outputs = (
        [CODES[spec.dtype] if spec else ABSENT for spec in specs]
        for specs in (call.inputs, call.outputs)
    )
    kernel = bind(operator, call.attributes).forward
    plan = _core.plan_chain(kernel, list(zip(shapes, inputs, strict=True)), outputs, connect())
    if plan is None:
        return None
    operands, forward_steps, squeezed_axes, backward_steps, gradients = plan
    places: list[int] = []
    constants: list[Tensor] = []
    for tensor, dtype, shape, fill in operands:
        places.append(tensor if tensor >= 0 else len(inputs) + len(constants))
        if tensor < 0:
            constants.append(Tensor(np.full(shape, fill, np.float32), _arrays.dtype_named(dtype)))
    casts = tuple(dtype for _, dtype, _, _ in operands)

    assert call.outputs[0] is not None
    scalar, squeezed = not call.outputs[0].shape, tuple(squeezed_axes)
    steps = _steps(forward_steps, scalar)

    # A single step needs no loop, on which the graph compiler fails if a bprop calls the chain.
    def only_step(operands: Tensors) -> Any:
        return op(*[operands[k] for k in read], *attributes)

    def all_steps(operands: Tensors) -> Any:
        outputs = _run(steps, operands)
        if scalar:
            return outputs.reshape(())
        return ops.squeeze(outputs, squeezed) if squeezed else outputs

    op, read, attributes = steps[0]
    forward = all_steps if steps[1:] or scalar or squeezed else only_step
    if operator.gradient_is_view:
        rule = _view_rule(operator, call.attributes, casts[0])
    else:
        rule = _chain_rule(_steps(backward_steps, False), gradients, casts, operator.returned)
    padding = _ChainCell.OPERANDS - len(operands)
    return Chain(
        _ChainCell(len(operands), forward, rule),
        (*places, *[len(inputs) + len(constants)] * padding),
        (*constants, Tensor([0.0], mindspore.float32)),
        casts + (None,) * padding,
    )


@lru_cache(maxsize=1024)
def custom_kernel(
    operator: Operator, attributes: Attributes, inputs: DTypes, outputs: tuple[str, ...]
) -> tuple[ops.Custom, tuple[Any, ...]]:
    """Returns a user's operator, which needs no chain, and the arguments after its tensors."""
    integers, reals = operator.encode(attributes)
    assert operator.custom is not None
    encoded = (*integers, *reals, operator.custom.identity)
    bprop = formula_bprop(operator, attributes, inputs, 0, len(encoded))
    op = aclnn_operator("Own", len(inputs), encoded, outputs, custom=operator.custom, bprop=bprop)
    return op, encoded

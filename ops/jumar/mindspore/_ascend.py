"""Each operator on the Ascend target, as a Cell that chains aclnn operators of one launch each.

Any chain is right for any size. Where a graph's sizes are dynamic, it is chosen for typical ones.
"""

import math
from functools import lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

from jumar._native import bind
from jumar._operators import REDUCE_SUM, Attributes, Operator, Spec, Specs
from jumar._operators.arguments import KERNEL_DTYPES
from jumar.mindspore import _arrays
from jumar.mindspore._aclnn import aclnn_operator, connect

UNKNOWN_SIZE, UNKNOWN_RANK = -1, -2

_TYPICAL_SIZE = 1 << 14
_ACL_DATA_TYPES = {"float32": 0, "float16": 1, "bfloat16": 27}

# An operator and its attributes.
Step = tuple[ops.Custom, tuple[Any, ...]]


class Chain(NamedTuple):
    """Called as cell(*tensors), with each tensor cast to its dtype or, if absent, its stand-in."""

    cell: nn.Cell
    dtypes: tuple[str, ...]
    stand_ins: tuple[Tensor | None, ...]


def _step(
    name: str, inputs: int, attributes: tuple[Any, ...], *outputs: str, scalar: bool = False
) -> Step:
    return aclnn_operator(name, inputs, attributes, outputs, scalar), attributes


def _typical(sizes: tuple[int, ...]) -> int:
    return _TYPICAL_SIZE if min(sizes, default=0) < 0 else max(math.prod(sizes), 1)


def _sum_steps(
    sizes: tuple[int, int, int],
    axes: tuple[int, int],
    keepdim: bool,
    dtypes: tuple[str, str],
    scalar: bool = False,
) -> list[Step]:
    """Sums from the first of `axes` to the last. `sizes` are those before, of and after them."""
    kernel = bind(REDUCE_SUM, ((1,), False, None)).forward
    steps = []
    for _, parts in kernel.plan([(sizes, KERNEL_DTYPES.index(dtypes[0]))], connect()):
        if parts > 1:
            steps.append(_step("ReduceSumPartial", 1, (*axes, keepdim, parts), "float32"))
            axes, keepdim = (0, 0), False
    attributes = (*axes, keepdim, _ACL_DATA_TYPES[dtypes[1]])
    return [*steps, _step("ReduceSum", 1, attributes, dtypes[1], scalar=scalar)]


def _run_steps(steps: tuple[Step, ...], x: Tensor) -> Tensor:
    for op, attributes in steps:
        x = op(x, *attributes)
    return x


class _Sum(nn.Cell):
    def __init__(self, x: Spec, attributes: Attributes, result: Spec) -> None:
        super().__init__(auto_prefix=False)
        dims, keepdim, _ = self.attributes = attributes
        self.dtype_name, self.gradient = x.dtype, REDUCE_SUM.gradient
        ranked = UNKNOWN_RANK not in x.shape
        rank = max(len(x.shape), 1)
        axes = sorted({dim % rank for dim in dims} or range(rank)) if ranked else sorted(dims)
        runs = groupby(enumerate(axes), lambda pair: (pair[1] - pair[0], pair[1] < 0))
        groups = [tuple(axis for _, axis in run) for _, run in runs] or [(0, -1)]
        self.scalar = not result.shape
        # Of several groups, each keeps its axes so that the others' stay where they are.
        self.squeezed = tuple(axes) if len(groups) > 1 and not keepdim else ()
        shape, steps = x.shape, []
        for index, group in enumerate(groups):
            first, last = (group[0], group[-1] + 1) if ranked else (0, 1)
            sizes = _typical(shape[:first]), _typical(shape[first:last]), _typical(shape[last:])
            dtypes = (
                "float32" if index else x.dtype,
                result.dtype if group == groups[-1] else "float32",
            )
            steps += _sum_steps(
                sizes, (group[0], group[-1]), keepdim or len(groups) > 1, dtypes, self.scalar
            )
            shape = (*shape[:first], *[1] * len(group), *shape[last:]) if ranked else shape
        self.steps = tuple(steps)

    def construct(self, x: Tensor) -> Tensor:
        y = _run_steps(self.steps, x)
        if self.scalar:
            return y.reshape(())
        return ops.squeeze(y, self.squeezed) if self.squeezed else y

    def bprop(self, x: Tensor, y: Tensor, dy: Tensor) -> Any:
        return self.gradient(_arrays, dy, ((x.shape, self.dtype_name),), self.attributes)


class _Norm(nn.Cell):
    def __init__(
        self, operator: Operator, x: Spec, parameter_dtype: str, attributes: Attributes
    ) -> None:
        super().__init__(auto_prefix=False)
        shape, eps = tuple(map(int, attributes[0])), attributes[1]
        flavour = tuple(operator.encode(attributes)[0][: -len(shape)])
        rows = _typical(x.shape if UNKNOWN_RANK in x.shape else x.shape[: -len(shape)])
        width = _typical(shape)  # if unknown, too long for UB
        activation = ((rows, width), KERNEL_DTYPES.index(x.dtype))
        parameters = [((width,), KERNEL_DTYPES.index(parameter_dtype))] * 2
        bound = bind(operator, ((width,), *attributes[1:]))
        assert bound.backward is not None
        forward = bound.forward.plan([activation, *parameters], connect())
        backward = bound.backward.plan(
            [activation, activation, *parameters, ((2, rows), 0)], connect()
        )
        (forward_is_long, _), (backward_is_long, _) = forward[0], backward[0]
        parts = backward[backward_is_long][1]

        name, options = operator.name.title().replace("_", ""), (len(shape), *flavour, parts)
        self.partial = (
            _step("LayerNormPartial", 1, (len(shape),), "float32") if forward_is_long else None
        )
        self.forward = _step(name, 4, (len(shape), eps, *flavour), x.dtype, "float32")
        self.backward_partial = (
            _step(f"{name}BackwardPartial", 5, options, "float32") if backward_is_long else None
        )
        self.backward = _step(f"{name}Backward", 6, options, x.dtype, "float32", "float32")
        self.sums = tuple(
            _sum_steps((1, parts, width), (0, 0), False, ("float32", parameter_dtype))
        )
        # MindSpore cannot leave out an optional input, and rows that fit ignore this one.
        self.no_partials = Tensor([0.0], mindspore.float32)

    def construct(self, x: Tensor, weight: Tensor, bias: Tensor) -> Any:
        partials = self.no_partials
        if self.partial is not None:
            partials = self.partial[0](x, *self.partial[1])
        return self.forward[0](x, weight, bias, partials, *self.forward[1])

    def bprop(self, x: Tensor, weight: Tensor, bias: Tensor, out: Any, dout: Any) -> Any:
        inputs, partials = (dout[0], x, weight, bias, out[1]), self.no_partials
        if self.backward_partial is not None:
            partials = self.backward_partial[0](*inputs, *self.backward_partial[1])
        dx, dweights, dbiases = self.backward[0](*inputs, partials, *self.backward[1])
        return dx, _run_steps(self.sums, dweights), _run_steps(self.sums, dbiases)


@lru_cache(maxsize=1024)
def chain_for(
    operator: Operator, specs: Specs, attributes: Attributes, result: Spec
) -> Chain | None:
    """None if a parameter is absent, and its stand-in's shape unknown."""
    x, *parameters = specs
    assert x is not None
    if operator is REDUCE_SUM:
        return Chain(_Sum(x, attributes, result), (x.dtype,), (None,))
    shape = tuple(map(int, attributes[0]))
    if None in parameters and UNKNOWN_SIZE in shape:
        return None
    # The operators take both parameters, in x's dtype or in float32.
    dtype = x.dtype if all(p is None or p.dtype == x.dtype for p in parameters) else "float32"
    stand_ins = [
        None if spec else Tensor(np.full(shape, value, np.float32), _arrays.dtype_named(dtype))
        for spec, value in zip(parameters, (1, 0), strict=True)
    ]
    return Chain(_Norm(operator, x, dtype, attributes), (x.dtype, dtype, dtype), (None, *stand_ins))

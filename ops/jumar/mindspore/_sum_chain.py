"""reduce_sum as a chain of aclnn operators."""

from itertools import groupby
from typing import Any

from mindspore import Tensor, nn, ops

from jumar import _core
from jumar._operators import Attributes, Spec
from jumar._operators.dtypes import ACL_DATA_TYPES, CODES
from jumar._operators.reduce_sum import REDUCE_SUM
from jumar._runtime.native import bind
from jumar.mindspore import _arrays
from jumar.mindspore._aclnn import connect
from jumar.mindspore._chain import UNKNOWN_RANK, Step, run_steps, step, typical


def sum_steps(
    sizes: tuple[int, int, int],
    axes: tuple[int, int],
    keepdim: bool,
    dtypes: tuple[str, str],
    scalar: bool = False,
) -> list[Step]:
    """Sums from the first of `axes` to the last. `sizes` are those before, of and after them."""
    kernel = bind(REDUCE_SUM, ((1,), False, None)).forward
    steps = []
    for launch in _core.Plan(kernel, [(sizes, CODES[dtypes[0]])], connect()).launches:
        if (parts := launch["partial_sums"]) > 1:
            steps.append(step("ReduceSumPartial", 1, (*axes, keepdim, parts), "float32"))
            axes, keepdim = (0, 0), False
    attributes = (*axes, keepdim, ACL_DATA_TYPES[dtypes[1]])
    return [*steps, step("ReduceSum", 1, attributes, dtypes[1], scalar=scalar)]


class Sum(nn.Cell):
    def __init__(self, x: Spec, attributes: Attributes, result: Spec) -> None:
        super().__init__(auto_prefix=False)
        dims, keepdim, _ = attributes
        self.dtype_name, self.gradient = x.dtype, REDUCE_SUM.definition.gradient
        self.dims, self.keepdim = dims, keepdim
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
            sizes = typical(shape[:first]), typical(shape[first:last]), typical(shape[last:])
            dtypes = (
                "float32" if index else x.dtype,
                result.dtype if group == groups[-1] else "float32",
            )
            steps += sum_steps(
                sizes, (group[0], group[-1]), keepdim or len(groups) > 1, dtypes, self.scalar
            )
            shape = (*shape[:first], *[1] * len(group), *shape[last:]) if ranked else shape
        self.steps = tuple(steps)

    def construct(self, x: Tensor) -> Tensor:
        y = run_steps(self.steps, x)
        if self.scalar:
            return y.reshape(())
        return ops.squeeze(y, self.squeezed) if self.squeezed else y

    def bprop(self, x: Tensor, y: Tensor, dy: Tensor) -> Any:
        return (self.gradient(_arrays, dy, (x.shape, self.dtype_name), self.dims, self.keepdim),)

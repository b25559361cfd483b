"""The norms as chains of aclnn operators."""

from typing import Any, NamedTuple

import mindspore
import numpy as np
from mindspore import Tensor, nn

from jumar import _core
from jumar._operators import Attributes, Operator, Specs
from jumar._operators.dtypes import ABSENT, ACL_DATA_TYPES, CODES
from jumar._operators.gelu import APPROXIMATE
from jumar._runtime.native import bind
from jumar.mindspore import _arrays
from jumar.mindspore._aclnn import connect
from jumar.mindspore._chain import (
    TYPICAL_SIZE,
    UNKNOWN_RANK,
    UNKNOWN_SIZE,
    Chain,
    aclnn_name,
    run_steps,
    step,
    typical,
)
from jumar.mindspore._sum_chain import sum_steps


class _NormTypes(NamedTuple):
    x: str
    stream: str  # of the residual and the sum, or else of x
    parameters: str
    result: str


class _Norm(nn.Cell):
    """Takes all four tensors. One that the aclnn operator does not have is `nothing`."""

    def __init__(
        self, operator: Operator, specs: Specs, attributes: Attributes, types: _NormTypes
    ) -> None:
        super().__init__(auto_prefix=False)
        given = {a.name: value for a, value in zip(operator.attributes, attributes, strict=True)}
        self.adds, self.centred = specs[1] is not None, len(specs) == 4
        self.returned, self.dtype_name = operator.returned, types.x
        # MindSpore cannot leave out an optional input either, and rows that fit ignore it.
        self.nothing = Tensor([0.0], mindspore.float32)

        eps, offset = operator.encode(attributes)[1]
        flavour = APPROXIMATE.encode(given["approximate"]) if "approximate" in given else ()
        axes, begin = len(given["normalized_shape"]), given["begin_dim"]
        begin = -axes if begin is None else begin
        shared = (begin, axes, *flavour, offset)
        plain = aclnn_name(operator).removeprefix("Add")
        options = (*shared, eps, given["round_before_weight"], ACL_DATA_TYPES[types.result])
        outputs = (types.result, *[types.stream] * self.adds, "float32")
        self.forward = step(
            "Add" * self.adds + plain, 2 + self.adds + self.centred, options, *outputs
        )

        assert specs[0] is not None
        sizes = _typical_norm(specs[0].shape, given["normalized_shape"], begin)
        is_long, parts = _plan_backward(operator, given, sizes, types)
        options, inputs = (*shared, parts), 4 + self.centred
        self.backward_partial = (
            step(f"{plain}BackwardPartial", inputs, options, "float32") if is_long else None
        )
        outputs = (types.stream, *["float32"] * (1 + self.centred))
        self.backward = step(
            f"{aclnn_name(operator)}Backward", inputs + self.returned, options, *outputs
        )
        self.sums = tuple(
            sum_steps((1, parts, sizes[1]), (0, 0), False, ("float32", types.parameters))
        )

    def construct(self, x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor) -> Any:
        activations = (x, residual) if self.adds else (x,)
        parameters = (weight, bias) if self.centred else (weight,)
        return self.forward[0](*activations, *parameters, *self.forward[1])

    def bprop(
        self, x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, out: Any, dout: Any
    ) -> Any:
        parameters = (weight, bias) if self.centred else (weight,)
        kept, partials = (out[1] if self.adds else x, *parameters, out[-1]), self.nothing
        if self.backward_partial is not None:
            partials = self.backward_partial[0](dout[0], *kept, *self.backward_partial[1])
        found = self.backward[0](*dout[: self.returned], *kept, partials, *self.backward[1])
        return (
            _arrays.cast(found[0], self.dtype_name),
            found[0] if self.adds else self.nothing,
            run_steps(self.sums, found[1]),
            run_steps(self.sums, found[2]) if self.centred else self.nothing,
        )


def _typical_norm(
    shape: tuple[int, ...], line: tuple[int, ...], begin: int
) -> tuple[int, int, int]:
    """What is unknown is taken to make long rows, whose chain serves every other shape too."""
    width = typical(tuple(map(int, line)))
    if UNKNOWN_RANK in shape:
        return TYPICAL_SIZE, width, 1
    after = shape[begin % len(shape) + len(line) :]
    return typical(shape[:begin]), width, 1 if UNKNOWN_SIZE in after else typical(after)


def _plan_backward(
    operator: Operator, given: dict[str, Any], sizes: tuple[int, int, int], types: _NormTypes
) -> tuple[bool, int]:
    """Whether it takes a Partial operator, and how many partial sums it leaves."""
    _, stream, parameters, result = (CODES[dtype] for dtype in types)
    folded = given | {"normalized_shape": sizes[1:2], "begin_dim": 1}
    kernel = bind(operator, tuple(folded.values())).backward
    assert kernel is not None
    dsum = (sizes, stream if operator.returned == 2 else ABSENT)
    kept = [(sizes, stream), *[(sizes[1:2], parameters)] * (len(operator.saved_inputs) - 1)]
    inputs = [(sizes, result), dsum, *kept, ((2, *sizes[::2]), 0)]
    launches = _core.Plan(kernel, inputs, connect()).launches
    is_long = launches[0]["kernel"] == "norm_backward_partial"
    return is_long, launches[is_long]["partial_sums"]


def norm_chain(
    operator: Operator, specs: Specs, attributes: Attributes, results: Specs
) -> Chain | None:
    """None for a mix of types that no aclnn operator has, or a stand-in of unknown shape."""
    (x, residual, *parameters), (y, total) = specs, results[:2]
    assert x is not None
    assert y is not None
    shape, stream = tuple(map(int, attributes[0])), (total or x).dtype
    activations = {spec.dtype for spec in (x, residual, total, y) if spec}
    narrows = stream != "float32" and {x.dtype, (residual or x).dtype} != {stream}
    unknown = None in parameters and UNKNOWN_SIZE in shape
    if narrows or unknown or len(activations - {"float32"}) > 1:
        return None
    uniform = activations | {p.dtype for p in parameters if p} == {x.dtype}
    types = _NormTypes(x.dtype, stream, x.dtype if uniform else "float32", y.dtype)
    if parameters[0] is None:
        names = [attribute.name for attribute in operator.attributes]
        pairs = zip(names, attributes, strict=True)
        attributes = tuple(0.0 if name == "weight_offset" else value for name, value in pairs)
    cell = _Norm(operator, specs, attributes, types)
    stand_ins = [
        None
        if spec
        else Tensor(np.full(shape, value, np.float32), _arrays.dtype_named(types.parameters))
        for spec, value in zip(parameters, (1, 0), strict=False)
    ]
    return Chain(
        cell,
        (x.dtype, stream, types.parameters, types.parameters),
        (None, None if residual else cell.nothing, *stand_ins, cell.nothing)[:4],
    )

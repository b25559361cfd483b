"""Each operator on the Ascend target, as a Cell that chains aclnn operators."""

from functools import lru_cache
from typing import Any

from mindspore import Tensor, nn

from jumar._operators import Attributes, Operator, Spec, Specs
from jumar._operators.arguments import DType
from jumar._operators.dtypes import ACL_DATA_TYPES
from jumar._operators.reduce_sum import REDUCE_SUM
from jumar.mindspore import _arrays
from jumar.mindspore._aclnn import aclnn_operator
from jumar.mindspore._chain import (
    Chain,
    Step,
    aclnn_name,
    step,
)
from jumar.mindspore._custom import formula_bprop
from jumar.mindspore._norm_chain import norm_chain
from jumar.mindspore._sum_chain import Sum


class _OneLaunch(nn.Cell):
    """An operator of one tensor, whose aclnn forms take its own attributes."""

    def __init__(self, operator: Operator, x: Spec, attributes: Attributes, result: Spec) -> None:
        super().__init__(auto_prefix=False)
        encoded = tuple(
            ACL_DATA_TYPES[result.dtype]
            if isinstance(attribute, DType)
            else attribute.encode(value)[0]
            for attribute, value in zip(operator.attributes, attributes, strict=True)
        )
        self.forward = step(aclnn_name(operator), 1, encoded, result.dtype)
        self.backward = step(f"{aclnn_name(operator)}Backward", 2, encoded, result.dtype)
        self.keeps_result, self.dtype_name = operator.saved_inputs[0][0] >= 0, x.dtype

    def construct(self, x: Tensor) -> Tensor:
        return self.forward[0](x, *self.forward[1])

    def bprop(self, x: Tensor, y: Tensor, dy: Tensor) -> Any:
        dx = self.backward[0](dy, y if self.keeps_result else x, *self.backward[1])
        return (_arrays.cast(dx, self.dtype_name),)


@lru_cache(maxsize=1024)
def custom_kernel(operator: Operator, dtype: str, attributes: Attributes) -> Step:
    """A user's operator, which needs no chain."""
    integers, reals = operator.encode(attributes)
    encoded, dtypes = (*integers, *reals), (dtype,) * operator.returned
    bprop = formula_bprop(operator, attributes, 0, len(encoded))
    count = len(operator.tensors)
    return aclnn_operator(
        "Own", count, encoded, dtypes, custom=operator.custom, bprop=bprop
    ), encoded


@lru_cache(maxsize=1024)
def chain_for(
    operator: Operator, specs: Specs, attributes: Attributes, results: Specs
) -> Chain | None:
    x, y = specs[0], results[0]
    assert x is not None
    assert y is not None
    if len(specs) > 1:
        return norm_chain(operator, specs, attributes, results)
    cell = (
        Sum(x, attributes, y) if operator is REDUCE_SUM else _OneLaunch(operator, x, attributes, y)
    )
    return Chain(cell, (x.dtype,), (None,))

"""The reference back end: the formulas in torch's own operations, on any device."""

import torch
from torch import Tensor

from jumar import _core
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.declaration import cast_all, working_dtype
from jumar.torch import _arrays
from jumar.torch._tensors import spec_of


def forward(operator: Operator, tensors: Tensors, attributes: Attributes, dtype: str) -> Tensor:
    wide = cast_all(_arrays, tensors, working_dtype(dtype))
    # The kernels' results are contiguous whatever the input's strides, and so are these.
    result = _arrays.cast(operator.formula(_arrays, wide, attributes), dtype).contiguous()
    if not torch.compiler.is_compiling():
        _core.log_reference(operator.name)
        if operator.backward_kernel and result.grad_fn is not None:
            result.grad_fn.register_prehook(lambda _: _core.log_reference(operator.backward_name))
    return result


def gradients(operator: Operator, dy: Tensor, tensors: Tensors, attributes: Attributes) -> Tensors:
    dy, *wide = cast_all(_arrays, (dy, *tensors), working_dtype(spec_of(dy).dtype))
    results = operator.gradient(_arrays, dy, tuple(wide), attributes)
    return tuple(
        None if tensor is None else result.to(tensor.dtype)
        for tensor, result in zip(tensors, results, strict=True)
    )

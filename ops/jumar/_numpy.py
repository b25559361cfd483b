"""The native kernels on NumPy arrays, for checking them with no framework installed."""

import os
from typing import Any

import numpy as np

from jumar import _core
from jumar._cases import Case
from jumar._checks import Runner
from jumar._native import ALL_OUTPUTS, Adapter, Layout, bind
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.arguments import KERNEL_DTYPES
from jumar.reference._arrays import Array, dtype_named

_DTYPES = tuple(dtype_named(name) for name in KERNEL_DTYPES)


def _describe(array: Array) -> Layout | None:
    if array.dtype not in _DTYPES or any(step % array.itemsize for step in array.strides):
        return None
    strides = tuple(step // array.itemsize for step in array.strides)
    return array.ctypes.data, _DTYPES.index(array.dtype), array.shape, strides


def _new_empty(like: Array, *shape: Any, dtype: Any = None) -> Array:
    return np.empty(() if shape == ((),) else shape, like.dtype if dtype is None else dtype)


_ARRAYS = _core.ArrayLibrary(
    Adapter(
        types=(np.ndarray,),
        dtypes=_DTYPES,
        exchange_api=None,
        describe=_describe,
        is_lazy=lambda array: False,
        contiguous=np.ascontiguousarray,
        empty_like=lambda array: np.empty(array.shape, array.dtype),
        new_empty=_new_empty,
        threads=lambda: len(os.sched_getaffinity(0)),
    )
)


def run_kernels(
    operator: Operator, tensors: Tensors, attributes: Attributes, dys: Tensors, simulate: bool
) -> tuple[Tensors, Tensors]:
    """What the public function returns and, with a backward kernel, each tensor's gradient."""
    bound = bind(operator, attributes)
    outputs = bound.forward.run(_ARRAYS, tensors, ALL_OUTPUTS, simulate)
    assert outputs is not None
    if bound.backward is None:
        return outputs[: operator.returned], ()
    inputs = operator.backward_inputs(dys, tensors, outputs)
    gradients = bound.backward.run(_ARRAYS, inputs, ALL_OUTPUTS, simulate)
    assert gradients is not None
    return outputs[: operator.returned], tuple(
        gradients[slot].astype(tensor.dtype)
        for tensor, slot in zip(tensors, operator.slots, strict=True)
        if tensor is not None
    )


def case_runner(simulate: bool) -> Runner:
    def run(case: Case, present: Tensors, dys: Tensors) -> Tensors:
        tensors = case.placed(present)
        results, gradients = run_kernels(case.operator, tensors, case.attributes, dys, simulate)
        return results + gradients

    return run

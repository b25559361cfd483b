"""The native kernels on NumPy arrays, for jumar.numpy and for checks that need no framework."""

import os
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from jumar import _core
from jumar._cases import Case
from jumar._checks import Runner
from jumar._native import ALL_OUTPUTS, Adapter, Layout, bind
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.arguments import KERNEL_DTYPES
from jumar._own.kernels import load_for_simulator
from jumar.reference._arrays import Array, dtype_named

DTYPES = tuple(dtype_named(name) for name in KERNEL_DTYPES)


def _describe(array: Array) -> Layout | None:
    """For bfloat16. The other types are read through the buffer protocol."""
    if array.dtype not in DTYPES or any(step % array.itemsize for step in array.strides):
        return None
    strides = tuple(step // array.itemsize for step in array.strides)
    return array.ctypes.data, DTYPES.index(array.dtype), array.shape, strides


def _new_empty(like: Array, *shape: Any, dtype: Any = None) -> Array:
    return np.empty(() if shape == ((),) else shape, like.dtype if dtype is None else dtype)


@cache
def _threads() -> int:
    asked, cores = os.environ.get("OMP_NUM_THREADS", ""), len(os.sched_getaffinity(0))
    return min(int(asked), cores) if asked.isdecimal() and int(asked) else cores


ARRAYS = _core.ArrayLibrary(
    Adapter(
        types=(np.ndarray,),
        dtypes=(*DTYPES, None, np.dtype("int32")),
        exchange_api=None,
        describe=_describe,
        is_lazy=None,
        contiguous=np.ascontiguousarray,
        empty_like=np.empty_like,
        new_empty=_new_empty,
        threads=_threads,
    )
)


# (operator, one of its kernels, inputs) -> all the outputs
Launch = Callable[[Operator, _core.Kernel, Tensors], Tensors]


def run_kernels(
    operator: Operator, tensors: Tensors, attributes: Attributes, dys: Tensors, launch: Launch
) -> tuple[Tensors, Tensors]:
    """What the public function returns and, with a backward kernel, each tensor's gradient."""
    bound = bind(operator, attributes)
    outputs = launch(operator, bound.forward, tensors)
    if bound.backward is None:
        return outputs[: operator.returned], ()
    gradients = launch(operator, bound.backward, operator.backward_inputs(dys, tensors, outputs))
    return outputs[: operator.returned], tuple(
        gradients[slot].astype(tensor.dtype)
        for tensor, slot in zip(tensors, operator.slots, strict=True)
        if tensor is not None
    )


def runner_of(launch: Launch) -> Runner:
    def run(case: Case, present: Tensors, dys: Tensors) -> Tensors:
        tensors = case.placed(present)
        results, gradients = run_kernels(case.operator, tensors, case.attributes, dys, launch)
        return results + gradients

    return run


def case_runner(simulate: bool) -> Runner:
    def launch(operator: Operator, kernel: _core.Kernel, inputs: Tensors) -> Tensors:
        if operator.own:
            load_for_simulator(operator.own)
        outputs = kernel.run(ARRAYS, inputs, ALL_OUTPUTS, simulate)
        assert outputs is not None
        return outputs

    return runner_of(launch)

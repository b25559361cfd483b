"""Runs any declared operator on arrays."""

from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import DECLARED, Attributes, Spec, Tensors
from jumar._operators.call import prepare
from jumar._runtime.backend import choice
from jumar._runtime.native import bind
from jumar.numpy._arithmetic import converted
from jumar.numpy._array import DTYPES, Array, device_of, wrap
from jumar.numpy._devices import CPU
from jumar.reference import _oracle

# NumPy works out a dtype's name each time, which takes as long as a small call.
_NAMES = {dtype: dtype.name for dtype in DTYPES}


def run(key: str, tensors: Tensors, attributes: Attributes) -> Any:
    operator = DECLARED[key]
    name = operator.name
    operator.check_types(tensors, Array, "a jumar.numpy.Array")
    present = zip(operator.tensors, tensors, strict=True)
    device = device_of(name, **{a.name: t for a, t in present if t is not None})
    specs = tuple(None if t is None else Spec(t.shape, _NAMES[t.dtype]) for t in tensors)
    call = prepare(operator, specs, operator.parse(attributes, _oracle.dtype_name))
    for tensor, spec in zip(operator.outputs + operator.tensors, call.outputs + specs, strict=True):
        if spec and spec.dtype not in ("float32", "float16") and tensor.role.is_floating:
            raise TypeError(f"{name}: jumar.numpy has it for float32 and float16, not {spec.dtype}")
    if call.conversion:
        tensors = (converted(name, tensors[0], np.dtype(call.conversion)), *tensors[1:])
    data = tuple(None if t is None else t._data for t in tensors)

    if device is CPU and not call.uses_kernel(choice.name, "cpu"):
        _core.log_reference(name)
        outputs = _oracle.rounded_results(call, data)
    else:
        kernel, wanted = bind(operator, call.attributes).forward, (1 << operator.returned) - 1
        outputs = device.run(operator, kernel, data, wanted, None)[: operator.returned]
    arrays = tuple(wrap(device, output) for output in outputs)
    return arrays if operator.returned > 1 else arrays[0]

"""Any declared operator, on arrays."""

from typing import Any

import numpy as np

from jumar import _core
from jumar._operators import DECLARED, Attributes, Spec, Tensors
from jumar._operators.declaration import kernels_take
from jumar._runtime.backend import choice
from jumar._runtime.native import bind
from jumar.numpy._arithmetic import converted
from jumar.numpy._array import Array, device_of, wrap
from jumar.numpy._devices import CPU
from jumar.reference import _oracle

_NAMES = {np.dtype(name): name for name in ("float32", "float16", "int32")}


def run(key: str, tensors: Tensors, attributes: Attributes) -> Any:
    operator = DECLARED[key]
    name = operator.name
    operator.check_types(tensors, Array, "a jumar.numpy.Array")
    present = zip(operator.tensors, tensors, strict=True)
    device = device_of(name, **{a.name: t for a, t in present if t is not None})
    parsed = operator.parse(attributes, _oracle.dtype_name)
    specs = tuple(None if t is None else Spec(t.shape, _NAMES[t.dtype]) for t in tensors)
    results = operator.outputs(specs, parsed)
    for spec in (*results, *specs):
        if spec and spec.dtype not in ("float32", "float16"):
            raise TypeError(f"{name}: jumar.numpy has it for float32 and float16, not {spec.dtype}")
    if dtype := operator.input_dtype(specs, parsed):
        tensors = (converted(name, tensors[0], np.dtype(dtype)), *tensors[1:])
    data = tuple(None if t is None else t._data for t in tensors)

    if device is CPU and not kernels_take(operator, specs, results, choice.name, "cpu"):
        _core.log_reference(name)
        found = _oracle.run(key, data, attributes)
        outputs = found if operator.returned > 1 else (found,)
    else:
        kernel, wanted = bind(operator, parsed).forward, (1 << operator.returned) - 1
        outputs = device.run(operator, kernel, data, wanted, None)[: operator.returned]
    arrays = tuple(wrap(device, output) for output in outputs)
    return arrays if operator.returned > 1 else arrays[0]

"""Replaces the kernels of torch_npu's own operators with formulas, or else with a refusal.

torch_npu's autograd stays, and calls the backward operators. So an operator has a gradient here if,
and only if, it has one on a device.
"""

import inspect
from collections.abc import Callable
from typing import Any

import torch

from ._compat import NPU_KEY, has_python_kernel, operators_with_kernels, parameters_of, result_count
from .formulas import FORMULAS, TUNING_OPTIONS, UNDECLARED_WRITES
from .formulas.checks import NotSimulatedError, RefusedError
from .host_call import on_host
from .refusals import refusal

# Allocation, formats and copies need no kernel but the runtime's own.
_NOT_REPLACED = {
    *("get_npu_format", "get_storage_size", "copy_memory_", "npu_change_data_ptr", "npu_reshape"),
    *("npu_format_cast", "npu_format_cast_", "_npu_format_cast"),
    *("npu_dtype_cast", "npu_dtype_cast_", "_npu_dtype_cast"),
    *("npu_dtype_cast_backward", "_npu_dtype_cast_backward"),
}


def _by_schema(op: Any, name: str, formula: Callable[..., Any]) -> Callable[..., Any]:
    """Passes the arguments that the formula names, and refuses any other that is not its default.

    So an option that a later torch_npu adds is never ignored.
    """
    defaults = {parameter.name: parameter.default for parameter in parameters_of(op)}
    simulated = inspect.signature(formula).parameters

    def compute(*args: Any, **kwargs: Any) -> Any:
        given = defaults | dict(zip(defaults, args, strict=False)) | kwargs
        # Releases differ in what they call the first tensor.
        if "self" in given:
            given["input"] = given.pop("self")
        try:
            for option in [option for option in given if option not in simulated]:
                value = given.pop(option)
                is_default = not isinstance(value, torch.Tensor) and value == defaults[option]
                if not is_default and option not in TUNING_OPTIONS:
                    raise NotSimulatedError(f"the argument {option}")
            result = formula(**given)
        except NotSimulatedError as what:
            raise NotImplementedError(f"jumar sim: {name} is not simulated with {what}") from None
        except RefusedError as reason:
            raise RuntimeError(f"jumar sim: {name}: {reason}") from None
        # Older releases lack the last results of some operators.
        return result[: result_count(op)] if isinstance(result, tuple) else result

    return compute


def replace_kernels() -> torch.library.Library:
    library = torch.library.Library("npu", "IMPL")
    for overload, op in operators_with_kernels("npu", NPU_KEY):
        name = f"torch_npu.{overload}"
        if formula := FORMULAS.get(overload):
            written = UNDECLARED_WRITES.get(overload, ())
            kernel = on_host(op, name, _by_schema(op, name, formula), written)
            library.impl(overload, kernel, NPU_KEY)
        elif overload.partition(".")[0] not in _NOT_REPLACED and not has_python_kernel(op):
            library.impl(overload, refusal(name), NPU_KEY)
    return library

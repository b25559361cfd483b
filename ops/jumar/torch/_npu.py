"""Tensors on "npu" go to the extension in framework/torch/npu, which is loaded at first use."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from jumar import _core
from jumar._operators import Tensors
from jumar._operators.custom import CustomOperator
from jumar._runtime.native import Bound
from jumar.torch import _compat, _fallback

_lock = threading.Lock()
_run: Callable[..., tuple[list[Tensor | None], str]] | None = None
_simulated = _is_310p = False


def load(device: torch.device) -> Callable[..., Any]:
    global _run, _simulated, _is_310p
    from jumar._toolchains.ascend import loading

    with _lock:
        if _run is None:
            library = loading.library("torch_npu", device.index)
            torch.ops.load_library(str(library.path))
            _simulated, _is_310p = library.simulated, library.is_310p
            _run = _compat.without_python_wrapper(torch.ops.jumar_npu.run.default)
    return _run


@cache
def _attach(custom: CustomOperator, device: torch.device) -> None:
    from jumar._toolchains.ascend.custom_kernel import load_for_device

    load(device)
    torch.ops.jumar_npu.attach(*load_for_device(custom, device.index))


def run(bound: Bound, backward: bool, inputs: Tensors, wanted: int) -> Sequence[Tensor | None]:
    operator = bound.operator
    key, name = (operator.backward_name,) * 2 if backward else (operator.key, operator.name)
    if operator.custom:
        _attach(operator.custom, inputs[0].device)
    launch = _run or load(inputs[0].device)
    if _is_310p and _fallback.is_needed(bound, backward, inputs):
        return _fallback.run(bound, backward, inputs, wanted)
    outputs, strategy = launch(key, *bound.encoded, wanted, inputs)
    _core.log_launch(name, "ascend", strategy, _simulated)
    return outputs

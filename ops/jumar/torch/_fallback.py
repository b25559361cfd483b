"""The formulas, with a kernel's inputs and outputs, for the calls that a 310P has no kernel for."""

from functools import cache

import torch
from torch import Tensor

from jumar import _core
from jumar._operators import Tensors
from jumar._operators.call import prepare
from jumar._runtime.native import Bound
from jumar._runtime.notice import notify
from jumar.torch import _arrays, _reference
from jumar.torch._tensors import specs_of


def is_needed(bound: Bound, backward: bool, inputs: Tensors) -> bool:
    has_bfloat16 = any(t is not None and t.dtype == torch.bfloat16 for t in inputs)
    return backward or has_bfloat16 or "bfloat16" in bound.attributes


@cache
def _say_once(calls: str) -> None:
    notify(f"a 310P has no kernels for {calls}, so torch's own operators compute those")


def _forward(bound: Bound, inputs: Tensors) -> Tensors:
    call = prepare(bound.operator, specs_of(inputs), bound.attributes)
    results = call.evaluate(_arrays, inputs, with_optional=True)
    # The statistics are left unwritten, because no backward kernel will read them.
    statistics = [
        spec and inputs[0].new_empty(spec.shape, dtype=getattr(torch, spec.dtype))
        for spec in call.outputs[len(results) :]
    ]
    return *results, *statistics


@torch.no_grad()
def run(bound: Bound, backward: bool, inputs: Tensors, wanted: int) -> list[Tensor | None]:
    operator = bound.operator
    _say_once("backward passes" if backward else "bfloat16")
    if backward:
        count = len(operator.results)
        saved = inputs[count : count + len(operator.saved_inputs)]
        outputs = _reference.gradients(operator, inputs[:count], saved, bound.attributes)
    else:
        outputs = _forward(bound, inputs)
    _core.log_reference(operator.backward_name if backward else operator.name)
    return [
        output.contiguous() if output is not None and wanted >> k & 1 else None
        for k, output in enumerate(outputs)
    ]

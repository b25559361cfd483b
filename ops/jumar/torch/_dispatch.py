"""From a public function to a kernel.

On small tensors torch's dispatcher costs more than the arithmetic. So when nothing is watching it,
plain host tensors go straight to the native module, which declines whatever else it is given.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
    is_grad_enabled,
)
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from jumar._backend import choice
from jumar._native import ALL_OUTPUTS, RESULT_ONLY, Bound, bind, bit_mask
from jumar._operators import Attributes, Operator, Tensors
from jumar.torch._kernel_ops import is_transformed
from jumar.torch._ops import KERNEL_OPS, call_op, compute
from jumar.torch._tensors import TENSORS, dtype_name


def _is_watched() -> bool:
    return bool(
        is_dynamo_compiling()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _are_functorch_transforms_active()
        or _is_tracing()
        or forward_ad._current_level >= 0
        or profiler._is_profiler_enabled
    )


@lru_cache(maxsize=1024, typed=True)
def _bind_unparsed(operator: Operator, *attributes: Any) -> Bound:
    return bind(operator, operator.parse(attributes, dtype_name))


class Jumar(torch.autograd.Function):
    """Links a result that is already computed to its inputs. Its name shows in `grad_fn`."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Bound, str, Tensors], *tensors: Tensor | None) -> Tensor:
        ctx.bound, backend, outputs = call
        operator, attributes = ctx.bound[:2]
        KERNEL_OPS[operator.name].save(ctx, tensors + outputs[1:], attributes, backend)
        result: Tensor = outputs[0]
        return result

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensors:
        bound, kept, wanted = ctx.bound, ctx.saved_tensors, bit_mask(ctx.needs_input_grad) >> 1
        if not (is_grad_enabled() or _is_watched() or bound.backward is None):
            gradients = bound.backward.run(TENSORS, (dy, *kept), wanted, ctx.backend == "sim")
            if gradients is not None:
                return (None, *gradients)
        return (None, *KERNEL_OPS[bound.operator.name].gradients(ctx, dy, kept, wanted))


# Function.apply itself only prepares for functorch, which never comes this way.
_attach = super(torch.autograd.Function, Jumar).apply  # type: ignore[attr-defined]


def run(operator: Operator, tensors: Tensors, attributes: Attributes) -> Tensor:
    backend = choice.name
    if not (_is_watched() or backend == "reference"):
        try:
            try:
                bound = _bind_unparsed(operator, *attributes)
            except TypeError:  # a list cannot be a key
                bound = bind(operator, operator.parse(attributes, dtype_name))
            tracked = False
            if is_grad_enabled():
                for tensor in tensors:
                    if tensor is not None and tensor.requires_grad:
                        tracked = True
                        break
            wanted = ALL_OUTPUTS if tracked else RESULT_ONLY
            outputs = bound.forward.run(TENSORS, tensors, wanted, backend == "sim")
            if outputs is not None:
                y: Tensor = _attach((bound, backend, outputs), *tensors) if tracked else outputs[0]
                return y
        except (AttributeError, TypeError, ValueError):
            pass  # nothing has run; the general route finds the fault again, and explains it
    return _run_generally(operator, tensors, attributes, backend)


def _run_generally(
    operator: Operator, tensors: Tensors, attributes: Attributes, backend: str
) -> Tensor:
    # torch.compile traces `compute` itself. Its cache is keyed by the traced graph, and would
    # outlive an upgrade of Jumar if that graph showed only the public operator.
    traced = (
        torch.compiler.is_exporting()
        or torch.jit.is_tracing()
        or isinstance(tensors[0], torch.fx.Proxy)
    )
    if traced and not is_transformed():
        return call_op(operator, tensors, attributes, backend)
    return compute(operator, tensors, operator.parse(attributes, dtype_name), backend)

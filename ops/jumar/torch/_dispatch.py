"""From a public function to a kernel: by the native shortcut if it can, else the general route."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from jumar import _core
from jumar._backend import choice
from jumar._native import Adapter, Bound, bind, bit_mask
from jumar._operators import Attributes, Operator, Tensors
from jumar.torch import _npu
from jumar.torch._kernel_ops import frozen, is_transformed
from jumar.torch._ops import KERNEL_OPS, call_op, compute
from jumar.torch._tensors import ADAPTER, dtype_name, specs_of


class Jumar(torch.autograd.Function):
    """Links the shortcut's result to its inputs. The name shows in `grad_fn`."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Bound, str, Tensors], *tensors: Tensor | None) -> Any:
        bound, backend, outputs = call
        if bound.backward is None:
            ctx.call = bound, backend, specs_of(tensors)
        else:
            ctx.call = bound, backend, None
            ctx.to_save = tensors + outputs[1:]  # all that save_for_backward does
        return outputs[0]

    @staticmethod
    def backward(ctx: Any, dy: Tensor, kept: Tensors = ()) -> Tensors:
        bound, backend, specs = ctx.call
        ops, wanted = KERNEL_OPS[bound.operator.name], bit_mask(ctx.needs_input_grad[1:])
        kept = specs or kept or ctx.saved_tensors
        return None, *ops.gradients(dy, kept, bound.attributes, backend, wanted)


def _apply_backward(ctx: Any, dy: Tensor) -> Tensors:
    bound, backend, specs = ctx.call
    kept = ctx.saved_tensors  # checkpointing lets us unpack them only once
    gradients = None if specs else _backward(bound, backend, dy, kept, ctx.needs_input_grad)
    return gradients or Jumar.backward(ctx, dy, kept)


# The autograd engine calls this, and would otherwise spend two Python calls on finding `backward`.
# Compiled autograd traces `backward` itself.
Jumar._backward_cls.apply = _apply_backward  # type: ignore[attr-defined]


@dataclass(frozen=True)
class Hooks:
    """What framework/torch_shortcut.cpp knows of torch."""

    adapter: Adapter
    choice: object
    bind: Callable[..., Bound]
    link: Callable[..., Tensor]
    run_on_device: Callable[[Bound, bool, Tensors, int], Sequence[Tensor | None] | None]
    is_grad_enabled: Callable[[], bool]
    # Something may be watching the dispatcher if a watcher returns true, or if one of these
    # module variables does not have its usual value.
    watchers: tuple[Callable[[], object], ...]
    flags: tuple[tuple[dict[str, Any], str, object], ...]


@lru_cache(maxsize=1024, typed=True)
def _bind_unparsed(operator: Operator, *attributes: Any) -> Bound:
    return bind(operator, operator.parse(attributes, dtype_name))


HOOKS = Hooks(
    adapter=ADAPTER,
    choice=choice,
    bind=_bind_unparsed,
    # Function.apply itself only prepares for functorch, which never comes this way.
    link=super(torch.autograd.Function, Jumar).apply,
    run_on_device=_npu.run_if_plain,
    is_grad_enabled=torch.is_grad_enabled,
    watchers=(
        torch._C._len_torch_dispatch_stack,
        torch._C._is_torch_function_mode_enabled,
        torch._C._are_functorch_transforms_active,
        torch._C._is_tracing,
    ),
    flags=(
        (vars(forward_ad), "_current_level", -1),
        (vars(profiler), "_is_profiler_enabled", False),
    ),
)
_forward, _backward = _core.torch_shortcut(HOOKS)


def run(operator: Operator, tensors: Tensors, attributes: Attributes) -> Tensor:
    if not is_dynamo_compiling():
        y: Tensor | None = _forward(operator, tensors, attributes)
        if y is None and list in map(type, attributes):  # which cannot be a key of the cache
            y = _forward(operator, tensors, frozen(attributes))
        if y is not None:
            return y
    return _run_generally(operator, tensors, attributes)


def _run_generally(operator: Operator, tensors: Tensors, attributes: Attributes) -> Tensor:
    # torch.compile traces `compute` itself. Its cache is keyed by the traced graph, and would
    # outlive an upgrade of Jumar if that graph showed only the public operator.
    traced = (
        torch.compiler.is_exporting()
        or torch.jit.is_tracing()
        or isinstance(tensors[0], torch.fx.Proxy)
    )
    if traced and not is_transformed():
        return call_op(operator, tensors, attributes, choice.name)
    return compute(operator, tensors, operator.parse(attributes, dtype_name), choice.name)

"""Takes a public function's call to a kernel, by the native shortcut or by the general route."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from jumar import _core
from jumar._operators import DECLARED, Attributes, Operator, Tensors
from jumar._runtime.backend import choice
from jumar._runtime.native import Adapter, Bound, bind
from jumar.torch import _compat, _onnx
from jumar.torch._devices import Outputs, run_if_plain
from jumar.torch._kernel_ops import frozen
from jumar.torch._layout import permuted, permuted_back
from jumar.torch._ops import KERNEL_OPS, call_op, compute
from jumar.torch._tensors import ADAPTER, dtype_name, specs_of


class Jumar(torch.autograd.Function):
    """Links the shortcut's results to its inputs. The name shows in `grad_fn`."""

    @staticmethod
    def forward(ctx: Any, call: tuple[Bound, str, Any, Tensors], *tensors: Tensor | None) -> Any:
        bound, backend, results, saved = call
        if bound.operator.gradient_is_view:
            ctx.call = bound, backend, specs_of(tensors)
        else:
            ctx.call = bound, backend, None
            ctx.to_save = saved  # This is all that save_for_backward does.
            if type(results) is tuple and bound.backward:
                ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, *dys: Tensor | None) -> Tensors:
        return _differentiate(ctx, dys, ctx.saved_tensors)


def _differentiate(ctx: Any, dys: Tensors, saved: Tensors) -> Tensors:
    bound, backend, specs = ctx.call
    ops, needed = KERNEL_OPS[bound.operator.key], ctx.needs_input_grad[1:]
    return None, *ops.gradients(dys, specs or saved, bound.attributes, backend, needed)


def _apply_backward(ctx: Any, *dys: Tensor | None) -> Tensors:
    bound, backend, _ = ctx.call
    saved = ctx.saved_tensors  # Checkpointing lets us unpack them only once.
    gradients = bound.backward and _backward(bound, backend, dys, saved, ctx.needs_input_grad)
    return gradients or _differentiate(ctx, dys, saved)


# Compiled autograd still traces `backward` itself.
_compat.set_backward_entry(Jumar, _apply_backward)


@dataclass(frozen=True)
class Hooks:
    """What framework/torch/shortcut.cpp knows of torch."""

    adapter: Adapter
    choice: object
    bind: Callable[..., Bound]
    link: Callable[..., Any]
    run_on_device: Callable[[Bound, bool, Tensors, int], Outputs | None]
    is_grad_enabled: Callable[[], bool]
    is_contiguous: Callable[[Tensor], bool]
    # Something may be watching the dispatcher if a watcher returns true, or if one of these
    # module variables does not have its usual value.
    watchers: tuple[Callable[[], object], ...]
    flags: tuple[tuple[dict[str, Any], str, object], ...]


@lru_cache(maxsize=1024, typed=True)
def _bind_unparsed(key: str, *attributes: Any) -> Bound:
    operator = DECLARED[key]
    return bind(operator, operator.parse(attributes, dtype_name))


HOOKS = Hooks(
    adapter=ADAPTER,
    choice=choice,
    bind=_bind_unparsed,
    # Function.apply itself only prepares for functorch, which never comes this way.
    link=super(torch.autograd.Function, Jumar).apply,
    run_on_device=run_if_plain,
    is_grad_enabled=torch.is_grad_enabled,
    is_contiguous=Tensor.is_contiguous,
    watchers=_compat.WATCHERS,
    flags=_compat.WATCHER_FLAGS,
)
_forward, _backward = _core.torch_shortcut(HOOKS)


def run(key: str, tensors: Tensors, attributes: Attributes) -> Any:
    if not is_dynamo_compiling():
        results = _forward(key, tensors, attributes)
        if results is None and list in map(type, attributes):  # A list cannot key the cache.
            results = _forward(key, tensors, frozen(attributes))
        if results is None and DECLARED[key].layout.usual_view:
            results = _forward_permuted(DECLARED[key], tensors, attributes)
        if results is not None:
            return results
    return _run_generally(DECLARED[key], tensors, attributes)


def _is_dense(tensor: Any) -> bool:
    return type(tensor) is Tensor and not tensor.is_nested and tensor.layout is torch.strided


def _forward_permuted(operator: Operator, tensors: Tensors, attributes: Attributes) -> Any:
    """Takes a permuted tensor to the shortcut, by way of a view of it that is contiguous."""
    x, usual_view = tensors[0], operator.layout.usual_view
    if not (usual_view and _is_dense(x)) or x.is_contiguous():
        return None
    if (view := usual_view(x.stride(), attributes)) is None:
        return None
    order, attributes = view
    for place in operator.tables:
        if not _is_dense(tensors[place]) or tensors[place].ndim > len(order):
            return None
    views = permuted(operator, tensors, order)
    y = _forward(operator.key, views, attributes) if views[0].is_contiguous() else None
    return None if y is None else permuted_back(y, order)


def _run_generally(operator: Operator, tensors: Tensors, attributes: Attributes) -> Any:
    if torch.jit.is_tracing() and _compat.is_writing_onnx():
        # The exporter that is built on TorchScript does not look inside an operator.
        with _onnx.without_tracer_warnings():
            return compute(operator, tensors, operator.parse(attributes, dtype_name), choice.name)
    # torch.compile traces `compute` itself. Its cache is keyed by the traced graph, and would
    # outlive an upgrade of Jumar if that graph showed only the public operator.
    traced = (
        _compat.is_exporting()
        or torch.jit.is_tracing()
        or any(isinstance(tensor, torch.fx.Proxy) for tensor in tensors)
    )
    if traced and not _compat.is_transformed():
        return call_op(operator, tensors, attributes, choice.name)
    return compute(operator, tensors, operator.parse(attributes, dtype_name), choice.name)

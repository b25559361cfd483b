"""Redirects a model's loss, and the head before it, by way of deferred logits."""

from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling
from torch.nn import functional

from jumar._swap.refusal import RefusalError
from jumar.torch import _compat
from jumar.torch._losses import autocast_for_linear
from jumar.torch._swap.choice import has_kernels, on_kernel
from jumar.torch._swap.deferred import (
    DeferredLogits,
    Source,
    defer,
    keep_values,
    made_real,
    unwrapped,
)
from jumar.torch._tensors import FLOATS

_PLAIN_PARAMETERS = nn.Parameter, Tensor, _compat.FakeTensor
# This has the heads that the running method has deferred, or is None if it must defer none.
_heads: ContextVar[list[tuple[Source, tuple[Any, ...]]] | None] = ContextVar("heads", default=None)


def is_loss(function: Any, depth: int = 3) -> bool:
    """Says whether it is torch's cross-entropy, or a function that may lead there."""
    if isinstance(function, nn.CrossEntropyLoss) or function is functional.cross_entropy:
        return True
    if not isinstance(function, FunctionType) or depth == 0:
        return False
    names = function.__code__.co_names
    return "cross_entropy" in names or any(
        is_loss(function.__globals__.get(name), depth - 1) for name in names
    )


def _can_defer() -> bool:
    if is_compiling() or torch.jit.is_tracing() or _compat.is_transformed():
        return False
    # torch would give the logits a patch of its function, which would then run twice.
    return getattr(functional.cross_entropy, "__globals__", None) is vars(functional)


def _deferred(value: Any) -> DeferredLogits | None:
    if type(value) is DeferredLogits:
        return value
    return defer(value) if has_kernels(value) and value.dtype in FLOATS else None


def _real(value: Any) -> Any:
    return made_real(value) if type(value) is DeferredLogits else value


def _with_deferred_logits(layer: Any, args: Any, kwargs: dict[str, Any]) -> tuple[Any, Any]:
    """The logits are the first argument that is a floating tensor of several axes."""
    values: dict[Any, Any] = dict([*enumerate(args), *kwargs.items()])
    for key, value in values.items() if _can_defer() else ():
        if isinstance(value, Tensor) and value.is_floating_point() and value.ndim >= 2:
            logits = on_kernel(layer, "cross_entropy", lambda value=value: _deferred(value))  # type: ignore[misc]
            values[key] = value if logits is None else logits
            break
    return tuple(values[k] for k in range(len(args))), {key: values[key] for key in kwargs}


def at_loss(layer: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Runs the loss function itself, on logits that record its steps if it may be ours."""
    is_hooked = isinstance(function, nn.Module) and not _compat.is_call_just_forward(function)
    if not is_hooked and not is_compiling() and is_loss(function):
        args, kwargs = _with_deferred_logits(layer, args, kwargs)
    elif not is_compiling():
        # Another loss may be an extension, which reads a tensor's memory without asking.
        args = tuple(map(_real, args))
        kwargs = {key: _real(value) for key, value in kwargs.items()}
    return function(*args, **kwargs)


def at_loss_class(layer: Any, cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Handles `CrossEntropyLoss()`, in a model that makes its criterion at each call."""
    criterion = cls(*args, **kwargs)
    if cls is nn.CrossEntropyLoss and not is_compiling():
        criterion.register_forward_pre_hook(
            lambda _, args, kwargs: _with_deferred_logits(layer, args, kwargs), with_kwargs=True
        )
    return criterion


def require_plain_head(head: Any) -> None:
    forward = getattr(type(head), "forward", None)
    is_torchs = getattr(forward, "__globals__", {}).get("__name__") == nn.Linear.__module__
    if not isinstance(head, nn.Linear) or not is_torchs or functional.linear is not _compat.linear:
        package = type(head).__module__.partition(".")[0]
        raise RefusalError(
            f"has a head that is a {type(head).__name__} of {package}, and not a plain nn.Linear"
        )
    if not _compat.is_call_just_forward(head):
        raise RefusalError("has a head with hooks or a wrapper, which must see the logits")


def require_plain_parameters(head: Any) -> None:
    for parameter in (head.weight, head.bias):
        if parameter is not None and type(parameter) not in _PLAIN_PARAMETERS:
            raise RefusalError(f"has a head whose weight is a {type(parameter).__name__}")


def _deferred_head(head: Any, x: Any, heads: list[Any]) -> DeferredLogits | None:
    try:
        require_plain_head(head)
        require_plain_parameters(head)
    except RefusalError:
        return None
    parameters = head.weight, head.bias
    if not has_kernels(x) or not x.ndim or not x.numel():
        return None
    x, weight = autocast_for_linear(x), autocast_for_linear(parameters[0])
    bias = None if parameters[1] is None else autocast_for_linear(parameters[1])
    present = [t for t in (weight, bias) if t is not None]
    if x.dtype not in FLOATS or any((t.dtype, t.device) != (x.dtype, x.device) for t in present):
        return None
    if weight.shape[1:] != x.shape[-1:] or (bias is not None and bias.shape != weight.shape[:1]):
        return None
    # The model is free to change x once its head has been called.
    logits = defer(x.clone(), weight, bias)
    heads.append((logits.source, parameters))
    return logits


def at_head(layer: Any, head: Any, /, *args: Any, **kwargs: Any) -> Any:
    logits = None
    if _can_defer() and (heads := _heads.get()) is not None and len(args) == 1 and not kwargs:
        logits = on_kernel(
            layer, "linear_cross_entropy", lambda: _deferred_head(head, args[0], heads)
        )
    return head(*args, **kwargs) if logits is None else logits


def with_deferred_heads(call: Callable[[], Any], expects_loss: bool) -> Any:
    """Makes a call of the model. Without a loss to come, as in generation, the head runs."""
    heads: list[tuple[Source, tuple[Any, ...]]] = []
    token = _heads.set(heads if expects_loss else None)
    try:
        result = call()
    finally:
        _heads.reset(token)
    for source, parameters in heads:
        keep_values(source, parameters)
    return unwrapped(result) if heads else result

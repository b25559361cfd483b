"""Swaps each torch model as it is first called, for `jumar run`."""

import functools
import inspect
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import nn
from torch.compiler import is_compiling

from jumar._swap.first_call import FUSE_LOSS_VARIABLE, swap_and_report
from jumar.torch import _compat
from jumar.torch._swap.probing import is_probing

_FUSES_LOSS = bool(os.environ.get(FUSE_LOSS_VARIABLE))


def _model_of(layer: nn.Module) -> nn.Module:
    """Finds the model on the call stack. A script may enter it by a method such as `encode`."""
    model, caller = layer, inspect.currentframe()
    while caller := caller and caller.f_back:
        is_method = caller.f_code.co_varnames[:1] == ("self",)
        owner = caller.f_locals.get("self") if is_method else None
        # A module whose constructor is still running may have nothing yet.
        is_whole = isinstance(owner, nn.Module) and caller.f_code.co_name != "__init__"
        if is_whole and any(inner is model for inner in nn.Module.modules(owner)):  # type: ignore[arg-type]
            model = owner  # type: ignore[assignment]
    return model


def _swap(model: nn.Module) -> None:
    layers = list(nn.Module.modules(model))
    for inner in layers:
        _compat.stop_intercepting_calls(inner)
    swap_and_report(model, set(map(type, layers)), _FUSES_LOSS)


def _on_first_call(layer: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    if not (is_compiling() or torch.jit.is_tracing() or is_probing()):
        _swap(_model_of(layer))
    return _compat.call_without_interception(layer, args, kwargs)


def install() -> None:
    _compat.intercept_calls(_on_first_call)


def _swapping_first(prepare: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(prepare)
    def swap_and_prepare(self: Any, *args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            if isinstance(value, nn.Module) and _compat.are_calls_intercepted(value):
                _swap(value)
        return prepare(self, *args, **kwargs)

    return swap_and_prepare


def install_in_accelerate(accelerate: ModuleType) -> None:
    """For mixed precision, accelerate wraps the `forward` that it finds before the first call."""
    for name in ("prepare", "prepare_model"):
        setattr(
            accelerate.Accelerator, name, _swapping_first(getattr(accelerate.Accelerator, name))
        )

"""Swaps each torch model as it is first called, for `jumar run`."""

import functools
import inspect
import os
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


def _on_first_call(layer: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    if not (is_compiling() or torch.jit.is_tracing() or is_probing()):
        model = _model_of(layer)
        layers = list(nn.Module.modules(model))
        for inner in layers:
            _compat.stop_intercepting_calls(inner)
        swap_and_report(model, set(map(type, layers)), _FUSES_LOSS)
    return _compat.call_without_interception(layer, args, kwargs)


def _swap_when_training_starts() -> None:
    """For mixed precision, accelerate wraps the `forward` that it finds before the first call."""
    train = nn.Module.train

    @functools.wraps(train)
    def swap_and_train(self: nn.Module, mode: bool = True) -> nn.Module:
        is_new = _compat.are_calls_intercepted(self) and not (is_compiling() or is_probing())
        if mode is True and is_new and _model_of(self) is self:
            swap_and_report(self, set(map(type, nn.Module.modules(self))), True)
        return train(self, mode)

    nn.Module.train = swap_and_train  # type: ignore[method-assign,assignment]


def install() -> None:
    if _FUSES_LOSS:
        _swap_when_training_starts()
    _compat.intercept_calls(_on_first_call)

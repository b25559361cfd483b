"""Gives `activation(gate) * up` to one kernel, wherever a layer's code has that product."""

from collections.abc import Callable
from functools import lru_cache, partial
from types import BuiltinFunctionType, FunctionType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from jumar._core import check_guard, log_reference
from jumar._runtime.backend import backend, choice
from jumar._swap.activation import gated_operator, recognise_activation
from jumar._swap.probing import ProbeCache
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar._swap.snapshot import Snapshot
from jumar.torch import _compat
from jumar.torch._dispatch import run
from jumar.torch._layout import is_permuted
from jumar.torch._swap.choice import has_kernels, on_kernel
from jumar.torch._swap.probing import require_only_values, snapshot_of
from jumar.torch._tensors import FLOATS


class Activation:
    def __init__(self, snapshot: Snapshot) -> None:
        self.cls, form = snapshot.cls, recognise_activation(snapshot)
        self.operator, self.attributes = gated_operator(form)
        require_only_values(snapshot.assumptions)
        self.guard = snapshot.assumptions.guard()
        # Autocast may have a rule for one of the activation's steps, which differs by device.
        self.keeps_dtype: dict[tuple[str, torch.dtype], bool] = {}


_probe = ProbeCache(Activation)
_known: WeakKeyDictionary[nn.Module, Activation] = WeakKeyDictionary()


class _Function(nn.Module):
    """Lets a function be probed and guarded as a layer is."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


@lru_cache(maxsize=64)
def _as_layer(function: Any, keywords: tuple[tuple[str, Any], ...]) -> nn.Module:
    return _Function(partial(function, **dict(keywords)) if keywords else function)


def activation_of(function: Any, keywords: tuple[tuple[str, Any], ...]) -> Activation:
    """Recognises SiLU or GELU by its values, and refuses anything else."""
    if isinstance(function, (FunctionType, BuiltinFunctionType)):
        function = _as_layer(function, keywords)
    elif not isinstance(function, nn.Module) or keywords:
        raise RefusalError("is neither a layer nor a plain function")
    known = _known.get(function)
    if (
        known is None
        or type(function) is not known.cls
        or check_guard(known.guard, function) is None
    ):
        with refusing_on_failure():
            snapshot = snapshot_of(function)
            if snapshot.shapes:
                raise RefusalError("has parameters")
            known = _known[function] = _probe(function, snapshot)
    return known


class _Gate(NamedTuple):
    """This stands for an activation's result on its way to the one product that uses it."""

    gate: Tensor
    version: int
    activate: Callable[[Tensor], Tensor]
    activation: Activation
    backend: str


def _keeps_dtype(activation: Activation, activate: Any, gate: Tensor) -> bool:
    if (key := (gate.device.type, gate.dtype)) not in activation.keeps_dtype:
        if not _compat.is_autocast_enabled(key[0]):
            return True
        activation.keeps_dtype[key] = activate(gate.new_empty(0)).dtype == gate.dtype
    return activation.keeps_dtype[key]


def _defer(function: Any, gate: Any, keywords: dict[str, Any]) -> _Gate | None:
    if not has_kernels(gate) or gate.dtype not in FLOATS or is_permuted(gate):
        return None
    if isinstance(function, nn.Module) and not _compat.is_call_just_forward(function):
        return None
    try:
        activation = activation_of(function, tuple(keywords.items()))
    except RefusalError:
        return None
    activate = partial(function, **keywords) if keywords else function
    if _compat.is_any_autocast_enabled() and not _keeps_dtype(activation, activate, gate):
        return None
    return _Gate(gate, _compat.version_of(gate), activate, activation, choice.name)


def at_activation(name: str, layer: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
    """Handles the activation's call. `name` is the operator that it had at the swap."""
    gate = None
    if len(args) == 1 and not is_compiling():
        gate = on_kernel(layer, name, partial(_defer, function, args[0], keywords))
    return function(*args, **keywords) if gate is None else gate


def _activated(value: Any) -> Any:
    if type(value) is not _Gate:
        return value
    log_reference(value.activation.operator)
    return value.activate(value.gate)


def multiply(left: Any, right: Any) -> Any:
    for value in (left, right):
        if type(value) is _Gate and _compat.version_of(value.gate) != value.version:
            raise RuntimeError(
                "A swapped layer changed its gate in place between the activation and the product. "
                "Cure: give that layer to `exclude` of jumar.swap."
            )
    deferred, up = (left, right) if type(left) is _Gate else (right, left)
    if type(deferred) is _Gate and has_kernels(up) and not (up is left and is_permuted(up)):
        gate, activation = deferred.gate, deferred.activation
        # For the gradient of `up` alone torch saves neither, so the model is free to change them.
        saves_both = gate.requires_grad or not (up.requires_grad and torch.is_grad_enabled())
        fits = up.shape == gate.shape and up.dtype == gate.dtype and up.device == gate.device
        if fits and saves_both:
            if deferred.backend == choice.name:
                return run(activation.operator, (gate, up), activation.attributes)
            with backend(deferred.backend):  # A checkpoint repeats its forward pass's choice.
                return run(activation.operator, (gate, up), activation.attributes)
    return _activated(left) * _activated(right)

"""Makes an nn.Sequential give a norm and the activation after it to one kernel.

Only the container changes, so each of the two still works alone, and wherever else it is used.
"""

from contextlib import suppress
from functools import lru_cache
from itertools import pairwise
from typing import Any

from torch import is_grad_enabled, nn
from torch.compiler import is_dynamo_compiling
from torch.nn.modules.container import Sequential

from jumar._core import check_guard
from jumar._swap.activation import recognise_activation
from jumar._swap.assumptions import Guard
from jumar._swap.classes import bound_forwards, unswapped
from jumar._swap.probing import ProbeCache
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar._swap.snapshot import Snapshot
from jumar.torch import _compat
from jumar.torch._compat import is_call_just_forward
from jumar.torch._swap.classes import (
    SwappedLayer,
    original_forward,
    run_original,
    subclass_with_methods,
)
from jumar.torch._swap.norms import SwappedNorm
from jumar.torch._swap.probing import require_only_values, snapshot_of


class _Activation:
    def __init__(self, snapshot: Snapshot) -> None:
        # torch's SiLU may work in place, which nothing can see if the norm's result is its own.
        is_silu = snapshot.builtin_name() == "SiLU.forward" and snapshot.assume_plain(
            (), ("inplace",)
        )
        self.cls, self.form = snapshot.cls, "silu" if is_silu else recognise_activation(snapshot)
        require_only_values(snapshot.assumptions)
        self.guard: Guard = snapshot.assumptions.guard()


_activation_of = ProbeCache(_Activation)


def _is_builtin(forward: Any) -> bool:
    module = getattr(forward, "__globals__", {}).get("__name__")
    return module == Sequential.__module__ and forward.__qualname__ == "Sequential.forward"


def _has_our_forward(norm: Any) -> bool:
    """Is false for a class that somebody has derived from ours."""
    return "_jumar_caller" in type(norm).__dict__


@_compat.constant_result
def _holds_for_traced_pair() -> bool:
    activation, norm, after = map(_compat.traced_local, ("activation", "norm", "after"))
    return _has_our_forward(norm) and check_guard(activation.guard, after) is not None


def _fused(activations: tuple[_Activation, ...], norm: Any, after: nn.Module, x: Any) -> Any:
    caller = getattr(type(norm), "_jumar_caller", None)
    # Hooks and overrides must see the value between the two layers.
    if caller is None or not (is_call_just_forward(norm) and is_call_just_forward(after)):
        return None
    for activation in activations:
        if type(after) is not activation.cls:
            continue
        if not is_dynamo_compiling():
            if _has_our_forward(norm) and check_guard(activation.guard, after) is not None:
                return caller.normalise(norm, x, activation.form)
        elif _holds_for_traced_pair():
            y = caller.trace(norm, x, activation.form)
            if y is not None and not _compat.is_exporting():
                after.forward(y)  # This makes Dynamo guard on all that the activation reads.
            return y
    return None


def _run_layers(layers: list[nn.Module], x: Any, activations: tuple[_Activation, ...]) -> Any:
    is_done = False
    for index, layer in enumerate(layers):
        if is_done:
            is_done = False
            continue
        y = _fused(activations, layer, layers[index + 1], x) if index + 1 < len(layers) else None
        is_done = y is not None
        x = y if is_done else layer(x)
    return x


def _activation(layer: nn.Module | None) -> _Activation | None:
    with suppress(RefusalError), refusing_on_failure():
        return None if layer is None else _activation_of(layer, snapshot_of(layer))
    return None


@lru_cache(maxsize=256)
def _class_for(cls: Any, builtin: Any, activations: tuple[_Activation, ...]) -> type:
    def call(container: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        code = original_forward(container, cls, builtin)
        # A hook could end a fusion before a checkpoint is recomputed, so nothing fuses there.
        is_checkpointed = (
            is_grad_enabled()
            and not is_dynamo_compiling()
            and _compat.may_be_in_checkpoint()
            and _compat.current_checkpoint()
        )
        if is_checkpointed or code is not builtin or len(args) != 1 or kwargs:
            return run_original(container, cls, builtin, args, kwargs)
        return _run_layers(list(container), args[0], activations)

    return subclass_with_methods(SwappedLayer, cls, {"forward": call})


def fused_class(container: Any) -> tuple[type, list[nn.Module]]:
    """Returns the class that the container should have, and the norms that it fuses."""
    cls: Any = unswapped(type(container))
    is_replaced = "forward" in vars(container) and not bound_forwards(container)
    if not _is_builtin(cls.forward) or is_replaced:
        return type(container), []
    pairs: list[tuple[Any, Any, nn.Module]] = [
        (norm, activation, after)
        for norm, after in pairwise(container)
        if isinstance(norm, SwappedNorm)
        and norm._jumar_norm.centred
        and (activation := _activation(after))
        and norm._jumar_norm.fuses_with(activation.form)
    ]
    if not pairs:
        return cls, []
    activations = tuple(dict.fromkeys(activation for _, activation, _ in pairs))
    fused = [norm for norm, _, after in pairs if all(map(is_call_just_forward, (norm, after)))]
    return _class_for(cls, cls.forward, activations), fused

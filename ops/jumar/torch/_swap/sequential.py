"""An nn.Sequential that gives a LayerNorm and the GELU after it to one kernel.

Only the container changes, so each of the two still works alone, and wherever else it is used.
"""

from functools import lru_cache
from itertools import pairwise
from typing import Any, ClassVar, NamedTuple

from torch import nn

from jumar._swap.classes import own_methods, subclass, unswapped
from jumar._swap.recognition import recognise_gelu
from jumar._swap.subject import RefusalError, Settings
from jumar.torch import _compat
from jumar.torch._swap.norms import SwappedLayer, SwappedNorm, disguised, has_settings
from jumar.torch._swap.probing import subject_of


class _Activation(NamedTuple):
    cls: type
    settings: Settings
    approximate: str


class SwappedSequential(SwappedLayer):
    _jumar_activations: ClassVar[tuple[_Activation, ...]]


def _can_take_gelu(layer: Any) -> bool:
    return (
        isinstance(layer, SwappedNorm)
        and layer._jumar_norm.centred
        and layer._jumar_form.is_one_kernel
    )


def _is_observed(layer: nn.Module) -> bool:
    """Hooks must see the value between the two layers."""
    return _compat.has_hooks(layer) or "forward" in layer.__dict__


def _fused(activations: tuple[_Activation, ...], norm: Any, after: nn.Module, x: Any) -> Any:
    for cls, settings, approximate in activations:
        if type(after) is cls and has_settings(after, settings):
            form = norm._jumar_form
            if _is_observed(norm) or _is_observed(after) or not has_settings(norm, form.settings):
                return None
            return form.normalise(norm, x, approximate)
    return None


def _forward(container: Any, x: Any) -> Any:
    layers, is_done = list(container), False
    for index, layer in enumerate(layers):
        if is_done:
            is_done = False
            continue
        y = None
        if _can_take_gelu(layer) and index + 1 < len(layers):
            y = _fused(container._jumar_activations, layer, layers[index + 1], x)
        is_done = y is not None
        x = y if is_done else layer(x)
    return x


def _activation(layer: nn.Module | None) -> _Activation | None:
    try:
        if layer is None or (subject := subject_of(layer)).shapes:
            return None
        return _Activation(type(layer), subject.settings, recognise_gelu(subject))
    except RefusalError:
        return None


@lru_cache(maxsize=256)
def _container_class(cls: Any, activations: tuple[_Activation, ...]) -> type:
    forward_fused = _forward

    def forward(self: Any, input: Any) -> Any:
        return forward_fused(self, input)

    members = {"forward": disguised(forward, cls.forward), "_jumar_activations": activations}
    return subclass(SwappedSequential, cls, **members)


def fused_class(container: Any) -> tuple[type, list[nn.Module]]:
    """The class that the container should have, and the norms that it fuses."""
    cls: Any = unswapped(type(container))
    is_replaced = "forward" in vars(container) and not own_methods(container, "forward")
    if cls.forward is not nn.Sequential.forward or is_replaced:
        return type(container), []
    layers = list(container)
    pairs = [
        (norm, activation, after)
        for norm, after in pairwise(layers)
        if _can_take_gelu(norm) and (activation := _activation(after))
    ]
    if not pairs:
        return cls, []
    activations = tuple(dict.fromkeys(activation for _, activation, _ in pairs))
    fused = [norm for norm, _, after in pairs if not (_is_observed(norm) or _is_observed(after))]
    return _container_class(cls, activations), fused

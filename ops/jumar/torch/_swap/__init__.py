"""The `Framework` protocol of jumar._swap, for torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.nn.modules.container import Sequential

from jumar._swap.classes import Swapped, become, subclass, unswapped
from jumar._swap.probing import LOCK
from jumar._swap.refusal import RefusalError
from jumar.torch import _compat
from jumar.torch._swap import norms
from jumar.torch._swap.classes import SwappedLayer
from jumar.torch._swap.example import evaluate as evaluate
from jumar.torch._swap.sequential import fused_class


def layers(model: nn.Module) -> list[tuple[str, nn.Module]]:
    return list(model.named_modules())


def children(layer: nn.Module) -> list[tuple[str, nn.Module]]:
    return [
        (name, child) for name, child in _compat.children_of(layer).items() if child is not None
    ]


def replacement(layer: nn.Module) -> type:
    if isinstance(layer, Swapped):
        raise RefusalError("is already swapped")
    return norms.norm_class(layer)


def fuse(layer: Any, undo: ExitStack) -> list[nn.Module]:
    if not isinstance(layer, Sequential) or isinstance(layer, Swapped):
        return []
    cls, fused = fused_class(layer)
    undo.callback(become, layer, type(layer))
    become(layer, cls)
    return fused


def unfuse(layer: nn.Module) -> None:
    """A fused container is a swapped layer like any other."""


@cache
def class_while_loading(original: type) -> type:
    """Whoever lets `weights_only` load the layer's own class and `unpickle` accepts this too."""
    cls = subclass(SwappedLayer, original)
    torch.serialization.add_safe_globals([cls])
    return cls


def reconsider(layer: Any) -> None:
    """Gives a swapped layer that has been copied or loaded the class that suits it."""
    original = unswapped(type(layer))
    if original is type(layer):  # Somebody else's subclass must not be removed.
        return
    with LOCK:
        try:
            is_container = isinstance(layer, Sequential)
            become(layer, fused_class(layer)[0] if is_container else norms.norm_class(layer))
        except RefusalError:
            become(layer, original)


def invalidate(model: nn.Module) -> None:
    """torch.compile guards on each layer's class, and so recompiles by itself."""
    for layer in model.modules() if _compat.is_compiler_loaded() else ():
        if "training" in vars(layer):  # A TorchScript module keeps it elsewhere.
            _compat.have_guards_checked(layer)


@contextmanager
def watching(model: nn.Module) -> Iterator[set[int]]:
    """Hooks would not do: they turn off the fast path of nn.TransformerEncoderLayer."""
    norms.watchers.append(seen := set[int]())
    try:
        yield seen
    finally:
        norms.watchers[:] = [other for other in norms.watchers if other is not seen]

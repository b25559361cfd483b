"""The `Framework` protocol of jumar._swap, for torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import nn

from jumar._swap.classes import Swapped, become, unswapped
from jumar._swap.subject import RefusalError
from jumar.torch._swap import norms
from jumar.torch._swap.example import evaluate
from jumar.torch._swap.norms import SwappedLayer
from jumar.torch._swap.sequential import fused_class

__all__ = [
    "SwappedLayer",
    "evaluate",
    "fuse",
    "invalidate",
    "layers",
    "replacement",
    "unfuse",
    "watching",
]


def layers(model: nn.Module) -> list[tuple[str, nn.Module]]:
    return list(model.named_modules())


def replacement(layer: nn.Module) -> type:
    if isinstance(layer, Swapped):
        raise RefusalError("is already swapped")
    return norms.norm_class(layer)


def fuse(layer: Any, undo: ExitStack) -> list[nn.Module]:
    if not isinstance(layer, nn.Sequential) or isinstance(layer, Swapped):
        return []
    cls, fused = fused_class(layer)
    undo.callback(become, layer, type(layer))
    become(layer, cls)
    return fused


def unfuse(layer: nn.Module) -> None:
    """A fused container is a swapped layer like any other."""


def reconsider(layer: Any) -> None:
    """For a swapped layer that has been copied, loaded or given other settings."""
    original = unswapped(type(layer))
    if original is type(layer):  # somebody else's subclass, which we must not remove
        return
    try:
        is_container = isinstance(layer, nn.Sequential)
        become(layer, fused_class(layer)[0] if is_container else norms.norm_class(layer))
    except RefusalError:
        become(layer, original)


def invalidate(model: nn.Module) -> None:
    """torch.compile guards on each layer's class, and so recompiles by itself."""


@contextmanager
def watching(model: nn.Module) -> Iterator[set[int]]:
    """Hooks would not do: they turn off the fast path of nn.TransformerEncoderLayer."""
    norms.watchers.append(seen := set[int]())
    try:
        yield seen
    finally:
        norms.watchers[:] = [other for other in norms.watchers if other is not seen]

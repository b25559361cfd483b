"""Implements the `Framework` protocol of jumar._swap for torch."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.nn.modules.container import Sequential

from jumar._swap.classes import Swapped, set_class, subclass
from jumar._swap.refusal import RefusalError
from jumar.torch import _compat
from jumar.torch._swap import choice, norms, sites
from jumar.torch._swap.classes import SwappedLayer
from jumar.torch._swap.example import evaluate as evaluate
from jumar.torch._swap.sequential import fused_class

children = _compat.children_of
norm_class = norms.norm_class
find_sites = sites.find_sites


def layers(model: nn.Module) -> list[tuple[str, nn.Module]]:
    return list(model.named_modules())


def fuse(layer: Any, undo: ExitStack) -> list[nn.Module]:
    if not isinstance(layer, Sequential) or isinstance(layer, Swapped):
        return []
    cls, fused = fused_class(layer)
    undo.callback(set_class, layer, type(layer))
    set_class(layer, cls)
    return fused


def unfuse(layer: nn.Module) -> None:
    """Does nothing, because a fused container is restored like any other swapped layer."""


@cache
def class_while_loading(original: type) -> type:
    """Whoever lets `weights_only` load the original class and `unpickle` accepts this too."""
    cls = subclass(SwappedLayer, original)
    torch.serialization.add_safe_globals([cls])
    return cls


def class_after_loading(layer: nn.Module) -> type:
    redirecting = sites.class_after_loading(layer)
    try:
        cls = fused_class(layer)[0] if isinstance(layer, Sequential) else norm_class(layer)
    except RefusalError:
        if redirecting is None:
            raise
        return redirecting
    return redirecting if redirecting and isinstance(layer, Sequential) else cls


def invalidate(model: nn.Module) -> None:
    """Has torch.compile check its guards, which cover each layer's class."""
    for layer in model.modules() if _compat.is_compiler_loaded() else ():
        if "training" in vars(layer):  # A TorchScript module keeps it elsewhere.
            _compat.have_guards_checked(layer)


@contextmanager
def watching(model: nn.Module) -> Iterator[set[int]]:
    """Avoids hooks, because they turn off the fast path of nn.TransformerEncoderLayer."""
    choice.watchers.append(seen := set[int]())
    try:
        yield seen
    finally:
        choice.watchers[:] = [other for other in choice.watchers if other is not seen]

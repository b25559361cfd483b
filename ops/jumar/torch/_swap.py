"""The `Framework` protocol of jumar._swap, for torch."""

from collections.abc import Iterable

from torch import nn

from jumar.torch._layers import LayerNorm, LayerNormGELU, RMSNorm

_REPLACEMENTS: dict[type, type] = {nn.LayerNorm: LayerNorm, nn.RMSNorm: RMSNorm}


def layers(model: nn.Module) -> Iterable[tuple[str, nn.Module]]:
    return list(model.named_modules())


def replacement(layer: nn.Module) -> type | str | None:
    name = type(layer).__name__
    if isinstance(layer, (LayerNorm, LayerNormGELU, RMSNorm)):
        return "already Jumar's"
    for theirs, ours in _REPLACEMENTS.items():
        if type(layer) is theirs:
            # accelerate's offloading does this, and would go on calling the old code.
            return "its forward has been replaced" if "forward" in vars(layer) else ours
        if isinstance(layer, theirs):
            return f"{name} is a subclass of {theirs.__name__}, and may compute something else"
        if name.endswith(theirs.__name__):
            return f"{name} is not torch.nn.{theirs.__name__}"
    return None


def invalidate(model: nn.Module) -> None:
    """torch.compile guards on each layer's class, and so recompiles by itself."""

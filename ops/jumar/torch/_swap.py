"""The `Framework` protocol of jumar._swap, for torch."""

from collections.abc import Iterable

from torch import nn

from jumar.torch._layers import LayerNorm, LayerNormGELU


def layers(model: nn.Module) -> Iterable[tuple[str, nn.Module]]:
    return list(model.named_modules())


def replacement(layer: nn.Module) -> type | str | None:
    name = type(layer).__name__
    if isinstance(layer, (LayerNorm, LayerNormGELU)):
        return "already Jumar's"
    if type(layer) is nn.LayerNorm:
        # accelerate's offloading does this, and would go on calling the old code.
        return "its forward has been replaced" if "forward" in vars(layer) else LayerNorm
    if isinstance(layer, nn.LayerNorm):
        return f"{name} is a subclass of LayerNorm, and may compute something else"
    if name.endswith(("LayerNorm", "RMSNorm")):
        return f"{name} is not torch.nn.LayerNorm"
    return None


def invalidate(model: nn.Module) -> None:
    """torch.compile guards on each layer's class, and so recompiles by itself."""

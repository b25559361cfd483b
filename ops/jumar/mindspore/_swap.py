"""The `Framework` protocol of jumar._swap, for MindSpore."""

import time
from collections.abc import Iterable

from mindspore import mint, nn

from jumar.mindspore._layers import LayerNorm, LayerNormGELU, MintLayerNorm, RMSNorm

_REPLACEMENTS = {nn.LayerNorm: LayerNorm, mint.nn.LayerNorm: MintLayerNorm}


def layers(model: nn.Cell) -> Iterable[tuple[str, nn.Cell]]:
    return list(model.cells_and_names())


def replacement(layer: nn.Cell) -> type | str | None:
    name = type(layer).__name__
    if isinstance(layer, (LayerNorm, LayerNormGELU, MintLayerNorm, RMSNorm)):
        return "already Jumar's"
    if type(layer) in _REPLACEMENTS:
        replaced = "construct" in vars(layer)
        return "its construct has been replaced" if replaced else _REPLACEMENTS[type(layer)]
    if isinstance(layer, tuple(_REPLACEMENTS)):
        return f"{name} is a subclass of LayerNorm, and may compute something else"
    if name.endswith(("LayerNorm", "RMSNorm")):
        return f"{name} is not one of MindSpore's LayerNorms"
    return None


def invalidate(model: nn.Cell) -> None:
    """MindSpore looks up a Cell's compiled graphs by the time at which the Cell was made."""
    for _, cell in layers(model):
        vars(cell)["_create_time"] = time.time_ns()
        cell.phase_cache.clear()

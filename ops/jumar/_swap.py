"""Swapping a model's norms for ours, in either framework.

A layer is swapped by changing its class. That keeps its parameters, names, hooks and aliases, so
checkpoints, optimisers and tied weights carry on as before.
"""

import importlib
import sys
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, cast

# Pickled models store this attribute's name.
_ORIGINAL = "_jumar_original_class"


class Framework(Protocol):
    def layers(self, model: Any) -> Iterable[tuple[str, Any]]:
        """Every layer once, with its name."""

    def replacement(self, layer: Any) -> type | str | None:
        """Our class for a norm, the reason to leave it alone, or None if it is no norm."""

    def invalidate(self, model: Any) -> None:
        """Make the model forget any graph that was compiled from its old layers."""


@dataclass(frozen=True)
class Report:
    """The names of the layers that were swapped, and of those skipped with the reasons."""

    swapped: tuple[str, ...]
    skipped: dict[str, str]

    def __str__(self) -> str:
        lines = [f"Norm layers: {len(self.swapped)} swapped, {len(self.skipped)} skipped"]
        if self.swapped:
            lines.append(f"  swapped {_some(self.swapped)}")
        for reason in Counter(self.skipped.values()):
            names = [name for name, why in self.skipped.items() if why == reason]
            lines.append(f"  skipped {_some(names)}: {reason}")
        return "\n".join(lines)


def _some(names: Iterable[str], most: int = 3) -> str:
    shown = [name or "(the model itself)" for name in names]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _framework_of(model: object, caller: str) -> Framework:
    for package, base in (("torch", "Module"), ("mindspore", "Cell")):
        layers = sys.modules.get(f"{package}.nn")
        if layers is not None and isinstance(model, getattr(layers, base)):
            return cast(Framework, importlib.import_module(f"jumar.{package}._swap"))
    raise TypeError(
        f"jumar.{caller}: model must be a torch.nn.Module or a mindspore.nn.Cell, "
        f"got {type(model).__name__}"
    )


def swap(model: object) -> Report:
    """Make a model's LayerNorms use Jumar's kernels, in place. Returns a printable report."""
    framework = _framework_of(model, "swap")
    planned, skipped = {}, {}
    for name, layer in framework.layers(model):
        replacement = framework.replacement(layer)
        if isinstance(replacement, str):
            skipped[name] = replacement
        elif replacement is not None:
            planned[name] = layer, replacement
    for layer, replacement in planned.values():
        vars(layer)[_ORIGINAL] = type(layer)
        layer.__class__ = replacement
    if planned:
        framework.invalidate(model)
    return Report(tuple(planned), skipped)


def restore(model: object) -> None:
    """Undo `swap`, in place. Jumar layers that the model was built with stay."""
    framework = _framework_of(model, "restore")
    swapped = {name: layer for name, layer in framework.layers(model) if _ORIGINAL in vars(layer)}
    for name, layer in swapped.items():
        if vars(layer)[_ORIGINAL] not in type(layer).__bases__:
            raise RuntimeError(
                f"jumar.restore: layer {name!r} has since become a {type(layer).__name__}. "
                "Undo that change first; nothing was restored."
            )
    for layer in swapped.values():
        layer.__class__ = vars(layer).pop(_ORIGINAL)
    if swapped:
        framework.invalidate(model)

"""What a swap needs from a framework, and the choice of framework for a model."""

import importlib
import sys
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Protocol, cast

from jumar._swap.comparison import Outputs


class Framework(Protocol):
    def layers(self, model: Any) -> list[tuple[str, Any]]:
        """Gives every layer once, with its name."""

    def children(self, layer: Any) -> list[tuple[str, Any]]:
        """Gives the layers directly inside this one, under each of their names."""

    def class_while_loading(self, original: type) -> type:
        """Gives the class that an unpickled layer has until its state arrives."""

    def reconsider(self, layer: Any) -> None:
        """Gives a swapped layer that has been copied or loaded the class that suits it."""

    def replacement(self, layer: Any) -> type:
        """The class that puts this layer on our kernels. Raises RefusalError if there is none."""

    def fuse(self, layer: Any, undo: ExitStack) -> list[Any]:
        """Joins a container's swapped LayerNorms to the GELUs after them, and gives those norms."""

    def unfuse(self, layer: Any) -> None: ...

    def invalidate(self, model: Any) -> None:
        """Makes the model forget any graph that was compiled from its old layers."""

    def evaluate(self, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outputs:
        """Calls the model, and leaves it, the inputs and the random state as they were."""

    def watching(self, model: Any) -> AbstractContextManager[set[int]]:
        """Collects the ids of the swapped layers that run one of our operators."""


def framework_of(model: object, caller: str) -> Framework:
    for package, base in (("torch", "Module"), ("mindspore", "Cell")):
        layers = sys.modules.get(f"{package}.nn")
        if layers is not None and isinstance(model, getattr(layers, base)):
            return cast(Framework, importlib.import_module(f"jumar.{package}._swap"))
    raise TypeError(
        f"jumar.{caller}: model must be a torch.nn.Module or a mindspore.nn.Cell, "
        f"got {type(model).__name__}"
    )

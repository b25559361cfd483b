"""Declares what a swap needs from a framework, and finds the framework of a model."""

import importlib
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import Any, NamedTuple, Protocol, cast

from jumar._swap.comparison import Outputs


class Sites(NamedTuple):
    """Says which calls in a layer's own code can go to our operators."""

    cls: type | None  # This class redirects them. It is None if there are none.
    operators: frozenset[str]
    left: tuple[str, ...]  # This has a reason for each likely call that was left.


class Framework(Protocol):
    def layers(self, model: Any) -> list[tuple[str, Any]]:
        """Returns every layer once, with its name."""

    def children(self, layer: Any) -> Mapping[str, Any]:
        """Returns the layers directly inside this one, by name. An entry may be None."""

    def norm_class(self, layer: Any) -> type:
        """Returns the class that puts this layer on our kernels, or raises RefusalError."""

    def find_sites(self, layer: Any, fuse_loss: bool, excluded: set[int]) -> Sites:
        """Looks for gated products, rotary embeddings and losses. `excluded` has layers' ids."""

    def class_while_loading(self, original: type) -> type:
        """Returns the class that an unpickled layer has until its state arrives."""

    def class_after_loading(self, layer: Any) -> type:
        """Returns the class for a copied or unpickled layer, or raises RefusalError."""

    def fuse(self, layer: Any, undo: ExitStack) -> list[Any]:
        """Fuses a container's swapped norms with their activations. Returns those norms."""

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

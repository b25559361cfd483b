"""Finds the modules that `swap` is told to leave alone."""

from collections.abc import Callable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

Exclusions = str | type | Iterable[str | type]


def _as_tuple(exclude: Exclusions) -> tuple[str | type, ...]:
    is_several = isinstance(exclude, Iterable) and not isinstance(exclude, (str, type))
    items: tuple[Any, ...] = tuple(exclude) if is_several else (exclude,)  # type: ignore[arg-type]
    for item in items:
        if not isinstance(item, (str, type)):
            raise TypeError(
                "jumar.swap: exclude must hold names of modules, and classes, "
                f"got {type(item).__name__}"
            )
    return items


def excluded_layers(
    model: Any, children: Callable[[Any], Mapping[str, Any]], exclude: Exclusions
) -> tuple[set[int], list[str]]:
    """Returns the ids of the excluded layers, and the patterns that match no name.

    A layer that is held in several places is excluded if any of them is.
    """
    items = _as_tuple(exclude)
    patterns = [item for item in items if isinstance(item, str)]
    classes = tuple(item for item in items if isinstance(item, type))
    excluded: set[int] = set()
    matched: set[str] = set()

    def visit(path: str, layer: Any, is_inside: bool, parents: frozenset[int]) -> None:
        matches = {p for p in patterns if path == p or fnmatchcase(path, p)}
        matched.update(matches)
        if is_inside := is_inside or bool(matches) or isinstance(layer, classes):
            excluded.add(id(layer))
        for name, child in children(layer).items():
            if child is not None and id(child) not in parents:
                visit(f"{path}.{name}" if path else name, child, is_inside, parents | {id(child)})

    if items:
        visit("", model, False, frozenset([id(model)]))
    return excluded, [pattern for pattern in patterns if pattern not in matched]

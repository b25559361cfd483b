"""Computes each operator in torch, ONNX Runtime and MindSpore, to compare ours with.

Every file here that has no leading underscore defines `PEERS`, a dict from operators' names to
their `Peers`. The files are found by themselves, so a new operator needs only a new file.
"""

import importlib
import pkgutil
from functools import cache
from typing import Any

from jumar._tools.peers._interface import Peers


@cache
def _all_peers() -> dict[str, Peers]:
    families = [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]
    modules = [importlib.import_module(f"{__name__}.{family}") for family in families]
    return {name: peers for module in modules for name, peers in module.PEERS.items()}


def peers_of(name: str) -> Peers:
    if name not in _all_peers():
        raise ValueError(f"{name} has no peers. Cure: add a file for it to jumar/_tools/peers.")
    return _all_peers()[name]


def torch_baseline(name: str, *arguments: Any, **keywords: Any) -> Any:
    """Computes the operator `name` with torch alone, from the arguments of Jumar's function."""
    return peers_of(name).baseline(*arguments, **keywords)

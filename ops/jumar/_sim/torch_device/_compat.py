"""All that the simulated device uses of torch's private API, from torch 2.7.1 on."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

__all__ = ["tree_leaves", "tree_map", "tree_map_only"]

NPU_KEY = "PrivateUse1"
NPU_AUTOGRAD_KEY = "AutogradPrivateUse1"
COMPOSITE_KEY = "CompositeImplicitAutograd"


class Parameter(NamedTuple):
    name: str
    default: Any
    is_written: bool


def operators_with_kernels(namespace: str, *keys: str) -> Iterator[tuple[str, Any]]:
    """Yields each overload that has a kernel for one of the keys, after its name: "add.Tensor"."""
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    for qualified in sorted({name for key in keys for name in registered(key)}):
        its_namespace, _, full_name = qualified.partition("::")
        if its_namespace != namespace:
            continue
        name, _, overload = full_name.partition(".")
        packet = getattr(getattr(torch.ops, namespace), name, None)
        # torch_npu registers kernels for some operators that this torch does not define.
        if (op := getattr(packet, overload or "default", None)) is not None:
            yield full_name, op


def parameters_of(op: Any) -> list[Parameter]:
    return [
        Parameter(a.name, a.default_value, bool(a.alias_info and a.alias_info.is_write))
        for a in op._schema.arguments
    ]

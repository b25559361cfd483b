"""Reads Dynamo's graphs, in which one operation has many spellings."""

import operator
from types import BuiltinFunctionType
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import guard_scalar, statically_known_true, sym_eq
from torch.nn import functional

from jumar.torch import _compat

HALVES = (torch.float16, torch.bfloat16)
PERMUTATIONS = ("permute", "transpose", "movedim", "moveaxis", "swapaxes")
_CASTS = ("to", "type", "type_as", "float", "half", "bfloat16")
# From torch 2.14, Dynamo writes the properties `T` and `mT` as these.
_TRANSPOSES = torch.ops.aten.numpy_T, torch.ops.aten.mT
_SYNONYMS = {"truediv": "div", "true_divide": "div", "multiply": "mul", "subtract": "sub"}
# Dynamo writes `functional.pad`, and the making of a layer, as builtins that have these names.
_HARMLESS = ("pad", "_log_api_usage_once")
_IN_PLACE = {"setitem", *({f"i{name}" for name in vars(operator)} & vars(operator).keys())}


def name_of(node: Any) -> str:
    """Names the node's operation if it is torch's or Python's, and else returns an empty name."""
    if not isinstance(node, Node):
        return ""
    if node.target is getattr:
        return "permute" if node.args[1] in ("T", "mT") else ""
    if node.target in _TRANSPOSES:
        return "permute"
    name = node.target if node.op == "call_method" else getattr(node.target, "__name__", "")
    modules = (operator, torch, functional)
    if node.op != "call_method" and all(getattr(m, name, None) is not node.target for m in modules):  # type: ignore[arg-type]
        return ""
    return _SYNONYMS.get(str(name), str(name))


def value_of(node: Any) -> Any:
    """Returns what Dynamo traced with: a fake tensor, or a symbolic number."""
    return node.meta.get("example_value") if isinstance(node, Node) else node


def is_tensor(node: Any) -> bool:
    """Says whether the node is a tensor that the kernels could take."""
    value = value_of(node)
    return (
        type(value) is _compat.FakeTensor
        and value.dtype in (torch.float32, *HALVES)
        and value.device.type in ("cpu", "npu")
        and value.layout == torch.strided
    )


def number(node: Any) -> Any:
    """Returns the node's number, or None. With dynamic shapes, Dynamo makes even eps a symbol."""
    value = value_of(node)
    if isinstance(value, torch.SymFloat) and value.node.has_hint():
        return guard_scalar(value)
    return value if isinstance(value, (int, float)) else None


def are_equal(first: Any, second: Any) -> bool:
    """Says whether two shapes or strides are equal for every input that the graph serves."""
    return statically_known_true(sym_eq(tuple(first), tuple(second)))


def arguments(node: Any, name: str, *required: str, **optional: Any) -> tuple[Any, ...] | None:
    """Returns the node's arguments in this order, if it calls `name` with this signature."""
    names = [*required, *optional]
    if name_of(node) != name or len(node.args) > len(names):
        return None
    given = optional | dict(zip(names, node.args, strict=False)) | node.kwargs
    return tuple(given[key] for key in names) if given.keys() == {*names} else None


def operands(node: Any, name: str) -> list[tuple[Any, Any]]:
    """Returns the operands in both orders if the node calls `name`, and else an empty list."""
    found = arguments(node, name, "input", "other")
    return [(found[0], found[1]), (found[1], found[0])] if found else []


def cast_from(node: Any) -> Node | None:
    source = node.args[0] if name_of(node) in _CASTS else None
    if not (is_tensor(node) and is_tensor(source)) or "memory_format" in node.kwargs:
        return None
    return source if value_of(source).device == value_of(node).device else None


def is_idle_dropout(node: Any) -> bool:
    found = arguments(node, "dropout", "input", p=0.5, training=True, inplace=False)
    return bool(found and node.args and (found[2] is False or number(found[1]) == 0))


def unwidened(node: Any) -> Any:
    """Returns the node that holds the same values, before any exact conversion or idle dropout."""
    source = cast_from(node)
    if source and value_of(node).dtype in (torch.float32, value_of(source).dtype):
        return unwidened(source)
    return unwidened(node.args[0]) if is_idle_dropout(node) else node


def only_user(node: Node) -> Any:
    return next(iter(node.users)) if len(node.users) == 1 else None


def narrowed(node: Node, dtype: torch.dtype) -> Node:
    """Returns the cast to `dtype` if nothing else reads the node, and else the node."""
    user = only_user(node)
    return user if cast_from(user) is node and value_of(user).dtype == dtype else node


def reads_no_values(node: Node) -> bool:
    """Says whether the node only asks a tensor for its size, dtype or device."""
    if node.target is getattr:
        return not isinstance(value_of(node), Tensor)
    return name_of(node) in ("size", "dim", "numel")


def has_effects(node: Node) -> bool:
    """Says whether the node may write to a tensor, or change the grad mode or autocast."""
    if node.op in ("placeholder", "get_attr"):
        return False
    if (is_mutating := _compat.is_mutating_op(node.target)) is not None:
        return is_mutating
    if isinstance(node.target, BuiltinFunctionType) and node.target.__name__ in _HARMLESS:
        return False
    name = name_of(node)
    if not name:
        return node.target is not getattr
    writes = "out" in node.kwargs or any(a is True for a in _inplace_argument(node))
    return writes or name in _IN_PLACE or name.startswith("_") or name.endswith("_")


def _inplace_argument(node: Node) -> tuple[Any, ...]:
    """Returns the `inplace` argument, which torch.nn.functional also takes by position."""
    code = getattr(node.target, "__code__", None)
    names = code.co_varnames[: code.co_argcount] if code else ()
    place = names.index("inplace") if "inplace" in names else len(node.args)
    return (*node.args[place : place + 1], node.kwargs.get("inplace"))


def is_pointwise(node: Node) -> bool:
    name = name_of(node)
    if name in ("dropout", "neg", "cat", *_CASTS):
        return True
    packet: Any = getattr(torch.ops.aten, name, None) if name else None
    overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
    return isinstance(value_of(node), Tensor) and any(
        torch.Tag.pointwise in o.tags for o in overloads
    )

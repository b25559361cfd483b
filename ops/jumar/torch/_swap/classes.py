"""The subclasses that swapped torch layers get, and what happens when those are patched."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from types import FunctionType
from typing import Any, ClassVar

from torch.compiler import is_dynamo_compiling

from jumar._swap.classes import Swapped, subclass

Call = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

# These are the ids of the layers whose patched code is running.
_in_patches: ContextVar[frozenset[int]] = ContextVar("in_patches", default=frozenset())


def _new_forward(call: Call, original: Any) -> Any:
    """Gives a `forward` with the signature, source and globals of the original class's.

    TorchScript compiles those. It also has code of its own, which torch.compile caches by.
    """
    replaced_code: list[Any] = []

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        if replaced_code:
            return replaced_code[0](self, *args, **kwargs)
        return call(self, args, kwargs)

    own_globals = getattr(original.forward, "__globals__", {})
    twin = FunctionType(forward.__code__.replace(), own_globals, closure=forward.__closure__)
    functools.update_wrapper(twin, original.forward)
    twin.__dict__["_jumar_replaced_code"] = replaced_code
    return twin


class SwappedLayer(Swapped):
    _jumar_call: ClassVar[Any]

    @classmethod
    def _jumar_before_patch(cls, name: str, value: Any) -> Any:
        """A patch often calls the `forward` that it found here, or later puts that back.

        So from now on that one means the code which the patch replaces, and we get a new one.
        """
        if name != "forward" or "forward" not in vars(cls):
            return value
        original: Any = cls._jumar_original
        vars(cls)["forward"]._jumar_replaced_code.append(original.forward)
        type.__setattr__(cls, "forward", _new_forward(cls._jumar_call, original))
        is_ours = isinstance(value, FunctionType) and value.__code__.co_filename == __file__
        return value._jumar_replaced_code[0] if is_ours and value._jumar_replaced_code else value


def subclass_with_forward(
    mixin: type[SwappedLayer], original: type, call: Call, **members: Any
) -> type:
    """`call` is given the layer, and the call's positional and keyword arguments."""
    forward = _new_forward(call, original)
    return subclass(mixin, original, forward=forward, _jumar_call=staticmethod(call), **members)


def own_forward(layer: Any, original: Any, at_swap: Any) -> Any:
    """Gives the code that would run without the swap.

    A wrapper on the instance, such as accelerate's, holds on to the code that it found.
    """
    return at_swap if "forward" in layer.__dict__ else original.forward


def run_own_code(layer: Any, original: Any, at_swap: Any, args: Any, kwargs: Any) -> Any:
    """A patch may call the `forward` that it found on our class, which must not call it again."""
    code = own_forward(layer, original, at_swap)
    if code is at_swap or is_dynamo_compiling():
        return code(layer, *args, **kwargs)
    if id(layer) in _in_patches.get():
        return at_swap(layer, *args, **kwargs)
    token = _in_patches.set(_in_patches.get() | {id(layer)})
    try:
        return code(layer, *args, **kwargs)
    finally:
        _in_patches.reset(token)

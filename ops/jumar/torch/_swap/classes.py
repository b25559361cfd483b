"""Makes the subclasses that swapped torch layers get, and handles patches of their `forward`."""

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
    """Returns a `forward` with the signature, source and globals of the original class's.

    TorchScript compiles those. Each has a new code object, because torch.compile caches by that.
    """
    replaced_code: list[Any] = []

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        if replaced_code:
            return replaced_code[0](self, *args, **kwargs)
        return call(self, args, kwargs)

    namespace = getattr(original.forward, "__globals__", {})
    function = FunctionType(forward.__code__.replace(), namespace, closure=forward.__closure__)
    functools.update_wrapper(function, original.forward)
    function.__dict__["_jumar_replaced_code"] = replaced_code
    return function


class SwappedLayer(Swapped):
    _jumar_call: ClassVar[Any]

    @classmethod
    def _jumar_before_patch(cls, name: str, value: Any) -> Any:
        """A patch often calls the `forward` that it found here, or later puts that back.

        So that `forward` now runs the code which the patch replaces, and this class gets a new one.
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
    """Makes a swapped class whose `forward` is `call(layer, args, kwargs)`."""
    forward = _new_forward(call, original)
    return subclass(mixin, original, forward=forward, _jumar_call=staticmethod(call), **members)


def original_forward(layer: Any, original: Any, probed_code: Any) -> Any:
    """Returns the code that would run without the swap.

    A wrapper on the instance, such as accelerate's, holds on to the code that it found.
    """
    return probed_code if "forward" in layer.__dict__ else original.forward


def run_original(layer: Any, original: Any, probed_code: Any, args: Any, kwargs: Any) -> Any:
    """Runs the layer's unswapped code. A patch that calls our `forward` is not entered again."""
    code = original_forward(layer, original, probed_code)
    if code is probed_code or is_dynamo_compiling():
        return code(layer, *args, **kwargs)
    if id(layer) in _in_patches.get():
        return probed_code(layer, *args, **kwargs)
    token = _in_patches.set(_in_patches.get() | {id(layer)})
    try:
        return code(layer, *args, **kwargs)
    finally:
        _in_patches.reset(token)

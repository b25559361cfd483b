"""Makes the subclasses that swapped torch layers get, and handles patches of their methods."""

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


def _new_method(original: type, name: str, call: Call) -> Any:
    """Returns a method with the signature, source and globals of the original class's.

    TorchScript compiles those. Each has a new code object, because torch.compile caches by that.
    """
    replaced_code: list[Any] = []

    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        if replaced_code:
            return replaced_code[0](self, *args, **kwargs)
        return call(self, args, kwargs)

    theirs, code = getattr(original, name), method.__code__.replace(co_name=name)
    function = FunctionType(code, getattr(theirs, "__globals__", {}), closure=method.__closure__)
    functools.update_wrapper(function, theirs)
    function.__dict__["_jumar_replaced_code"] = replaced_code
    return function


class SwappedLayer(Swapped):
    # Each method that is named here runs `call(layer, args, kwargs)`.
    _jumar_calls: ClassVar[dict[str, Call]] = {}

    @classmethod
    def _jumar_before_patch(cls, name: str, value: Any) -> Any:
        """A patch often calls the method that it found here, or later puts that back.

        So that method now runs the code which the patch replaces, and this class gets a new one.
        """
        if name not in cls._jumar_calls:
            return value
        original = cls._jumar_original
        vars(cls)[name]._jumar_replaced_code.append(getattr(original, name))
        type.__setattr__(cls, name, _new_method(original, name, cls._jumar_calls[name]))
        is_ours = isinstance(value, FunctionType) and value.__code__.co_filename == __file__
        return value._jumar_replaced_code[0] if is_ours and value._jumar_replaced_code else value


def subclass_with_methods(
    mixin: type[SwappedLayer], original: type, calls: dict[str, Call], **members: Any
) -> type:
    methods = {name: _new_method(original, name, call) for name, call in calls.items()}
    return subclass(mixin, original, _jumar_calls=calls, **methods, **members)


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

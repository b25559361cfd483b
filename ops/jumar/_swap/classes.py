"""A layer is swapped by giving it a subclass of its own class, of the same name.

That keeps its parameters, hooks and aliases, and `isinstance`. All that we know of the layer is on
the subclass, so the instance is untouched, and the old class is all that `restore` needs.
"""

import copy
import copyreg
from functools import cache
from types import MethodType
from typing import Any, ClassVar

from jumar._swap.framework import framework_of

_PICKLE_VERSION = 1


class Swapped:
    """Each framework has one subclass of this, which comes first among a swapped class's bases."""

    _jumar_original: ClassVar[type]

    def __init_subclass__(cls, **options: Any) -> None:
        """A library may register each subclass of its layers, and ours is none of its business."""
        if "_jumar_original" not in vars(cls):
            super().__init_subclass__(**options)

    @classmethod
    def _jumar_before_patch(cls, name: str, value: Any) -> Any:
        """Gives what an assignment to this class should put on the layer's own."""
        return value

    # A pickle holds only the fact that the layer was swapped. It is recognised again as it loads,
    # because its class's code may have changed.
    def __reduce_ex__(self, protocol: Any) -> Any:
        usual: Any = super().__reduce_ex__(2)
        is_derived = unswapped(type(self)) is type(self)
        if is_derived or usual[0] is not copyreg.__newobj__:  # type: ignore[attr-defined]
            return super().__reduce_ex__(protocol)
        return unpickle, (_PICKLE_VERSION, self._jumar_original), *usual[2:]

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)  # type: ignore[misc]
        framework_of(self, "swap").reconsider(self)


def unpickle(version: int, original: type) -> Any:
    """Pickles store this function's name."""
    if version != _PICKLE_VERSION:
        raise RuntimeError(f"this layer was pickled by a newer Jumar (format {version}): upgrade")
    layer = original.__new__(original)  # type: ignore[call-overload]
    framework = framework_of(layer, "swap")
    object.__setattr__(layer, "__class__", framework.class_while_loading(original))
    return layer


@cache
def _forwarding(metaclass: type) -> type:
    """Gives a metaclass under which a patch of `type(layer)` lands on the layer's own class.

    It then reaches the same layers as it would without the swap, and outlives `restore`.
    """

    class Forwarding(metaclass):  # type: ignore[misc]
        def __setattr__(cls, name: str, value: Any) -> None:
            if vars(cls).get("_jumar_is_made"):
                setattr(cls._jumar_original, name, cls._jumar_before_patch(name, value))
            else:
                super().__setattr__(name, value)

        def __delattr__(cls, name: str) -> None:
            if vars(cls).get("_jumar_is_made"):
                delattr(cls._jumar_original, name)
            else:
                super().__delattr__(name)

    copyreg.pickle(Forwarding, _reduce_class)
    return Forwarding


def _reduce_class(cls: type) -> Any:
    """A swapped class has no importable name, so a pickle holds the layer's own in its place."""
    return cls.__qualname__ if unswapped(cls) is cls else (copy.copy, (unswapped(cls),))


def subclass(mixin: type[Swapped], original: type, **members: Any) -> type:
    """transformers' initialisers go by a class's name, and torch's tracers by its module."""
    names = {"__module__": original.__module__, "__qualname__": f"Swapped{original.__name__}"}
    members |= names | {"_jumar_original": original, "__doc__": original.__doc__}
    cls: type = _forwarding(type(original))(original.__name__, (mixin, original), members)
    cls._jumar_is_made = True  # type: ignore[attr-defined]
    return cls


def unswapped(cls: type) -> type:
    """A class that somebody else has derived from a swapped one is returned as it is."""
    original: type = vars(cls).get("_jumar_original", cls)
    return original


def own_methods(layer: Any, method: str) -> list[str]:
    """The attributes that hold the class's own method. accelerate's hooks leave such."""
    function = getattr(type(layer), method, None)
    return [
        name
        for name in (method, f"_old_{method}")
        if isinstance(value := vars(layer).get(name), MethodType)
        and value.__self__ is layer
        and value.__func__ is function
    ]


def become(layer: Any, cls: type) -> None:
    bound = own_methods(layer, "forward")
    object.__setattr__(layer, "__class__", cls)
    for name in bound:
        vars(layer)[name] = MethodType(cls.forward, layer)  # type: ignore[attr-defined]

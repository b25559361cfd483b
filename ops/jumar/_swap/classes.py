"""A layer is swapped by giving it a subclass of its class, with the same name.

That keeps its parameters, hooks and aliases, and `isinstance`. All that we know of the layer is on
the subclass, so the instance is untouched, and the old class is all that `restore` needs.
"""

import copy
import copyreg
import threading
from functools import cache
from types import MethodType
from typing import Any, ClassVar

from jumar._swap.framework import framework_of
from jumar._swap.refusal import RefusalError

# Whoever probes a layer or changes its class holds this. Running a swapped layer does not.
LOCK = threading.RLock()

_PICKLE_VERSION = 1


class Swapped:
    """Each framework has one subclass of this, which comes first among a swapped class's bases."""

    _jumar_original: ClassVar[type]

    def __init_subclass__(cls, **options: Any) -> None:
        """A library may register each subclass of its layers, and must not see ours."""
        if "_jumar_original" not in vars(cls):
            super().__init_subclass__(**options)

    @classmethod
    def _jumar_before_patch(cls, name: str, value: Any) -> Any:
        """Returns the value that an assignment to this class should put on the original one."""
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
        if unswapped(type(self)) is type(self):  # Somebody else's subclass must not be removed.
            return
        with LOCK:
            try:
                set_class(self, framework_of(self, "swap").class_after_loading(self))
            except RefusalError:
                set_class(self, self._jumar_original)


def unpickle(version: int, original: type) -> Any:
    """Makes an empty swapped layer. Pickles store this function's name, so it must not move."""
    if version != _PICKLE_VERSION:
        raise RuntimeError(f"this layer was pickled by a newer Jumar (format {version}): upgrade")
    layer = original.__new__(original)  # type: ignore[call-overload]
    framework = framework_of(layer, "swap")
    object.__setattr__(layer, "__class__", framework.class_while_loading(original))
    return layer


@cache
def _forwarding(metaclass: type) -> type:
    """Returns a metaclass under which a patch of `type(layer)` lands on the original class.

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
    """A swapped class has no importable name, so a pickle holds the original class in its place."""
    return cls.__qualname__ if unswapped(cls) is cls else (copy.copy, (unswapped(cls),))


def subclass(mixin: type[Swapped], original: type, **members: Any) -> type:
    """Makes a swapped class, with the original's name and module.

    transformers' initialisers go by a class's name, and torch's tracers by its module.
    """
    names = {"__module__": original.__module__, "__qualname__": f"Swapped{original.__name__}"}
    members = names | {"_jumar_original": original, "__doc__": original.__doc__} | members
    cls: type = _forwarding(type(original))(original.__name__, (mixin, original), members)
    cls._jumar_is_made = True  # type: ignore[attr-defined]
    return cls


def unswapped(cls: type) -> type:
    """Returns a swapped class's original. Any other class, even one derived from ours, stays."""
    original: type = vars(cls).get("_jumar_original", cls)
    return original


def bound_forwards(layer: Any) -> list[str]:
    """Names the attributes that hold the class's `forward`, bound, as accelerate's hooks leave."""
    function = getattr(type(layer), "forward", None)
    return [
        name
        for name in ("forward", "_old_forward")
        if isinstance(value := vars(layer).get(name), MethodType)
        and value.__self__ is layer
        and value.__func__ is function
    ]


def set_class(layer: Any, cls: type) -> None:
    with LOCK:
        bound = bound_forwards(layer)
        object.__setattr__(layer, "__class__", cls)
        for name in bound:
            vars(layer)[name] = MethodType(cls.forward, layer)  # type: ignore[attr-defined]

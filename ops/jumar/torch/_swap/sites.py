"""Finds a layer's gated products, rotary calls and loss, and makes a class to redirect them."""

import functools
from collections.abc import Callable, Iterator
from types import FunctionType, ModuleType
from typing import Any, ClassVar, NamedTuple

import torch
from torch import nn
from torch.compiler import is_compiling

from jumar._swap import call_sites
from jumar._swap.assumptions import class_attribute
from jumar._swap.call_sites import Site
from jumar._swap.classes import bound_forwards, unswapped
from jumar._swap.framework import Sites
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar.torch import _compat
from jumar.torch._swap import glu, loss, rotary
from jumar.torch._swap.classes import (
    SwappedLayer,
    original_forward,
    run_original,
    subclass_with_methods,
)

_HANDLERS: dict[str, Callable[..., Any]] = {
    "swiglu": functools.partial(glu.at_activation, "swiglu"),
    "geglu": functools.partial(glu.at_activation, "geglu"),
    "rotary": rotary.at_rotary,
    "cross_entropy": loss.at_loss,
    "criterion": loss.at_loss_class,
    "linear_cross_entropy": loss.at_head,
}
# The name of what is called decides only whether the report lists a call that was left.
_TELLING_NAMES = {"product": ("act", "lu", "swish", "nonlinear"), "other": ("rotary", "rope")}
# A pickle's state has this key if the head was fused. An instance has the other one if it was
# restored while its class could not be changed.
_FUSES_LOSS, _IS_RESTORED = "_jumar_fuses_loss", "_jumar_is_restored"
# A pickle's state names here the modules within the layer that were excluded, if any were.
_EXCLUDED = "_jumar_excluded"


class _Method(NamedTuple):
    name: str
    function: FunctionType
    codes: tuple[Any, ...]  # Reloading a notebook's module gives a function new code.
    sites: tuple[tuple[Site, str], ...]


class SwappedSites(SwappedLayer):
    _jumar_fuses_loss: ClassVar[bool] = False
    _jumar_excluded: ClassVar[tuple[str, ...]] = ()

    def _jumar_turn_off(self) -> None:
        """Restores a layer from whose class another has been derived, as FSDP2 does."""
        vars(self)[_IS_RESTORED] = True

    def __getstate__(self) -> Any:
        state = super().__getstate__()
        if unswapped(type(self)) is type(self) or not isinstance(state, dict):
            return state
        return state | {
            key: value for key in (_FUSES_LOSS, _EXCLUDED) if (value := getattr(self, key))
        }


def _methods(cls: type) -> Iterator[tuple[str, FunctionType]]:
    """Yields those of the class that has `forward`, and of its subclasses."""
    for base in cls.__mro__:
        for name, value in vars(base).items():
            is_current = value is class_attribute(cls, name) and not name.startswith("__")
            if isinstance(value, FunctionType) and is_current:
                module = call_sites.wrapped_by(value)[-1].__globals__.get("__name__", "")
                if module.partition(".")[0] not in ("torch", "jumar"):
                    yield name, value
        if "forward" in vars(base):
            return


def _resolve(layer: nn.Module, function: FunctionType, path: tuple[str, ...]) -> Any:
    """Returns what the path names now, or None. It runs no property."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    value = layer if path[0] == "self" else function.__globals__.get(path[0])
    if (cell := cells.get(path[0])) is not None:
        value = None if cell == type(cell)() else cell.cell_contents
    for name in path[1:]:
        if not isinstance(value, (nn.Module, ModuleType)):
            return None
        children = _compat.children_of(value) if isinstance(value, nn.Module) else {}
        value = children.get(name) if name in children else vars(value).get(name)
    return value


def _kind_of(site: Site, callee: Any) -> str | None:
    # transformers' models have their loss in this property.
    if site.path == ("self", "loss_function") or loss.is_loss(callee):
        return "cross_entropy"
    if callee is nn.CrossEntropyLoss:
        return None if site.is_kept else "criterion"
    if (
        site.product
        and site.argument_count == 1
        and site.keywords is not None
        and callee is not None
    ):
        return glu.activation_of(callee, site.keywords).operator
    is_torchs = getattr(callee, "__module__", "") and callee.__module__.startswith("torch.")
    if isinstance(callee, FunctionType) and not is_torchs:
        rotary.require_rotary(callee)
        return "rotary"
    return None


def _head_before(
    layer: nn.Module, loss_site: Site, calls: list[tuple[Site, Any]], excluded: set[int]
) -> Site:
    """The head is the last layer that is called before the loss."""
    layers = [
        (site, callee)
        for site, callee in calls
        if site.place[2:] <= loss_site.place[2:]
        and isinstance(callee, nn.Module)
        and not loss.is_loss(callee)
    ]
    if not layers:
        raise RefusalError("calls no head before its loss")
    # In `head(norm(x))` the head's call starts first, and ends last.
    site, head = max(layers, key=lambda call: call[0].place[2:])
    if id(head) in excluded:
        raise RefusalError("has a head that is excluded")
    loss.require_plain_head(head)
    # FSDP2 gives a model ordinary parameters only while it runs.
    if all(base.__name__ != "FSDPModule" for base in type(layer).__mro__):
        loss.require_plain_parameters(head)
    return site


def _sites_in(
    layer: nn.Module, function: FunctionType, fuse_loss: bool, excluded: set[int], left: list[str]
) -> dict[Site, str]:
    calls = [
        (site, rotary.plain_function(layer, _resolve(layer, function, site.path)))
        for site in call_sites.sites_of(function)
    ]
    found = {}
    for site, callee in calls:
        try:
            if id(callee) in excluded:
                raise RefusalError("is excluded")
            with refusing_on_failure():
                if kind := _kind_of(site, callee):
                    found[site] = kind
        except RefusalError as refusal:
            words = _TELLING_NAMES["product" if site.product else "other"]
            if any(word in site.path[-1].lower() for word in words):
                left.append(f"its {site.path[-1]} {refusal}")
    losses = [site for site, kind in found.items() if kind in ("cross_entropy", "criterion")]
    if fuse_loss and losses:
        try:
            found[_head_before(layer, losses[0], calls, excluded)] = "linear_cross_entropy"
        except RefusalError as refusal:
            left.append(str(refusal))
    return found


def _caller(cls: Any, method: _Method) -> Callable[[Any, Any, Any], Any]:
    name, function, codes, sites = method
    products = {site.product for site, kind in sites if kind in ("swiglu", "geglu")}
    handlers = {site: _HANDLERS[kind] for site, kind in sites}
    copy = call_sites.redirected(function, handlers, products, glu.multiply)
    has_head = any(kind == "linear_cross_entropy" for _, kind in sites)
    originals = call_sites.wrapped_by(function)
    defaults = [(f.__defaults__, f.__kwdefaults__) for f in originals]

    def is_unchanged() -> bool:
        for f, code, (positional, keyword) in zip(originals, codes, defaults, strict=True):
            if (
                f.__code__ is not code
                or f.__defaults__ is not positional
                or f.__kwdefaults__ is not keyword
            ):
                return False
        return True

    def call(layer: Any, args: Any, kwargs: Any) -> Any:
        # A wrapper, such as accelerate's, may still hold this method after `restore`.
        if not isinstance(layer, SwappedSites):
            return function(layer, *args, **kwargs)
        current = (
            original_forward(layer, cls, function) if name == "forward" else getattr(cls, name)
        )
        # A compiler sees the layer's own code, and its fusion pass finds the same patterns.
        if (
            is_compiling()
            or current is not function
            or _IS_RESTORED in layer.__dict__
            or not is_unchanged()
        ):
            if name == "forward":
                return run_original(layer, cls, function, args, kwargs)
            return getattr(super(SwappedSites, layer), name)(*args, **kwargs)
        if not has_head:
            return copy(layer, *args, **kwargs)
        has_labels = any(kwargs.get(key) is not None for key in ("labels", "shift_labels"))
        expects_loss = torch.is_grad_enabled() or has_labels
        return loss.with_deferred_heads(lambda: copy(layer, *args, **kwargs), expects_loss)

    return call


@functools.lru_cache(maxsize=256)
def _class_for(
    cls: type, methods: tuple[_Method, ...], fuses_loss: bool, excluded: tuple[str, ...]
) -> type:
    calls = {method.name: _caller(cls, method) for method in methods}
    # transformers looks up what a model can record by the text of its class.
    members = {_FUSES_LOSS: fuses_loss, _EXCLUDED: excluded, "__qualname__": cls.__qualname__}
    return subclass_with_methods(SwappedSites, cls, calls, **members)


def _find(layer: nn.Module, fuse_loss: bool, excluded: set[int]) -> Sites:
    cls, methods, left = unswapped(type(layer)), [], list[str]()
    is_replaced = "forward" in vars(layer) and not bound_forwards(layer)
    for name, function in _methods(cls):
        chain = call_sites.wrapped_by(function)
        if (
            name == "forward"
            and not call_sites.has_source(chain[-1])
            and _compat.children_of(layer)
        ):
            left.append("has no source in which to find its calls")
        if sites := _sites_in(layer, chain[-1], fuse_loss, excluded, left):
            if is_replaced if name == "forward" else name in vars(layer):
                left.append(f"has had its {name} replaced, as a trainer may do: swap before that")
            else:
                codes = tuple(f.__code__ for f in chain)
                methods.append(_Method(name, function, codes, tuple(sites.items())))
    kinds = {kind.replace("criterion", "cross_entropy") for m in methods for _, kind in m.sites}
    inner = layer.named_modules() if methods and excluded else ()
    names = tuple(name for name, module in inner if id(module) in excluded)
    try:
        made = _class_for(cls, tuple(methods), fuse_loss, names) if methods else None
    except RefusalError as refusal:
        return Sites(None, frozenset(), (str(refusal),))
    return Sites(made, frozenset(kinds), tuple(dict.fromkeys(left)))


def find_sites(layer: nn.Module, fuse_loss: bool, excluded: set[int]) -> Sites:
    """A layer that is swapped already changes only if its head can now be fused too."""
    if not isinstance(layer, SwappedLayer):
        return _find(layer, fuse_loss, excluded)
    vars(layer).pop(_IS_RESTORED, None)
    is_ours = isinstance(layer, SwappedSites) and unswapped(type(layer)) is not type(layer)
    if is_ours and fuse_loss and not getattr(layer, _FUSES_LOSS):
        found = _find(layer, True, excluded)
        if "cross_entropy" in found.operators:
            return found
    return Sites(None, frozenset(), ())


def class_after_loading(layer: nn.Module) -> type | None:
    fuse_loss = vars(layer).pop(_FUSES_LOSS, False)
    names = vars(layer).pop(_EXCLUDED, ())
    inner = layer.named_modules() if names else ()
    excluded = {id(module) for name, module in inner if name in names}
    return _find(layer, fuse_loss, excluded).cls

"""Swaps a model's norms, gated products, rotary embeddings and loss for our operators."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from jumar._swap.classes import LOCK, Swapped, set_class, unswapped
from jumar._swap.comparison import MismatchError, difference
from jumar._swap.exclusion import Exclusions, excluded_layers
from jumar._swap.framework import Framework, Sites, framework_of
from jumar._swap.probing import forget_refusals
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar._swap.report import Report


def arguments_of(example_inputs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    if isinstance(example_inputs, Mapping):
        return (), dict(example_inputs)
    is_several = isinstance(example_inputs, (tuple, list))
    return tuple(example_inputs) if is_several else (example_inputs,), {}


def _plan(
    framework: Framework, layers: dict[str, Any], excluded: set[int]
) -> tuple[dict[str, type], dict[str, str]]:
    planned, skipped = {}, {}
    for name, layer in layers.items():
        try:
            if id(layer) in excluded:
                raise RefusalError("is excluded")
            if isinstance(layer, Swapped):
                raise RefusalError("is already swapped")
            with refusing_on_failure():
                planned[name] = framework.norm_class(layer)
        except RefusalError as refusal:
            # The class's name decides only whether the report lists a skipped layer.
            is_named_norm = any("norm" in cls.__name__.lower() for cls in type(layer).__mro__)
            if is_named_norm or refusal.is_nearly_a_norm:
                skipped[name] = str(refusal)
    return planned, skipped


def swap(
    model: object,
    *,
    example_inputs: object = None,
    exclude: Exclusions = (),
    fuse_loss: bool = False,
) -> Report:
    """Put a model's layer, RMS and group norms on Jumar's kernels, in place. Returns a report.

    In torch it does the same for gated MLPs, rotary embeddings and the cross-entropy. With
    `fuse_loss` the head is fused with the loss, and the logits are computed only if they are read.

    `example_inputs` is a tensor, a tuple of arguments or a mapping of keyword arguments. With it,
    the model is run before and after. If the outputs differ by more than rounding, this raises
    RuntimeError. After any error the model is as it was.

    `exclude` holds names of modules, which may have the wildcards of `fnmatch`, and classes. Those
    modules, and all inside them, are left alone.
    """
    framework = framework_of(model, "swap")
    if not isinstance(fuse_loss, bool):
        raise TypeError(f"jumar.swap: fuse_loss must be True or False, got {fuse_loss!r}")
    excluded, unmatched = excluded_layers(model, framework.children, exclude)
    if unmatched:
        raise ValueError(
            f"jumar.swap: exclude has {unmatched[0]!r}, which names no module. Cure: give a whole "
            "name, a pattern such as '*.mlp', or a class itself in place of its name."
        )
    return _swap(framework, model, example_inputs, excluded, fuse_loss)


def swap_for_run(model: object, exclude: Exclusions, fuse_loss: bool) -> Report:
    """Swaps for `jumar run`, whose exclusions need not name a module of every model."""
    framework = framework_of(model, "swap")
    excluded = excluded_layers(model, framework.children, exclude)[0]
    return _swap(framework, model, None, excluded, fuse_loss)


def _swap(
    framework: Framework, model: object, example_inputs: object, excluded: set[int], fuse_loss: bool
) -> Report:
    layers = dict(framework.layers(model))
    planned, skipped = _plan(framework, layers, excluded)
    sites = {
        name: framework.find_sites(layer, fuse_loss, excluded)
        for name, layer in layers.items()
        if name not in planned and id(layer) not in excluded
    }
    classes = planned | {name: found.cls for name, found in sites.items() if found.cls}
    call = None if example_inputs is None else arguments_of(example_inputs)
    before = framework.evaluate(model, *call) if call else None
    ran = change = None
    idle: tuple[str, ...] = ()
    with ExitStack() as cleanup, ExitStack() as undo:
        cleanup.callback(forget_refusals)
        with LOCK:
            for name, cls in classes.items():
                undo.callback(set_class, layers[name], type(layers[name]))
                set_class(layers[name], cls)
            containers = [
                layer
                for layer in layers.values()
                if excluded.isdisjoint(map(id, framework.children(layer).values()))
            ]
            fused = {id(norm) for layer in containers for norm in framework.fuse(layer, undo)}
        if call and before:
            with framework.watching(model) as seen:
                after = framework.evaluate(model, *call)
            try:
                change = difference(before, after)
            except MismatchError as mismatch:
                raise RuntimeError(f"jumar.swap: {mismatch}. The swap was rolled back.") from None
            active = [name for name, layer in layers.items() if id(layer) in seen]
            ran = tuple(name for name in active if _operator_of(layers[name]))
            idle = tuple(name for name in classes if name not in active)
        if classes or fused:
            framework.invalidate(model)
        undo.pop_all()
    return Report(
        swapped=tuple(planned),
        fused=tuple(name for name, layer in layers.items() if id(layer) in fused),
        skipped=skipped,
        ran=ran,
        difference=change,
        glus=_with(sites, "swiglu", "geglu"),
        rotaries=_with(sites, "rotary"),
        losses=_with(sites, "cross_entropy"),
        fused_losses=_with(sites, "linear_cross_entropy"),
        left={name: "; ".join(found.left) for name, found in sites.items() if found.left},
        _kinds={name: _kind(layer) for name, layer in layers.items()},
        _idle=idle,
    )


def _with(sites: dict[str, Sites], *operators: str) -> tuple[str, ...]:
    return tuple(name for name, found in sites.items() if found.operators.intersection(operators))


def _operator_of(layer: Any) -> str | None:
    """Names the operator that computes the whole layer, which is then a swapped norm."""
    norm = getattr(type(layer), "_jumar_norm", None)
    return norm.operator.name if norm else getattr(type(layer), "_jumar_operator", None)


def _kind(layer: Any) -> str:
    name = _operator_of(layer)
    return type(layer).__name__ + (f" as {name}" if name else "")


def restore(model: object) -> None:
    """Undo `swap`, in place. Jumar layers that the model was built with stay."""
    framework = framework_of(model, "restore")
    layers = dict(framework.layers(model))
    with LOCK:
        swapped = {name: layer for name, layer in layers.items() if isinstance(layer, Swapped)}
        derived = {
            n: layer for n, layer in swapped.items() if unswapped(type(layer)) is type(layer)
        }
        for name, layer in derived.items():
            if not hasattr(layer, "_jumar_turn_off"):
                raise RuntimeError(
                    f"jumar.restore: layer {name!r} has since become a {type(layer).__name__}. "
                    "Undo that change first; nothing was restored."
                )
        for layer in derived.values():
            layer._jumar_turn_off()  # type: ignore[attr-defined]
        for layer in layers.values():
            framework.unfuse(layer)
        for layer in swapped.values():
            set_class(layer, unswapped(type(layer)))
    if swapped:
        framework.invalidate(model)

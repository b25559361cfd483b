"""Logits that are not computed until something reads them.

They record the casts, views, scaling and softcap that lie between a head and its loss, so that
`cross_entropy` can give it all to one of our operators. Any other use makes them real. They are
part of autograd's graph, so code that bypasses `__torch_function__` gets the right gradients too.
"""

import math
import operator
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from jumar.torch import _compat
from jumar.torch._losses import cross_entropy, linear_cross_entropy
from jumar.torch._swap.choice import has_kernels

Step = Callable[[Tensor], Tensor]

_CROSS_ENTROPY = signature(functional.cross_entropy)
_METADATA = frozenset(
    """
    shape size dim ndim numel len stride dtype device layout is_floating_point is_complex is_cpu
    is_cuda is_npu is_meta is_sparse is_nested is_contiguous element_size requires_grad grad_fn
    is_leaf hash grad
    """.split()  # noqa: SIM905
)
_WATCHING = ("register_hook", "retain_grad")
_RESHAPES = ("view", "reshape", "flatten", "contiguous")


@dataclass
class Source:
    """This is shared by some logits and all that derive from them."""

    # These are a head's x, weight and bias, or else real logits and two Nones.
    operands: tuple[Tensor, Tensor | None, Tensor | None]
    # The values are computed from these. They become copies, which outlast an optimiser's step.
    values: tuple[Any, ...]
    members: list[weakref.ref["DeferredLogits"]] = field(default_factory=list)
    can_fuse: bool = True
    has_loss: bool = False  # One of our operators has computed a loss from the operands.
    is_kept: bool = False  # The model's call has ended, so the operands may have changed.


@dataclass(frozen=True)
class _Form:
    """The logits are `scale` times those of `rows`, and then `cap * tanh` of that if it has one."""

    rows: Tensor  # This is the source's first operand, with the logits' leading axes.
    scale: float = 1.0
    cap: float | None = None


class DeferredLogits(Tensor):
    source: Source
    form: _Form
    parent: "DeferredLogits | None"
    step: Step
    computed: Tensor | None

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, _compat.name_of_function(func)
        first: Any = args[0] if args else None
        is_pending = type(first) is cls and first.computed is None
        if name == "retain_grad" and type(first) is cls and first.source.has_loss:
            raise RuntimeError(
                "These logits get no gradient from their loss, because it was fused with the head. "
                "Cure: call jumar.swap without fuse_loss."
            )
        if is_pending and (name in _METADATA or name in _WATCHING):
            first.source.can_fuse &= name not in _WATCHING
            with _compat.without_subclasses():
                return func(*args, **kwargs)
        result = None
        if is_pending and first.source.can_fuse and not _compat.needs_original_operators():
            with _compat.without_subclasses():
                if func is functional.cross_entropy:
                    result = _loss(**_bound(args, kwargs))
                elif first.requires_grad <= torch.is_grad_enabled():
                    result = _recorded(first, name, func, args[1:], kwargs)
        if result is not None:
            return result
        args, kwargs = _compat.map_only(cls, made_real, (args, kwargs))
        return func(*args, **kwargs)

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        args, kwargs = _compat.map_only(cls, _values_of, (args, kwargs or {}))
        return func(*args, **kwargs)


def _new(like: Tensor, source: Source, form: _Form, parent: Any, step: Step) -> DeferredLogits:
    logits: DeferredLogits = _compat.without_storage(DeferredLogits, like, form.rows.device)
    logits.source, logits.form, logits.parent, logits.step = source, form, parent, step
    logits.computed = None
    source.members.append(weakref.ref(logits))
    return logits


def _root_values(source: Source) -> Tensor:
    x, weight, bias = source.values
    with torch.autocast(x.device.type, enabled=False):
        return x if weight is None else functional.linear(x, weight, bias)


def _values_of(logits: DeferredLogits) -> Tensor:
    if logits.computed is not None:
        return logits.computed
    parent = logits.parent
    return _root_values(logits.source) if parent is None else logits.step(_values_of(parent))


class _Root(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, source: Source, x: Tensor, weight: Any, bias: Any) -> Tensor:
        if weight is not None:
            ctx.save_for_backward(x, weight)
        shape = x.shape if weight is None else (*x.shape[:-1], len(weight))
        strides = x.stride() if weight is None else torch.empty(shape, device="meta").stride()
        like = torch.empty_strided(shape, strides, dtype=x.dtype, device="meta")
        return _new(like, source, _Form(x), None, lambda logits: logits)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        if not (saved := ctx.saved_tensors):
            return None, dy, None, None
        (x, weight), needs = saved, ctx.needs_input_grad
        rows = dy.reshape(-1, len(weight))
        return (
            None,
            dy @ weight if needs[1] else None,
            rows.T @ x.reshape(len(rows), x.shape[-1]) if needs[2] else None,
            rows.sum(0) if needs[3] else None,
        )


class _Derived(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parent: DeferredLogits, like: Tensor, form: _Form, step: Step) -> Tensor:
        ctx.parent, ctx.step = parent, step
        return _new(like, parent.source, form, parent, step)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        with torch.no_grad():
            values = _values_of(ctx.parent).detach()
        return torch.func.vjp(ctx.step, values)[1](dy)[0], None, None, None


class _Computed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: DeferredLogits) -> Tensor:
        # A view could not be changed in place, and a product of several axes may be one.
        return _values_of(logits).detach()

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensor:
        return dy


# torch leaves `apply` without types.
_root: Callable[..., DeferredLogits] = _Root.apply
_derived: Callable[..., DeferredLogits] = _Derived.apply
_computed: Callable[..., Tensor] = _Computed.apply


def defer(x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None) -> DeferredLogits:
    """Stands for a head's logits, or without a weight for `x` itself."""
    source = Source((x, weight, bias), (x, weight, bias))
    return _root(source, x, weight, bias)


def made_real(logits: DeferredLogits) -> Tensor:
    """Computes all that share its source, since any of them may now be changed in place."""
    source = logits.source
    source.can_fuse = False
    for member in [reference() for reference in source.members]:
        if member is None or member.computed is not None:
            continue
        with (
            _compat.without_subclasses(),
            torch.inference_mode(False),
            torch.set_grad_enabled(member.requires_grad),
        ):
            if member.parent is not None:
                member.computed = member.step(_values_of(member.parent))
            else:
                x, weight, _ = source.operands
                member.computed = x if weight is None else _computed(member)
    source.values = ()
    # A reentrant checkpoint makes its results part of the graph after they were made without one.
    with _compat.without_subclasses():
        if logits.requires_grad and not _values_of(logits).requires_grad:
            with torch.inference_mode(False), torch.enable_grad():
                logits.computed = _computed(logits)
    return _values_of(logits)


def keep_values(source: Source, parameters: tuple[Any, ...]) -> None:
    """Lets logits that are still in use outlast the model's call and a change of its head."""
    source.is_kept = True
    members = [member for reference in source.members if (member := reference()) is not None]
    if members and not source.has_loss:
        made_real(members[0])
    elif members and source.values:
        x, *others = source.operands
        # A parameter that autocast has converted is a copy already.
        kept = [
            t.detach().clone() if t is not None and t is p else t
            for t, p in zip(others, parameters, strict=True)
        ]
        source.values = x, *kept


def unwrapped(result: Any) -> Any:
    """Puts real logits in the place of their stand-ins, in what a model returns."""
    if type(result) is DeferredLogits:
        return result if result.computed is None else result.computed
    if type(result) in (tuple, list):
        items = [unwrapped(item) for item in result]
        return result if all(map(operator.is_, items, result)) else type(result)(items)
    if isinstance(result, dict):
        for key, value in list(result.items()):
            if (real := unwrapped(value)) is not value:
                result[key] = real
    return result


def _leaves_the_classes(index: Any, rank: int) -> bool:
    index = index if isinstance(index, tuple) else (index,)
    is_basic = all(item is ... or type(item) is slice for item in index)
    reaches_last = is_basic and (... in index or len(index) == rank)
    return is_basic and (not reaches_last or index[-1] in (..., slice(None)))


def _recorded(logits: DeferredLogits, name: str, func: Any, args: Any, kwargs: Any) -> Any:
    """Returns the logits after a step that can be recorded, and None for any other."""
    form = logits.form
    like = torch.empty_strided(logits.shape, logits.stride(), dtype=logits.dtype, device="meta")
    given = (*args, *kwargs.values())
    number = args[0] if len(given) == len(args) == 1 and type(args[0]) in (int, float) else 0

    def step(tensor: Tensor) -> Any:
        return func(tensor, *args, **kwargs)

    if name in _RESHAPES or (name == "getitem" and _leaves_the_classes(args[0], like.ndim)):
        if any(isinstance(value, (Tensor, torch.dtype)) for value in given):
            return None
        if (moved := step(like)) is like:
            return logits
        if moved.shape[-1:] != like.shape[-1:]:
            return None
        rows = step(form.rows) if name == "getitem" else form.rows
        if rows.shape[:-1] != moved.shape[:-1]:
            rows = rows.reshape(*moved.shape[:-1], rows.shape[-1])
        return _derived(logits, moved, replace(form, rows=rows), step)
    if not like.is_contiguous():
        return None
    if name == "to" and all(isinstance(v, torch.device) and v == logits.device for v in given):
        return logits
    if (name, given) == ("float", ()) or (name == "to" and all(v is torch.float32 for v in given)):
        if like.dtype == torch.float32:
            return logits
        like = torch.empty(like.shape, dtype=torch.float32, device="meta")
    elif name in ("mul", "rmul", "div", "truediv") and 0 < number < math.inf:
        factor = number if name.endswith("mul") else 1 / number
        if form.cap is None:
            form = replace(form, scale=form.scale * factor)
        else:
            form = replace(form, cap=form.cap * factor)
    elif (name, given, form.cap) == ("tanh", (), None):
        form = replace(form, cap=1.0)
    else:
        return None
    return _derived(logits, like, form, step)


def _bound(args: Any, kwargs: Any) -> dict[str, Any]:
    arguments = _CROSS_ENTROPY.bind(*args, **kwargs)
    arguments.apply_defaults()
    return arguments.arguments


def _loss(
    input: DeferredLogits,
    target: Any,
    ignore_index: Any,
    reduction: Any,
    label_smoothing: Any,
    **others: Any,
) -> Tensor | None:
    """Returns what torch's cross_entropy would, or None for a call that our operators lack."""
    if any(value is not None for value in others.values()) or input.ndim != 2:
        return None
    if input.source.is_kept:
        return None
    if not has_kernels(target) or target.dtype != torch.int64 or target.device != input.device:
        return None
    is_usual = reduction in ("mean", "sum", "none") and 0 <= label_smoothing <= 1
    if not is_usual or target.shape != input.shape[:1] or not input.numel():
        return None
    (_, weight, bias), form = input.source.operands, input.form
    rows, scale = form.rows, form.scale * (form.cap or 1.0)
    if not math.isclose(scale, 1.0):
        # The model may have widened its logits so as not to round them again.
        rows = rows.to(input.dtype) if weight is None else rows
        rows, bias = rows * scale, None if bias is None else bias * scale
    elif weight is None and rows.requires_grad and torch.is_grad_enabled():
        # Our loss saves its logits and torch's does not, so the model is free to change them.
        rows = rows.clone()
    options = {
        "ignore_index": ignore_index,
        "label_smoothing": label_smoothing,
        "softcap": form.cap,
    }
    device_type = input.device.type
    is_widened = _compat.is_autocast_enabled(device_type)
    with torch.autocast(device_type, enabled=False):
        if weight is None:
            loss = cross_entropy(rows, target, reduction=reduction, **options)
        else:
            loss = linear_cross_entropy(rows, weight, target, bias, reduction=reduction, **options)
    input.source.has_loss = True
    return loss if is_widened else loss.to(input.dtype)

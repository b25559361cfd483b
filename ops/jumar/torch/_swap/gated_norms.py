"""A swapped gated norm calls our operator where that is known to match, and else its own code."""

import functools
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from jumar._core import check_guard
from jumar._swap.gated_norm import recognise_gated_norm, sample_call, with_dtypes
from jumar._swap.probing import ProbeCache
from jumar._swap.snapshot import Snapshot
from jumar.torch import _compat
from jumar.torch._dispatch import run
from jumar.torch._layout import is_permuted
from jumar.torch._swap.choice import has_kernels, on_kernel
from jumar.torch._swap.classes import SwappedLayer, run_original, subclass_with_methods
from jumar.torch._swap.probing import require_only_values, saved_inputs, snapshot_of


class GatedPlan:
    def __init__(self, snapshot: Snapshot) -> None:
        self.norm, self.ranks, arithmetic = recognise_gated_norm(snapshot)
        self.original, self.code = snapshot.cls, snapshot.code
        self.names = tuple(signature(snapshot.code).parameters)[1:]
        call = sample_call(self.norm, (3, 5))
        self.by_dtypes = {}
        for dtypes, (out_dtype, rounds) in arithmetic.items():
            saved = saved_inputs(snapshot, with_dtypes(call, dtypes))
            saves = tuple(name in saved for name in ("", "(gate)", self.norm.weight))
            key = tuple(getattr(torch, name) for name in dtypes)
            self.by_dtypes[key] = getattr(torch, out_dtype or ""), rounds, saves
        require_only_values(snapshot.assumptions)
        self.guard = snapshot.assumptions.guard(self.norm.weight)

    def normalise(self, layer: Any, x: Any, gate: Any) -> Tensor | None:
        tensors = x, gate, *(check_guard(self.guard, layer) or [None])
        if (
            not all(has_kernels(t) and t.device == x.device for t in tensors)
            or x.ndim not in self.ranks
        ):
            return None
        line, found = (self.norm.width,), self.by_dtypes.get(tuple(t.dtype for t in tensors))
        if (
            found is None
            or gate.shape != x.shape
            or x.shape[-1:] != line
            or tensors[2].shape != line
        ):
            return None
        if is_permuted(x) or is_permuted(gate):
            return None
        out_dtype, rounds, saves = found
        if _compat.is_any_autocast_enabled():
            row = (slice(1),) * (x.ndim - 1)
            with torch.no_grad():
                out_dtype = self.code(layer, x[row], gate[row]).dtype
        if torch.is_grad_enabled() and any(t.requires_grad for t in tensors):
            # The model is free to change in place what the layer's own backward pass does not read.
            # The probe saw what that is only when both inputs need their gradients.
            if not (x.requires_grad and gate.requires_grad):
                saves = False, False, False
            tensors = tuple(
                t if is_saved else t.clone() for t, is_saved in zip(tensors, saves, strict=True)
            )
        y: Tensor = run("gated_rms_norm", tensors, self.norm.attributes(rounds, out_dtype))
        return y

    def forward(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if not isinstance(layer, SwappedLayer):  # A wrapper has kept this method past `restore`.
            return self.code(layer, *args, **kwargs)
        given = {} if is_compiling() else dict(zip(self.names, args, strict=False)) | kwargs
        y = None
        if len(args) + len(kwargs) == 2 and given.keys() == set(self.names):
            attempt = functools.partial(self.normalise, layer, *map(given.get, self.names))
            y = on_kernel(layer, "gated_rms_norm", attempt)
        return run_original(layer, self.original, self.code, args, kwargs) if y is None else y


_plan_of = ProbeCache(GatedPlan, input_count=2)


@functools.lru_cache(maxsize=256)
def _class_for(plan: GatedPlan) -> type:
    return subclass_with_methods(
        SwappedLayer, plan.original, {"forward": plan.forward}, _jumar_operator="gated_rms_norm"
    )


def gated_norm_class(layer: nn.Module) -> type:
    return _class_for(_plan_of(layer, snapshot_of(layer)))

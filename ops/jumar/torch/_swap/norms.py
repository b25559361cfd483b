"""A swapped norm calls our operator where that is known to match, and else its original code."""

import functools
import sys
from contextlib import suppress
from typing import Any, ClassVar

import torch
from torch import Tensor, is_grad_enabled, nn
from torch.compiler import is_compiling, is_dynamo_compiling

from jumar import _core
from jumar._core import check_guard
from jumar._swap.classes import LOCK, bound_forwards, set_class, unswapped
from jumar._swap.norm import Norm
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar.torch import _compat
from jumar.torch._compat import current_checkpoint, may_be_in_checkpoint, needs_original_operators
from jumar.torch._compile.tracing import defer_to_pass
from jumar.torch._layers import GroupNorm, LayerNorm, LayerNormGELU, RMSNorm
from jumar.torch._swap.checkpointing import as_in_the_forward_pass
from jumar.torch._swap.choice import has_kernels, watchers
from jumar.torch._swap.classes import (
    SwappedLayer,
    original_forward,
    run_original,
    subclass_with_methods,
)
from jumar.torch._swap.gated_norms import gated_norm_class
from jumar.torch._swap.plan import Plan, plan_of
from jumar.torch._swap.probing import HOST, snapshot_of


class SwappedNorm(SwappedLayer):
    _jumar_norm: ClassVar[Norm]
    _jumar_caller: ClassVar["Caller"]


class Caller:
    """Decides at each call between the operator and the layer's original code.

    Its methods go on working for a layer that another thread has just restored.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        # If the layer's code depends on the device, it is probed for each one that it meets.
        self.plans: dict[torch.device, Plan] = {}

    def forward(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        plan, y = self.plan, None
        if not isinstance(layer, SwappedLayer):  # A wrapper has kept this method past `restore`.
            return plan.code(layer, *args, **kwargs)
        if len(args) + len(kwargs) == 1 and (args or plan.input_name in kwargs):
            x = args[0] if args else next(iter(kwargs.values()))
            if is_dynamo_compiling():
                y = self.trace(layer, x, None)
            elif (
                is_grad_enabled()
                and may_be_in_checkpoint()
                and (checkpoint := current_checkpoint())
            ):
                run_operator = functools.partial(self.normalise, layer, x, None)
                y = as_in_the_forward_pass(checkpoint, layer, run_operator)
            else:
                y = self.normalise(layer, x, None)
        if y is not None:
            return y
        if not is_compiling():
            _core.log_reference(plan.name)
        return run_original(layer, plan.original, plan.code, args, kwargs)

    def normalise(
        self, layer: Any, x: Any, activation: str | None, is_repeat: bool = False
    ) -> Tensor | None:
        """Also computes any `activation`. Returns None if the original code must run."""
        if not has_kernels(x) or (needs_original_operators() and not is_repeat):
            return None
        plan: Plan | None = self.plan
        if self.plan.depends_on_device:
            plan = self.plans.get(x.device)
        if plan is None or (parameters := check_guard(plan.guard, layer)) is None:
            y = self._examine_and_normalise(layer, x, activation)
        else:
            y = plan.normalise(layer, x, parameters[0], parameters[1], activation)
            if y is None and not plan.fits(*parameters):
                y = self._examine_and_normalise(layer, x, activation)
        if watchers and y is not None:
            for seen in watchers:
                seen.add(id(layer))
        return y

    def _examine_and_normalise(
        self, layer: Any, x: Tensor, activation: str | None
    ) -> Tensor | None:
        plan = self._examine_again(layer, x.device)
        if plan is None or (parameters := check_guard(plan.guard, layer)) is None:
            return None
        return plan.normalise(layer, x, parameters[0], parameters[1], activation)

    def _examine_again(self, layer: Any, device: torch.device) -> Plan | None:
        """Probes the layer again. If refused it stays swapped, because the change may be undone."""
        with LOCK:
            original: Any = self.plan.original
            is_ours = unswapped(type(layer)) is not type(layer)
            if (
                not is_ours
                or original_forward(layer, original, self.plan.code) is not original.forward
            ):
                return None
            try:
                with refusing_on_failure():
                    plan = _plan_on(layer, device)
            except RefusalError:
                return None
            if plan.depends_on_device and self.plan.depends_on_device:
                self.plans[device] = plan
            else:
                set_class(layer, _class_for(plan))
            return plan

    def trace(self, layer: Any, x: Any, activation: str | None) -> Tensor | None:
        """Does what `normalise` does, in code that Dynamo can follow."""
        if not has_kernels(x) or defer_to_pass(x) or not _holds_for_traced_layer(x.device):
            return None
        plan = self.plans[x.device] if self.plan.depends_on_device else self.plan
        norm = plan.norm
        if not _compat.is_exporting():
            # This makes Dynamo guard on all that the layer's code reads. The unused result is
            # removed from the graph.
            plan.original.forward(layer, x)  # type: ignore[attr-defined]
        weight = getattr(layer, norm.weight) if norm.weight else None
        bias = getattr(layer, norm.bias) if norm.bias else None
        if not plan.fits(weight, bias):
            return None
        return plan.normalise(layer, x, weight, bias, activation)


@_compat.constant_result
def _holds_for_traced_layer(device: torch.device) -> bool:
    caller, layer = _compat.traced_local("self"), _compat.traced_local("layer")
    plan = caller.plan
    if plan.depends_on_device:
        plan = None
        with suppress(RefusalError):
            plan = caller.plans.setdefault(device, _plan_on(layer, device))
    return plan is not None and check_guard(plan.guard, layer) is not None


# Equal layers share a class, because torch.compile compiles again for each class.
@functools.lru_cache(maxsize=256)
def _class_for(plan: Plan) -> type:
    caller = Caller(plan)
    members = {"_jumar_norm": plan.norm, "_jumar_caller": caller}
    return subclass_with_methods(SwappedNorm, plan.original, {"forward": caller.forward}, **members)


def _plan_on(layer: nn.Module, device: torch.device) -> Plan:
    """Most layers never look at the device, and one probe then serves for all devices."""
    try:
        if not (plan := plan_of(layer, snapshot_of(layer))).depends_on_device:
            return plan
    except RefusalError as refusal:
        if not refusal.depends_on_device:
            raise
    return plan_of(layer, snapshot_of(layer, device))


def _likely_devices(layer: nn.Module) -> list[torch.device]:
    """Lists the devices that the layer may run on. A model is often swapped before it is moved."""
    present = [p.device for p in nn.Module.parameters(layer) if not p.is_meta]
    npu = [torch.device("npu", 0)] if "torch_npu" in sys.modules else []
    return list(dict.fromkeys([*present, HOST, *npu]))


def norm_class(layer: nn.Module) -> type:
    if isinstance(layer, (GroupNorm, LayerNorm, LayerNormGELU, RMSNorm)):
        raise RefusalError("is already Jumar's")
    if nn.utils.parametrize.is_parametrized(layer):
        raise RefusalError("has a parametrized weight")
    if "forward" in vars(layer) and not bound_forwards(layer):
        raise RefusalError("has had its forward replaced")
    if len(snapshot_of(layer).inputs()) == 2:
        return gated_norm_class(layer)
    refusals = []
    for device in _likely_devices(layer):
        try:
            return _class_for(_plan_on(layer, device))
        except RefusalError as refusal:
            if not refusal.depends_on_device:
                raise
            refusals.append(refusal)
    raise refusals[0]

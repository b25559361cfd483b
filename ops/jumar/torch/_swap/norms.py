"""Swapped norms: our operator for each call that is known to match, and else their own code."""

import functools
import sys
from contextlib import suppress
from typing import Any, ClassVar

import torch
from torch import Tensor, is_grad_enabled, nn
from torch.compiler import is_compiling, is_dynamo_compiling

from jumar import _core
from jumar._core import check_guard
from jumar._swap.classes import become, own_methods, unswapped
from jumar._swap.norm import Norm
from jumar._swap.probing import LOCK
from jumar._swap.refusal import RefusalError, refusing_on_failure
from jumar.torch import _compat
from jumar.torch._compat import current_checkpoint, has_foreign_modes, may_be_in_checkpoint
from jumar.torch._compile.tracing import hand_over
from jumar.torch._layers import LayerNorm, LayerNormGELU, RMSNorm
from jumar.torch._swap.checkpointing import as_in_the_forward_pass
from jumar.torch._swap.classes import SwappedLayer, own_forward, run_own_code, subclass_with_forward
from jumar.torch._swap.form import Form, form_of, has_kernels
from jumar.torch._swap.probing import HOST, subject_of

# While `swap` runs an example, each of these collects the ids of the layers that call an operator.
watchers: list[set[int]] = []


class SwappedNorm(SwappedLayer):
    _jumar_norm: ClassVar[Norm]
    _jumar_caller: ClassVar["Caller"]


class Caller:
    """Decides at each call between the operator and the layer's own code.

    Its methods go on working for a layer that another thread has just restored.
    """

    def __init__(self, form: Form) -> None:
        self.form = form
        # If the layer's code depends on the device, it is probed for each one that it meets.
        self.forms: dict[torch.device, Form] = {}

    def forward(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        form, y = self.form, None
        if len(args) + len(kwargs) == 1 and (args or form.input_name in kwargs):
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
            _core.log_reference(form.name)
        return run_own_code(layer, form.original, form.code, args, kwargs)

    def normalise(
        self, layer: Any, x: Any, approximate: str | None, is_repeat: bool = False
    ) -> Tensor | None:
        """Adds a GELU if `approximate` is given. Gives None if the layer's own code must run."""
        if not has_kernels(x) or (has_foreign_modes() and not is_repeat):
            return None
        form: Form | None = self.form
        if self.form.depends_on_device:
            form = self.forms.get(x.device)
        if form is None or (parameters := check_guard(form.guard, layer)) is None:
            y = self._examine_and_normalise(layer, x, approximate)
        else:
            y = form.normalise(layer, x, parameters[0], parameters[1], approximate)
            if y is None and not form.fits(*parameters):
                y = self._examine_and_normalise(layer, x, approximate)
        if watchers and y is not None:
            for seen in watchers:
                seen.add(id(layer))
        return y

    def _examine_and_normalise(
        self, layer: Any, x: Tensor, approximate: str | None
    ) -> Tensor | None:
        form = self._examine_again(layer, x.device)
        if form is None or (parameters := check_guard(form.guard, layer)) is None:
            return None
        return form.normalise(layer, x, parameters[0], parameters[1], approximate)

    def _examine_again(self, layer: Any, device: torch.device) -> Form | None:
        """A layer that is refused stays swapped, because the change may be undone."""
        with LOCK:
            original: Any = self.form.original
            is_ours = unswapped(type(layer)) is not type(layer)
            if not is_ours or own_forward(layer, original, self.form.code) is not original.forward:
                return None
            try:
                with refusing_on_failure():
                    form = _form_on(layer, device)
            except RefusalError:
                return None
            if form.depends_on_device and self.form.depends_on_device:
                self.forms[device] = form
            else:
                become(layer, _class_for(form))
            return form

    def trace(self, layer: Any, x: Any, approximate: str | None) -> Tensor | None:
        """Does what `normalise` does, in code that Dynamo can follow."""
        if not has_kernels(x) or hand_over(x) or not _holds_for_traced_layer(x.device):
            return None
        form = self.forms[x.device] if self.form.depends_on_device else self.form
        norm = form.norm
        if not _compat.is_exporting():
            # This makes Dynamo guard on all that the layer's code reads. The unused result is
            # removed from the graph.
            form.original.forward(layer, x)  # type: ignore[attr-defined]
        weight = getattr(layer, norm.weight) if norm.weight else None
        bias = getattr(layer, norm.bias) if norm.bias else None
        if not form.fits(weight, bias):
            return None
        return form.normalise(layer, x, weight, bias, approximate)


@_compat.constant_result
def _holds_for_traced_layer(device: torch.device) -> bool:
    caller, layer = _compat.traced_local("self"), _compat.traced_local("layer")
    form = caller.form
    if form.depends_on_device:
        form = None
        with suppress(RefusalError):
            form = caller.forms.setdefault(device, _form_on(layer, device))
    return form is not None and check_guard(form.guard, layer) is not None


# Equal layers share a class, because torch.compile compiles again for each class.
@functools.lru_cache(maxsize=256)
def _class_for(form: Form) -> type:
    caller = Caller(form)
    members = {"_jumar_norm": form.norm, "_jumar_caller": caller}
    return subclass_with_forward(SwappedNorm, form.original, caller.forward, **members)


def _form_on(layer: nn.Module, device: torch.device) -> Form:
    """Most layers never look at the device, and one probe then serves for all devices."""
    try:
        if not (form := form_of(layer, subject_of(layer))).depends_on_device:
            return form
    except RefusalError as refusal:
        if not refusal.depends_on_device:
            raise
    return form_of(layer, subject_of(layer, device))


def _likely_devices(layer: nn.Module) -> list[torch.device]:
    """A model is often swapped before it is moved."""
    own = [parameter.device for parameter in nn.Module.parameters(layer) if not parameter.is_meta]
    npu = [torch.device("npu", 0)] if "torch_npu" in sys.modules else []
    return list(dict.fromkeys([*own, HOST, *npu]))


def norm_class(layer: nn.Module) -> type:
    if isinstance(layer, (LayerNorm, LayerNormGELU, RMSNorm)):
        raise RefusalError("is already Jumar's")
    if nn.utils.parametrize.is_parametrized(layer):
        raise RefusalError("has a parametrized weight")
    if "forward" in vars(layer) and not own_methods(layer, "forward"):
        raise RefusalError("has had its forward replaced")
    refusals = []
    for device in _likely_devices(layer):
        try:
            return _class_for(_form_on(layer, device))
        except RefusalError as refusal:
            if not refusal.depends_on_device:
                raise
            refusals.append(refusal)
    raise refusals[0]

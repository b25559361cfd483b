"""Runs a swapped copy of a model on fake tensors, and adds up its costs by the kind of work.

A swapped layer runs its own code under a dispatch mode that it does not know. So one copy gives
both runs, and in both the swap's handlers are on the stack while a site's operators run.
"""

import copy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import FrameType
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from jumar._operators import DECLARED
from jumar._runtime.backend import backend
from jumar._runtime.native import ALL_OUTPUTS
from jumar._swap import swap
from jumar._tools.estimate.costs import Costs
from jumar._tools.estimate.report import GLUS, KINDS, LOSS, NORMS, OTHER, ROTARY, TOTAL, Cost
from jumar.torch import _compat
from jumar.torch._chunked_loss import by_chunks
from jumar.torch._swap import deferred, gated_norms, glu, loss, norms, rotary

_SITES = {
    function.__code__: kind
    for kind, functions in {
        NORMS: (norms.Caller.forward, norms.Caller.normalise, gated_norms.GatedPlan.forward),
        GLUS: (glu.at_activation, glu.multiply),
        ROTARY: (rotary.at_rotary,),
        LOSS: (
            loss.at_loss,
            nn.CrossEntropyLoss.forward,
            deferred.DeferredLogits.__torch_function__,
        ),
    }.items()
    for function in functions
}
_COMPOSITE = "linear", "matmul"
_UNCOUNTED = {glu.at_activation.__code__}  # A GLU has two handlers, and counts as one call.


class _FakeCopies(TorchFunctionMode):
    """Makes `deepcopy` give a fake tensor on the CPU for each tensor, wherever that is."""

    def __init__(self, fake_mode: Any) -> None:
        super().__init__()
        self._fake_mode = fake_mode

    def fake_like(self, tensor: Tensor) -> Tensor:
        shape, strides, dtype = tensor.shape, tensor.stride(), tensor.dtype
        with self._fake_mode:
            fake = torch.empty_strided(shape, strides, dtype=dtype, device="cpu")
            if isinstance(tensor, nn.Parameter):
                return nn.Parameter(fake, tensor.requires_grad)
            return fake.requires_grad_(tensor.requires_grad)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (
            self.fake_like(args[0]) if func is Tensor.__deepcopy__ else func(*args, **kwargs or {})
        )


class _Meter(_compat.TorchDispatchMode):
    def __init__(self, costs: Costs, runs_kernels: bool, parameters: list[Tensor]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._jumar_only_watches = runs_kernels
        self.totals = dict.fromkeys(KINDS, Cost())
        self._costs = costs
        self._kind_of_node: dict[int, str] = {}
        self._last_site: FrameType | None = None
        self._storages = {parameter.untyped_storage() for parameter in parameters}

    def _kind_now(self) -> str:
        """A backward operator belongs to the site that made its node."""
        frame: FrameType | None = sys._getframe()
        site = None
        while frame is not None:
            site, frame = frame if frame.f_code in _SITES else site, frame.f_back
        node = _compat.number_of_running_node()
        if site is None:
            kind = OTHER if node is None else self._kind_of_node.get(node, OTHER)
        else:
            kind = _SITES[site.f_code]
            if site is not self._last_site and site.f_code not in _UNCOUNTED and node is None:
                self._last_site = site
                self.totals[kind] += Cost(calls=1)
        self._kind_of_node.setdefault(_compat.number_of_last_node(), kind)
        return kind

    def note_saved(self, tensor: Tensor) -> Tensor:
        if (
            type(tensor) is _compat.FakeTensor
            and (storage := tensor.untyped_storage()) not in self._storages
        ):
            self._storages.add(storage)
            self.totals[self._kind_now()] += Cost(saved_bytes=storage.nbytes())
        return tensor

    def _run_loss_kernel(self, attributes: Any, backward: bool, inputs: Any) -> Any:
        op = getattr(torch.ops.jumar, f"_cross_entropy_{'backward' if backward else 'forward'}")
        results = op(*inputs, *attributes, "auto", 1 if backward else ALL_OUTPUTS)
        return results if isinstance(results, tuple) else (results,)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if deferred.DeferredLogits in types:
            return NotImplemented
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if func.namespace == "jumar" and name == "_linear_cross_entropy":
            with self:
                kernels = partial(self._run_loss_kernel, args[5:8])
                return by_chunks(args[:5], kernels, args[-1], is_on_cpu=False)
        # Under a mode's own call, as above, torch leaves such operators as matmul in one piece.
        with self:
            parts = func.decompose(*args, **kwargs) if name in _COMPOSITE else NotImplemented
        if parts is not NotImplemented:
            return parts
        results, kind = func(*args, **kwargs), None
        if func.namespace == "jumar":
            key, _, direction = name[1:].rpartition("_")
            count = len(args) - 2 - len(DECLARED[key].attributes)
            call = args[count:-2], direction == "backward", args[:count], args[-1]
            cost = self._costs.of_kernel(key, *call, results)
        elif func.namespace != "prim":
            kind, cost = self._costs.of_builtin(func, args, kwargs, results)
        else:
            return results
        site = self._kind_now()
        self.totals[kind or site] += cost
        return results


def _differentiate(output: Any, parameters: list[Tensor]) -> None:
    found = getattr(output, "loss", None)
    values = [found] if found is not None else _compat.leaves_of(output)
    target = next((v for v in values if isinstance(v, Tensor) and v.requires_grad), None)
    if target is None or not parameters:
        raise ValueError(
            "jumar.estimate: with backward, the output must depend on a parameter "
            "that requires a gradient"
        )
    torch.autograd.grad(target, parameters, torch.empty_like(target), allow_unused=True)


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not _compat.is_about_values(error):
            raise
        raise ValueError(
            f"jumar.estimate: the model's course depends on a tensor's values, in {error}. "
            "Cure: estimate a part of it that does not, or leave out the input that it looks at."
        ) from error


def trace_both(
    model: nn.Module, args: Any, kwargs: dict[str, Any], backward: bool, costs: Costs
) -> list[dict[str, Cost]]:
    """Returns the costs of each kind and their total, unswapped and then swapped."""
    fake_mode = _compat.FakeTensorMode(allow_non_fake_inputs=True)
    copies = _FakeCopies(fake_mode)

    def fake_copy(value: Any) -> Any:
        # A parameter copies itself without asking the mode.
        memo = {id(p): copies.fake_like(p) for p in _parameters_in(value)}
        with copies:
            return copy.deepcopy(value, memo)

    twin = fake_copy(model)
    swap(twin, fuse_loss=True)
    parameters, found = list(twin.parameters()), []
    for runs_kernels in (False, True):
        meter = _Meter(costs, runs_kernels, parameters)
        fake_args, fake_kwargs = fake_copy((args, kwargs))  # A call changes its key-value cache.
        with (
            _explaining_failure(),
            backend("auto"),
            torch.set_grad_enabled(backward),
            fake_mode,
            meter,
        ):
            with torch.autograd.graph.saved_tensors_hooks(meter.note_saved, lambda saved: saved):
                output = twin(*fake_args, **fake_kwargs)
            if backward:
                _differentiate(output, [p for p in parameters if p.requires_grad])
        found.append(meter.totals | {TOTAL: sum(meter.totals.values(), Cost())})
    return found


def _parameters_in(value: Any) -> list[Tensor]:
    if isinstance(value, nn.Module):
        return list(value.parameters())
    return [leaf for leaf in _compat.leaves_of(value) if isinstance(leaf, nn.Parameter)]

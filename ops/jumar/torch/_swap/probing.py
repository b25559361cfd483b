"""Runs a torch layer's code on a replica."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.modules.module import Module

from jumar._swap.assumptions import Assumptions, Traits
from jumar._swap.refusal import RefusalError
from jumar._swap.snapshot import Call, Snapshot, snapshot_from
from jumar.reference._arrays import Array, cast
from jumar.torch import _compat
from jumar.torch._swap.probe_mode import ProbeMode

Result = TypeVar("Result")

TORCH = Traits(
    packages=("torch", "torch_npu"),
    layer=Module,
    method="forward",
    tables=_compat.MODULE_TABLES,
    tensor=Tensor,
    constants=(torch.dtype, torch.device, torch.memory_format),
)
# These let a layer ask torch about switches that neither the probes nor the guard cover.
SWITCHES = frozenset(
    """
    backends distributed get_default_dtype get_float32_matmul_precision is_in_onnx_export is_tracing
    is_inference_mode_enabled are_deterministic_algorithms_enabled
    """.split()  # noqa: SIM905
)


HOST = torch.device("cpu")
_THREAD = "jumar probe"

# accelerate and transformers leave these attributes on a module.
_ADDED_BY_LIBRARIES = ("forward", "_old_forward", "_hf_hook", "_is_hf_initialized")
_NOT_SETTINGS = {*_compat.MODULE_RECORDS, *_ADDED_BY_LIBRARIES}


def to_array(tensor: Tensor) -> Array:
    """Returns the values as an array, with the same order of axes in memory."""
    host = tensor.detach().cpu()
    if host.dtype == torch.bfloat16:
        return cast(host.float().numpy(), "bfloat16")
    return host.resolve_conj().resolve_neg().numpy()


def _to_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array.astype(np.float32)).to(getattr(torch, array.dtype.name))


def in_a_thread(function: Callable[..., Result], *args: Any) -> Result:
    """A new thread is free of the caller's autocast, default device, grad mode and tracers.

    An executor would not do, because it refuses work once the main thread has ended.
    """
    outcome: Future[Result] = Future()

    def work() -> None:
        try:
            outcome.set_result(function(*args))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name=_THREAD).start()
    return outcome.result()


def is_probing() -> bool:
    return threading.current_thread().name == _THREAD


def _leaves(call: Call, requires_grad: bool) -> list[Tensor]:
    arrays = (call.x, *call.parameters.values(), *([] if call.gate is None else [call.gate]))
    return [_to_tensor(array).requires_grad_(requires_grad) for array in arrays]


def _forward(snapshot: Snapshot, call: Call, leaves: list[Tensor]) -> Any:
    parameters = dict(zip(call.parameters, leaves[1:], strict=False))
    mode = ProbeMode(snapshot.device, call.known_sizes)
    try:
        with mode:
            y = snapshot.run_code(
                call.training, leaves[0], parameters, *leaves[1 + len(parameters) :]
            )
    finally:
        snapshot.assumptions.depends_on_device |= mode.depends_on_device
    if mode.refusal:
        raise mode.refusal
    return y


def _run_here(snapshot: Snapshot, call: Call) -> list[Array]:
    leaves = _leaves(call, call.dy is not None)
    with torch.set_grad_enabled(call.dy is not None):
        y = _forward(snapshot, call, leaves)
    if any(map(_compat.was_changed_in_place, leaves)):
        raise RefusalError("changes its input or parameters in place")
    if not isinstance(y, Tensor):
        raise RefusalError(f"returns a {type(y).__name__}")
    if call.dy is None:
        return [to_array(y)]
    gradients = torch.autograd.grad((y * _to_tensor(call.dy)).sum(), leaves)
    return [to_array(tensor) for tensor in (y, *gradients)]


def _run(snapshot: Snapshot, call: Call) -> list[Array]:
    return in_a_thread(_run_here, snapshot, call)


def saved_inputs(snapshot: Snapshot, call: Call) -> set[str]:
    """Names the parameters that the backward pass reads, with "" for x and "(gate)" for a gate.

    A copy does not count.
    """

    def find_out() -> set[str]:
        leaves, saved = _leaves(call, True), list[Tensor]()
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda tensor: tensor):
            _forward(snapshot, call, leaves)
        addresses = {tensor.data_ptr() for tensor in saved}
        named = zip(("", *call.parameters, "(gate)"), leaves, strict=False)
        return {name for name, leaf in named if leaf.data_ptr() in addresses}

    return in_a_thread(find_out)


@cache
def rms_norm_keeps_layout() -> bool:
    """Older releases of torch lay out the result as the input is, and newer ones contiguously."""
    return in_a_thread(lambda: not torch.rms_norm(torch.ones(2, 3).T, [2]).is_contiguous())


def autocast_names(assumptions: Assumptions) -> frozenset[str]:
    """Lists the ways in which the code asks about autocast, which is off in a probe."""
    return frozenset(name for name in assumptions.names if "autocast_" in name)


def require_only_values(assumptions: Assumptions) -> None:
    """Refuses code whose result could depend on anything but its inputs and what is guarded."""
    assumptions.refuse_names(SWITCHES | autocast_names(assumptions))
    if assumptions.depends_on_device or assumptions.optional_attributes():
        raise RefusalError("depends on more than its inputs' values")


def snapshot_of(layer: nn.Module, device: torch.device = HOST) -> Snapshot:
    if any(True for _ in layer.children()):
        raise RefusalError("has layers inside, which are judged by themselves")
    if isinstance(layer, torch.jit.ScriptModule):
        raise RefusalError("is TorchScript")
    state = {name: value for name, value in vars(layer).items() if name not in _NOT_SETTINGS}
    state = _compat.buffers_of(layer) | dict(_compat.parameters_of(layer)) | state
    if any(map(nn.parameter.is_lazy, state.values())):
        raise RefusalError("is lazy, and has not run yet")
    return snapshot_from(TORCH, layer, state, _run, device)

"""Runs a torch model on example inputs, and leaves its state as it was."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from jumar._swap.comparison import Outputs, outputs_of, tensors_in
from jumar._swap.probing import preserving_random_state, working_copy
from jumar.reference._arrays import Array
from jumar.torch import _compat
from jumar.torch._distributed import is_distributed
from jumar.torch._swap.probing import to_array

# These packages manage their objects on a module, and cannot work on copies of them.
_MANAGERS = ("torch.distributed", "torch._dynamo", "accelerate", "deepspeed")


def _refill(table: Any, contents: Any) -> None:
    """Another thread may be reading the table, so it is never left empty."""
    table.update(contents)
    for key in set(table) - set(contents):
        table.remove(key) if isinstance(table, set) else table.pop(key)


class _CloneTensors(TorchFunctionMode):
    """Lets `deepcopy` take a tensor that is part of a graph, which it would refuse."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return args[0].clone() if func is Tensor.__deepcopy__ else func(*args, **kwargs or {})


def _working_copy(value: Any, memo: dict[int, Any]) -> Any:
    if type(value).__module__.startswith(_MANAGERS) and not isinstance(value, Tensor):
        return value
    with _CloneTensors():
        return working_copy(value, memo)


@contextmanager
def _preserving_state(model: nn.Module) -> Iterator[None]:
    """Lets the model work on copies of its buffers and attributes.

    Its parameters stay, because FSDP and offloading manage those.
    """
    if any(map(nn.parameter.is_lazy, [*model.parameters(), *model.buffers()])):
        raise ValueError("jumar.swap: example_inputs would initialise a lazy layer. Run it first.")
    layers = list(model.modules())
    memo = {id(shared): shared for shared in (*layers, *model.parameters())}
    with ExitStack() as undo:
        for layer in layers:
            is_managed = type(layer).__module__.startswith(_MANAGERS)
            # A run may add children or hooks, together with an attribute that says so.
            for name in _compat.MODULE_RECORDS:
                record = vars(layer).get(name)
                if isinstance(record, (dict, set)) and record is not _compat.parameters_of(layer):
                    undo.callback(_refill, record, record.copy())
            undo.callback(_refill, vars(layer), dict(vars(layer)))
            for table in (_compat.buffers_of(layer), vars(layer)):
                for name, value in list(table.items()):
                    may_copy = isinstance(value, Tensor) or not is_managed
                    if may_copy and name not in _compat.MODULE_RECORDS:
                        table[name] = _working_copy(value, memo)
        yield


def _to_array(tensor: Any) -> Array:
    if tensor.is_meta:
        raise ValueError(
            "jumar.swap: on the meta device there is nothing for example_inputs to show"
        )
    if tensor.is_nested:
        return to_array(tensor.to_padded_tensor(0))
    return to_array(tensor.to_local() if is_distributed(tensor) else tensor.to_dense()).copy()


def evaluate(model: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outputs:
    inputs = [tensor for _, tensor in tensors_in((args, kwargs), Tensor)]
    tensors = [*inputs, *model.parameters()]
    dtypes = {str(tensor.dtype).removeprefix("torch.") for tensor in tensors}
    with torch.no_grad(), preserving_random_state(), _preserving_state(model), ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng([]))
        for device in {tensor.device for tensor in tensors if not tensor.is_meta}:
            if device.type != "cpu":
                stack.enter_context(torch.random.fork_rng([device], device_type=device.type))
            has_autocast = torch.amp.is_autocast_available(device.type)
            if has_autocast and torch.is_autocast_enabled(device.type):
                dtypes.add(str(torch.get_autocast_dtype(device.type)).removeprefix("torch."))
        if _compat.is_compiler_loaded():
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        # A model may change its inputs, as it does a key-value cache.
        args, kwargs = copy.deepcopy((args, kwargs), {id(x): x.clone() for x in inputs})
        return outputs_of(model(*args, **kwargs), Tensor, _to_array, dtypes)

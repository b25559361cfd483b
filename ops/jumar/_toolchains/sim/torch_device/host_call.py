"""Makes an NPU kernel of a function that computes on the host's tensors."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
import torch_npu
from torch import Tensor

from ._compat import parameters_of, tree_leaves, tree_map, tree_map_only
from .tasks import Accessor, Memory, submit


def _is_on_npu(value: Any) -> bool:
    device = value.device if isinstance(value, (Tensor, torch.Generator)) else value
    return isinstance(device, torch.device) and device.type == "npu"


def _host_generator(generator: torch.Generator) -> torch.Generator:
    generator.set_offset(generator.get_offset() + 4)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), generator.get_offset())))


def _tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _for_host(value: Any, memories: dict[int, Memory]) -> Any:
    if not _is_on_npu(value):
        return value
    if isinstance(value, Tensor):
        return memories.setdefault(id(value), Memory(value))
    return _host_generator(value) if isinstance(value, torch.Generator) else torch.device("cpu")


def _empty(like: Tensor | Memory, strides: Sequence[int], device: torch.device | str) -> Tensor:
    return torch.empty_strided(like.shape, strides, dtype=like.dtype, device=device)


def _call_on_host(
    name: str, function: Callable[..., Any], given: Any, written: list[Tensor], device: torch.device
) -> Any:
    """Computes in one task and stores in another. A captured task must hold no NPU tensor alive."""
    capturing = torch_npu.npu.is_current_stream_capturing()
    memories: dict[int, Memory] = {}
    arguments = tree_map(lambda value: _for_host(value, memories), given)
    changed = [memories[id(tensor)] for tensor in written]

    def compute(accessor: Accessor | None) -> tuple[Any, list[Tensor]]:
        """Returns the result and the written arguments. With no accessor they are meta tensors."""

        def tensor_of(memory: Memory) -> Tensor:
            if accessor is None:
                return _empty(memory, memory.strides, "meta")
            # An out= tensor may be resized, which a view of the device's bytes cannot be.
            view = memory.on_host(accessor)
            return view.clone() if memory in changed else view

        tensors = {memory: tensor_of(memory) for memory in memories.values()}
        args, kwargs = tree_map_only(Memory, tensors.__getitem__, arguments)
        return function(*args, **kwargs), [tensors[memory] for memory in changed]

    computed = [compute(None)] if capturing else []
    if not capturing:
        submit(name, lambda accessor: computed.append(compute(accessor)))
    result, updated = computed[0]
    on_npu = {}
    for tensor, value in zip(written, updated, strict=True):
        on_npu[id(value)] = tensor if tensor.shape == value.shape else tensor.resize_(value.shape)
    for value in _tensors_in(result):
        if id(value) not in on_npu:
            strides = torch.empty_like(value, device="meta").stride()
            on_npu[id(value)] = _empty(value, strides, device)
    targets = [Memory(on_npu[id(value)]) for value in _tensors_in((result, updated))]

    def store(accessor: Accessor) -> None:
        values = _tensors_in(compute(accessor) if capturing else computed[0])
        for target, value in zip(targets, values, strict=True):
            target.on_host(accessor, write=True).copy_(value)

    submit(name, store, is_captured=capturing)
    return tree_map_only(Tensor, lambda value: on_npu[id(value)], result)


def on_host(
    op: Any, name: str, function: Callable[..., Any], also_written: Collection[str] = ()
) -> Callable[..., Any]:
    """Returns a kernel for `op` that runs `function`, in tasks that faults call `name`."""

    def run(*args: Any, **kwargs: Any) -> Any:
        parameters = parameters_of(op)
        values = dict(zip((p.name for p in parameters), args, strict=False)) | kwargs
        written = [values.get(p.name) for p in parameters if p.is_written or p.name in also_written]
        devices = [getattr(v, "device", v) for v in tree_leaves((args, kwargs)) if _is_on_npu(v)]
        torch_npu.npu.init()
        # torch_npu 2.7 would leave device 0 current after a guard that names no device.
        index = torch_npu.npu.current_device() if devices[0].index is None else devices[0].index
        with torch_npu.npu.device(index):
            tensors = [tensor for tensor in _tensors_in(written) if _is_on_npu(tensor)]
            device = torch.device("npu", index)
            return _call_on_host(name, function, (args, kwargs), tensors, device)

    return run

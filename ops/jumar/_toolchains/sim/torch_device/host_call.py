"""Makes an NPU kernel of a function that computes on the host's tensors."""

from collections.abc import Callable, Collection
from typing import Any

import torch
import torch_npu
from torch import Tensor

from ._compat import parameters_of, tree_leaves, tree_map, tree_map_only
from .tasks import Actor, Memory, submit


def _is_on_npu(value: Any) -> bool:
    device = value.device if isinstance(value, (Tensor, torch.Generator)) else value
    return isinstance(device, torch.device) and device.type == "npu"


def _host_generator(generator: torch.Generator) -> torch.Generator:
    generator.set_offset(generator.get_offset() + 4)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), generator.get_offset())))


class _HostCall:
    def __init__(
        self, name: str, function: Callable[..., Any], given: Any, written: list[Any]
    ) -> None:
        self.name, self.function, self.given = name, function, given
        self.written = [t for t in _tensors_in(written) if _is_on_npu(t)]

    def run(self, device: torch.device) -> Any:
        # A captured task must not refer to `self`, which would keep the tensors alive.
        function = self.function
        capturing = torch_npu.npu.is_current_stream_capturing()
        memories: dict[int, Memory] = {}
        arguments = tree_map(lambda value: self._detached(value, memories), self.given)
        changed = [memories[id(tensor)] for tensor in self.written]

        def compute(actor: Actor | None) -> tuple[Any, list[Tensor]]:
            """Without an actor, gives only the shapes."""

            def tensor_of(memory: Memory) -> Tensor:
                if actor is None:
                    return torch.empty_strided(
                        memory.shape, memory.strides, dtype=memory.dtype, device="meta"
                    )
                # An out= tensor may be resized, which a view of the device's bytes cannot be.
                return memory.on_host(actor).clone() if memory in changed else memory.on_host(actor)

            tensors = {memory: tensor_of(memory) for memory in memories.values()}
            args, kwargs = tree_map_only(Memory, tensors.__getitem__, arguments)
            return function(*args, **kwargs), [tensors[memory] for memory in changed]

        computed = [compute(None)] if capturing else []
        if not capturing:
            submit(self.name, lambda actor: computed.append(compute(actor)))
        result, updated = computed[0]
        homes = {}
        for tensor, value in zip(self.written, updated, strict=True):
            homes[id(value)] = (
                tensor if tensor.shape == value.shape else tensor.resize_(value.shape)
            )
        for value in _tensors_in(result):
            if id(value) not in homes:
                strides = torch.empty_like(value, device="meta").stride()
                homes[id(value)] = torch.empty_strided(
                    value.shape, strides, dtype=value.dtype, device=device
                )
        places = [Memory(homes[id(value)]) for value in _tensors_in((result, updated))]

        def store(actor: Actor) -> None:
            values = _tensors_in(compute(actor) if capturing else computed[0])
            for place, value in zip(places, values, strict=True):
                place.on_host(actor, write=True).copy_(value)

        submit(self.name, store, keep=capturing)
        return tree_map_only(Tensor, lambda value: homes[id(value)], result)

    @staticmethod
    def _detached(value: Any, memories: dict[int, Memory]) -> Any:
        if not _is_on_npu(value):
            return value
        if isinstance(value, Tensor):
            return memories.setdefault(id(value), Memory(value))
        return _host_generator(value) if isinstance(value, torch.Generator) else torch.device("cpu")


def _tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def on_host(
    op: Any, name: str, function: Callable[..., Any], also_written: Collection[str] = ()
) -> Callable[..., Any]:
    """Returns a kernel for `op` that runs `function`, in tasks that faults call `name`."""

    def run(*args: Any, **kwargs: Any) -> Any:
        parameters = parameters_of(op)
        values = dict(zip((p.name for p in parameters), args, strict=False)) | kwargs
        written = [values.get(p.name) for p in parameters if p.is_written or p.name in also_written]
        places = [getattr(v, "device", v) for v in tree_leaves((args, kwargs)) if _is_on_npu(v)]
        torch_npu.npu.init()
        # torch_npu 2.7 would leave device 0 current after a guard that names no device.
        index = torch_npu.npu.current_device() if places[0].index is None else places[0].index
        with torch_npu.npu.device(index):
            device = torch.device("npu", index)
            return _HostCall(name, function, (args, kwargs), written).run(device)

    return run

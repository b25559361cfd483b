"""Replaces torch_npu's built-in operators, which need CANN's kernels, with torch's CPU ones.

Each runs as a task of the current stream, on the device's own bytes. So it hides no missing wait,
as a round trip through `.cpu()` would, and a graph can capture it.
"""

import ctypes
import itertools
import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch_npu
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

_KEY = "PrivateUse1"
# Allocation, copies and views need no kernel but the runtime's own.
_KEPT = {
    *(
        "empty",
        "empty_like",
        "empty_strided",
        "new_empty",
        "new_empty_strided",
        "resize_",
        "resize_as_",
    ),
    *("copy_", "_copy_from", "_copy_from_and_resize", "_to_copy", "clone", "contiguous", "to"),
    *("set_", "is_set_to", "record_stream", "_local_scalar_dense", "_pin_memory", "is_pinned"),
    *("_has_compatible_shallow_copy_type", "_reshape_alias", "_unsafe_view"),
}

_runtime = ctypes.CDLL("libascendcl.so")
_runtime.aclGetRecentErrMsg.restype = ctypes.c_char_p
_Actor = ctypes.c_void_p
_tasks: dict[int, Callable[[_Actor], None]] = {}
_task_numbers = itertools.count()


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)  # type: ignore[untyped-decorator]
def _run_task(actor: int, number: int) -> None:
    _tasks[number](_Actor(actor))


def _call(function: Any, *arguments: Any) -> None:
    if function(*arguments) != 0:
        raise RuntimeError(_runtime.aclGetRecentErrMsg().decode())


class _Memory:
    """Where a tensor's bytes are. A captured task must not keep the tensor itself alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.address = ctypes.c_void_p(tensor.data_ptr())
        self.shape, self.strides, self.dtype = tensor.shape, tensor.stride(), tensor.dtype

    def on_host(self, actor: _Actor, write: bool = False) -> Tensor:
        if 0 in self.shape:
            return torch.empty(self.shape, dtype=self.dtype, device="cpu")
        last = sum((size - 1) * step for size, step in zip(self.shape, self.strides, strict=True))
        count, storage = (last + 1) * self.dtype.itemsize, ctypes.c_void_p()
        arguments = ctypes.c_int64(count), ctypes.c_bool(write), ctypes.byref(storage)
        _call(_runtime.jumar_sim_touch, actor, self.address, *arguments)
        buffer = (ctypes.c_char * count).from_address(storage.value or 0)
        return torch.frombuffer(buffer, dtype=self.dtype).as_strided(self.shape, self.strides)


def _submit(name: str, task: Callable[[_Actor], None], keep: bool = False) -> None:
    failures: list[BaseException] = []

    def guarded(actor: _Actor) -> None:
        try:
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                task(actor)
        except BaseException as failure:
            if keep:
                raise  # nobody waits for a replay, so ctypes prints it
            failures.append(failure)

    number = next(_task_numbers)
    _tasks[number] = guarded
    # Reading the stream waits until torch_npu's task queue has submitted all that came before.
    stream = ctypes.c_void_p(torch_npu.npu.current_stream().npu_stream)
    _call(_runtime.jumar_sim_submit, stream, name.encode(), _run_task, ctypes.c_int64(number))
    if not keep:
        del _tasks[number]
    if failures:
        raise failures[0]


def _is_on_npu(value: Any) -> bool:
    device = value.device if isinstance(value, (Tensor, torch.Generator)) else value
    return isinstance(device, torch.device) and device.type == "npu"


def _host_generator(generator: torch.Generator) -> torch.Generator:
    generator.set_offset(generator.get_offset() + 4)
    return torch.Generator().manual_seed(hash((generator.initial_seed(), generator.get_offset())))


class _HostCall:
    def __init__(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.op, self.given = op, (args, kwargs)
        schema = op._schema.arguments
        values = dict(zip((a.name for a in schema), args, strict=False)) | kwargs
        written = [values.get(a.name) for a in schema if a.alias_info and a.alias_info.is_write]
        self.written = [t for t in tree_leaves(written) if isinstance(t, Tensor) and _is_on_npu(t)]

    def run(self, device: torch.device) -> Any:
        op, name = self.op, str(self.op)
        capturing = torch_npu.npu.is_current_stream_capturing()
        memories: dict[int, _Memory] = {}
        arguments = tree_map(lambda value: self._detached(value, memories), self.given)
        changed = [memories[id(tensor)] for tensor in self.written]

        def compute(actor: _Actor | None) -> tuple[Any, list[Tensor]]:
            """Without an actor, gives only the shapes."""

            def tensor_of(memory: _Memory) -> Tensor:
                if actor is None:
                    return torch.empty_strided(
                        memory.shape, memory.strides, dtype=memory.dtype, device="meta"
                    )
                # An out= tensor may be resized, which a view of the device's bytes cannot be.
                return memory.on_host(actor).clone() if memory in changed else memory.on_host(actor)

            tensors = {memory: tensor_of(memory) for memory in memories.values()}
            args, kwargs = tree_map_only(_Memory, tensors.__getitem__, arguments)
            return op(*args, **kwargs), [tensors[memory] for memory in changed]

        computed = [compute(None)] if capturing else []
        if not capturing:
            _submit(name, lambda actor: computed.append(compute(actor)))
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
        places = [_Memory(homes[id(value)]) for value in _tensors_in((result, updated))]

        def store(actor: _Actor) -> None:
            values = _tensors_in(compute(actor) if capturing else computed[0])
            for place, value in zip(places, values, strict=True):
                place.on_host(actor, write=True).copy_(value)

        _submit(name, store, keep=capturing)
        return tree_map_only(Tensor, lambda value: homes[id(value)], result)

    @staticmethod
    def _detached(value: Any, memories: dict[int, _Memory]) -> Any:
        if not _is_on_npu(value):
            return value
        if isinstance(value, Tensor):
            return memories.setdefault(id(value), _Memory(value))
        return _host_generator(value) if isinstance(value, torch.Generator) else torch.device("cpu")


def _tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, Tensor)]


def _on_host(op: Any) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        places = [getattr(v, "device", v) for v in tree_leaves((args, kwargs)) if _is_on_npu(v)]
        with torch_npu.npu.device(places[0].index if places[0].index is not None else -1):
            torch_npu.npu.init()
            return _HostCall(op, args, kwargs).run(
                torch.device("npu", torch_npu.npu.current_device())
            )

    return run


def _replace_all() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    composite = set(registered("CompositeImplicitAutograd"))
    own_gradient = set(registered(f"Autograd{_KEY}"))
    for qualified in {*registered(_KEY), *registered("CPU"), *own_gradient}:
        namespace, _, full_name = qualified.partition("::")
        name, _, overload = full_name.partition(".")
        op = getattr(getattr(torch.ops.aten, name, None), overload or "default", None)
        if namespace != "aten" or op is None or name in _KEPT or op.is_view:
            continue
        if torch.Tag.inplace_view in op.tags:
            continue
        if qualified in composite:
            # torch_npu's versions of these call operators of its own, and have their own gradients.
            for key in (_KEY, f"Autograd{_KEY}"):
                library.impl(full_name, op.decompose, key)
        else:
            library.impl(full_name, _on_host(op), _KEY)
    return library


with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # torch warns when a kernel is replaced
    _library = _replace_all()

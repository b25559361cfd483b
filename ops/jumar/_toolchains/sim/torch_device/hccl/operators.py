"""Gives torch's c10d operators NPU kernels, each of which is an exchange of a `Group`.

A function here names those of its operator's arguments that it needs, as the schema does.
"""

import inspect
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import torch
import torch.distributed as dist
import torch_npu
from torch import Tensor

from .. import _compat
from ..refusals import not_simulated, refusal
from .group import Exchange, Group, Reduction

_REDUCTIONS: dict[str, Reduction] = {
    "SUM": lambda parts: parts.sum(0),
    "AVG": lambda parts: parts.sum(0) / len(parts),
    "PRODUCT": lambda parts: parts.prod(0),
    "MIN": lambda parts: parts.amin(0),
    "MAX": lambda parts: parts.amax(0),
}

Tensors = list[Tensor]


def _reducing(
    group: Group, function: str, exchanges: Sequence[Exchange], results: Tensors, reduce_op: Any
) -> dist.Work:
    name, kind = f"torch.distributed.{function}", _compat.reduction_name(reduce_op)
    if kind not in _REDUCTIONS:
        raise not_simulated(f"{name} with ReduceOp.{kind}")
    if any(tensor.dtype == torch.float64 for tensor in results):
        raise RuntimeError(f"jumar sim: {name}: HCCL cannot reduce float64 on this chip")
    return group.collective(name, exchanges, results, _REDUCTIONS[kind])


def _parts(group: Group, tensor: Tensor, rows: Sequence[int] = ()) -> Sequence[Tensor]:
    """Cuts a tensor into a view for each rank, of the given rows or else of equal sizes."""
    if not tensor.is_contiguous():
        raise RuntimeError("jumar sim: a tensor that a collective divides must be contiguous")
    return tensor.split(list(rows)) if rows else tensor.view(-1).tensor_split(group.size())


def _all_reduce(group: Group, tensors: Tensors, reduce_op: Any) -> dist.Work:
    exchanges = [Exchange([x] * group.size(), [x] * group.size()) for x in tensors]
    return _reducing(group, "all_reduce", exchanges, tensors, reduce_op)


def _reduce(group: Group, tensors: Tensors, reduce_op: Any, root_rank: int) -> dist.Work:
    received = tensors * group.size() if group.rank() == root_rank else group.nothing()
    exchange = Exchange(group.only(root_rank, tensors[0]), received)
    return _reducing(group, "reduce", [exchange], tensors, reduce_op)


def _broadcast(group: Group, tensors: Tensors, root_rank: int) -> dist.Work:
    (tensor,) = tensors
    if group.rank() == root_rank:
        sent = [None if rank == root_rank else tensor for rank in range(group.size())]
        exchange = Exchange(sent, group.nothing())
    else:
        exchange = Exchange(group.nothing(), group.only(root_rank, tensor))
    return group.collective("torch.distributed.broadcast", [exchange], tensors)


def _all_gather(group: Group, output_tensors: list[Tensors], input_tensors: Tensors) -> dist.Work:
    return group.allgather(output_tensors, input_tensors)


def _all_gather_into_tensors(group: Group, outputs: Tensors, inputs: Tensors) -> dist.Work:
    pairs = zip(inputs, outputs, strict=True)
    exchanges = [Exchange([x] * group.size(), _parts(group, y)) for x, y in pairs]
    return group.collective("torch.distributed.all_gather_into_tensor", exchanges, outputs)


def _all_gather_into_tensor(group: Group, output_tensor: Tensor, input_tensor: Tensor) -> dist.Work:
    return _all_gather_into_tensors(group, [output_tensor], [input_tensor])


def _reduce_scatter(
    group: Group, output_tensors: Tensors, input_tensors: list[Tensors], reduce_op: Any
) -> dist.Work:
    exchange = Exchange(input_tensors[0], output_tensors * group.size())
    return _reducing(group, "reduce_scatter", [exchange], output_tensors, reduce_op)


def _reduce_scatter_tensors(
    group: Group, outputs: Tensors, inputs: Tensors, reduce_op: Any
) -> dist.Work:
    pairs = zip(inputs, outputs, strict=True)
    exchanges = [Exchange(_parts(group, x), [y] * group.size()) for x, y in pairs]
    return _reducing(group, "reduce_scatter_tensor", exchanges, outputs, reduce_op)


def _reduce_scatter_tensor(
    group: Group, output_tensor: Tensor, input_tensor: Tensor, reduce_op: Any
) -> dist.Work:
    return _reduce_scatter_tensors(group, [output_tensor], [input_tensor], reduce_op)


def _gather(
    group: Group, output_tensors: list[Tensors], input_tensors: Tensors, root_rank: int
) -> dist.Work:
    return group.gather(output_tensors, input_tensors, SimpleNamespace(rootRank=root_rank))


def _scatter(
    group: Group, output_tensors: Tensors, input_tensors: list[Tensors], root_rank: int
) -> dist.Work:
    sent = input_tensors[0] if group.rank() == root_rank else group.nothing()
    exchange = Exchange(sent, group.only(root_rank, output_tensors[0]))
    return group.collective("torch.distributed.scatter", [exchange], output_tensors)


def _all_to_all(group: Group, output_tensors: Tensors, input_tensors: Tensors) -> dist.Work:
    exchange = Exchange(input_tensors, output_tensors)
    return group.collective("torch.distributed.all_to_all", [exchange], output_tensors)


def _all_to_all_single(
    group: Group,
    output: Tensor,
    input: Tensor,
    output_split_sizes: list[int],
    input_split_sizes: list[int],
) -> dist.Work:
    sent = _parts(group, input, input_split_sizes)
    exchange = Exchange(sent, _parts(group, output, output_split_sizes))
    return group.collective("torch.distributed.all_to_all_single", [exchange], [output])


def _barrier(group: Group, tensor: Tensor) -> dist.Work:
    exchange = Exchange(group.nothing(), group.nothing())
    work = group.collective("torch.distributed.barrier", [exchange], [tensor])
    # HCCL's barrier also makes the host wait for the device.
    torch_npu.npu.synchronize(tensor.device)
    return work


def _send(group: Group, tensors: Tensors, dst: int) -> dist.Work:
    return group.point_to_point(tensors[0], dst, sending=True)


def _recv(group: Group, tensors: Tensors, src: int) -> dist.Work:
    return group.point_to_point(tensors[0], src, sending=False)


_KERNELS: dict[str, Callable[..., dist.Work]] = {
    "allreduce_": _all_reduce,
    "allreduce_coalesced_": _all_reduce,
    "reduce_": _reduce,
    "broadcast_": _broadcast,
    "allgather_": _all_gather,
    "_allgather_base_": _all_gather_into_tensor,
    "allgather_into_tensor_coalesced_": _all_gather_into_tensors,
    "reduce_scatter_": _reduce_scatter,
    "_reduce_scatter_base_": _reduce_scatter_tensor,
    "reduce_scatter_tensor_coalesced_": _reduce_scatter_tensors,
    "gather_": _gather,
    "scatter_": _scatter,
    "alltoall_": _all_to_all,
    "alltoall_base_": _all_to_all_single,
    "barrier": _barrier,
    "send": _send,
    "recv_": _recv,
}
# These are the names by which a user calls the operators that have no kernel here.
_MISSING = {
    "allgather_coalesced_": "all_gather_coalesced",
    "recv_any_source_": "recv without a source",
}


def _kernel(op: Any, function: Callable[..., dist.Work]) -> Callable[..., Any]:
    _, *wanted = inspect.signature(function).parameters
    names = [parameter.name for parameter in _compat.parameters_of(op)]

    def run(*args: Any, **kwargs: Any) -> Any:
        given = dict(zip(names, args, strict=False)) | kwargs
        group = _compat.npu_backend(given["process_group"])
        if not isinstance(group, Group):
            raise not_simulated(f"the back end {group.name()} for NPU tensors")
        work = _compat.boxed(function(group, **{name: given[name] for name in wanted}))
        # An operator that has two results also hands back its first argument.
        return work if _compat.result_count(op) == 1 else (args[0], work)

    return run


def replace_kernels() -> torch.library.Library:
    library = torch.library.Library("c10d", "IMPL")
    for name, op in _compat.operators_with_kernels("c10d", _compat.NPU_KEY):
        missing = refusal(f"torch.distributed.{_MISSING.get(name, name)}")
        kernel = _kernel(op, _KERNELS[name]) if name in _KERNELS else missing
        library.impl(name, kernel, _compat.NPU_KEY)
    _compat.replace_hccl(Group, lccl=refusal('the back end "lccl"'))
    return library

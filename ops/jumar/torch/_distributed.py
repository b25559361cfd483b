"""DTensors: each rank runs the kernel on its own shard."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

from jumar._operators import Tensors
from jumar._operators.call import Call


def is_distributed(tensor: Tensor) -> bool:
    """Tests the name, because importing the class is slow."""
    return type(tensor).__name__ == "DTensor"


def on_shards(call: Call, tensors: Tensors, compute: Callable[[Tensors], Tensors]) -> Tensors:
    """A shard must hold whole lines, so any other placement is first replicated."""
    from torch.distributed.tensor import DTensor, Partial, Replicate, Shard

    operator, x = call.operator, tensors[0]
    assert operator.layout.whole_axes is not None
    whole_axes = operator.layout.whole_axes(**operator.named(call.attributes))
    mesh, lines = x.device_mesh, [axis % x.ndim for axis in whole_axes]
    placements: list[Any] = [
        p if type(p) is Shard and p.dim not in lines else Replicate() for p in x.placements
    ]
    # Where the lines are shared out, each rank has only its part of a parameter's gradient.
    partial = [Partial() if type(p) is Shard else p for p in placements]
    shards: list[Tensor | None] = []
    for argument, tensor in zip(operator.tensors, tensors, strict=True):
        if tensor is None:
            shards.append(None)
        elif argument.role.is_shared:
            whole = _placed(tensor, [Replicate()] * mesh.ndim)
            shards.append(whole.to_local(grad_placements=partial))
        else:
            shards.append(_placed(tensor, placements).to_local())
    strides = _contiguous_strides(x.shape)
    return tuple(
        [
            DTensor.from_local(r.contiguous(), mesh, placements, shape=x.shape, stride=strides)
            for r in compute(tuple(shards))
        ]
    )


def _placed(tensor: Any, placements: list[Any]) -> Any:
    """Even a redistribution that moves nothing would reduce the gradient on its way back."""
    is_there = tuple(tensor.placements) == tuple(placements)
    return tensor if is_there else tensor.redistribute(placements=placements)


def _contiguous_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * max(shape[axis], 1)
    return tuple(strides)

"""Lets the tests that are written for host tensors run their operators on the NPU."""

import torch

from jumar.torch import _dispatch, _functions


def moved(tensor, device):
    """With the same strides and offset, in a copy of the whole storage."""
    storage = tensor.as_strided([tensor.untyped_storage().nbytes() // tensor.itemsize], [1], 0)
    return storage.to(device).as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


class Move(torch.autograd.Function):
    @staticmethod
    def forward(ctx, tensor, device):
        ctx.device = tensor.device
        return moved(tensor.detach(), device).detach()

    @staticmethod
    def backward(ctx, gradient):
        return Move.apply(gradient, ctx.device), None


def run(name, tensors, attributes):
    on_npu = tuple(None if t is None else Move.apply(t, "npu") for t in tensors)
    results = _dispatch.run(name, on_npu, attributes)
    if isinstance(results, tuple):
        return tuple(Move.apply(result, "cpu") for result in results)
    return Move.apply(results, "cpu")


def take_calls_to_the_npu(monkeypatch):
    monkeypatch.setattr(_functions, "run", run)

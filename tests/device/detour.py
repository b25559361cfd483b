"""Lets the tests that are written for host tensors run their operators on a device."""

from functools import partial

import torch

from jumar.torch import _dispatch, _functions, _losses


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


def run(device, name, tensors, attributes):
    on_device = tuple(None if t is None else Move.apply(t, device) for t in tensors)
    results = _dispatch.run(name, on_device, attributes)
    if isinstance(results, tuple):
        return tuple(Move.apply(result, "cpu") for result in results)
    return Move.apply(results, "cpu")


def take_calls_to(device, monkeypatch):
    for module in (_functions, _losses):
        monkeypatch.setattr(module, "run", partial(run, device))

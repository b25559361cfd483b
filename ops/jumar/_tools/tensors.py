"""Turns NumPy's arrays into a framework's tensors. The framework is imported only then."""

from typing import Any

import numpy as np

from jumar._operators import Tensors
from jumar.reference._arrays import Array, cast


def as_tuple(results: Any) -> Tensors:
    return results if isinstance(results, tuple) else (results,)


def _portable(array: Array) -> Array:
    """The frameworks do not read NumPy's bfloat16."""
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def to_torch(array: Array, device: str = "cpu") -> Any:
    import torch

    return torch.tensor(_portable(array), dtype=getattr(torch, array.dtype.name)).to(device)


def to_mindspore(array: Array) -> Any:
    import mindspore

    return mindspore.Tensor(np.array(_portable(array)), getattr(mindspore, array.dtype.name))


def to_numpy(tensor: Any) -> Array:
    """Takes a tensor of torch or MindSpore, on any device."""
    dtype = str(tensor.dtype).lower().removeprefix("torch.")
    if hasattr(tensor, "asnumpy"):
        return cast((tensor.float() if dtype == "bfloat16" else tensor).asnumpy(), dtype)
    host = tensor.detach().cpu()
    return cast((host.float() if dtype == "bfloat16" else host).numpy(), dtype)

"""Turns NumPy's arrays into a framework's tensors. The framework is imported only then."""

from typing import Any

import numpy as np

from jumar._operators import Tensors
from jumar.reference._arrays import Array


def as_tuple(results: Any) -> Tensors:
    return results if isinstance(results, tuple) else (results,)


def to_torch(array: Array, device: str = "cpu") -> Any:
    import torch

    return torch.tensor(array.astype(np.float32), dtype=getattr(torch, array.dtype.name)).to(device)


def to_mindspore(array: Array) -> Any:
    import mindspore

    return mindspore.Tensor(array.astype(np.float32), getattr(mindspore, array.dtype.name))

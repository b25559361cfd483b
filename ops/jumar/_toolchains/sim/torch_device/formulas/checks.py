"""These checks let a formula refuse a call. The caller adds the operator's name to the message."""

from collections.abc import Collection

import torch
from torch import Tensor

HALVES = (torch.float16, torch.bfloat16)
FLOATS = (torch.float32, *HALVES)


class NotSimulatedError(Exception):
    """A device may take the call. The message completes "is not simulated with"."""


class RefusedError(Exception):
    """The operator's documents rule the call out."""


def require(condition: bool, reason: str) -> None:
    if not condition:
        raise RefusedError(reason)


def require_one_of(name: str, value: object, choices: Collection[object]) -> None:
    listed = ", ".join(map(repr, dict.fromkeys(choices)))
    require(value in choices, f"{name} must be one of {listed}, and is {value!r}")


def require_floats(**tensors: Tensor) -> None:
    """Requires that the tensors share one of the three floating-point types."""
    (first_name, first), *others = tensors.items()
    require_one_of(f"the dtype of {first_name}", first.dtype, FLOATS)
    for name, tensor in others:
        require(
            tensor.dtype == first.dtype,
            f"{name} must have the dtype of {first_name}, {first.dtype}, and has {tensor.dtype}",
        )


def require_shape(name: str, tensor: Tensor, *shapes: tuple[int, ...]) -> None:
    listed = " or ".join(str(list(shape)) for shape in dict.fromkeys(shapes))
    require(tensor.shape in shapes, f"{name} must have shape {listed}, not {list(tensor.shape)}")


def require_broadcasts(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    pairs = zip(reversed(tensor.shape), reversed(shape), strict=False)
    require(
        tensor.dim() <= len(shape) and all(size in (1, whole) for size, whole in pairs),
        f"{name} has shape {list(tensor.shape)}, which does not broadcast to {list(shape)}",
    )

"""What a swapped GroupNorm does that the other norms do not, such as keeping torch's layout."""

import itertools
from functools import cache
from typing import Any

import torch
from torch import Tensor

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._operators.group_norm import MOST_GROUP_CHANNELS, channels_last_order
from jumar._swap.norm import Arithmetic, Norm
from jumar._swap.refusal import RefusalError
from jumar._swap.snapshot import Snapshot
from jumar.torch import _compat
from jumar.torch._dispatch import run
from jumar.torch._shapes import is_known, is_known_contiguous
from jumar.torch._swap.probing import in_a_thread


def builtin_norm(snapshot: Snapshot) -> Norm | None:
    """Describes a layer that has the unpatched code of `torch.nn.GroupNorm`."""
    settings, tensors = dict(snapshot.settings), dict(snapshot.shapes)
    groups, channels, eps = map(settings.get, ("num_groups", "num_channels", "eps"))
    if not (type(groups) is type(channels) is int and groups > 0 and type(eps) in (int, float)):
        return None
    if channels > groups * MOST_GROUP_CHANNELS:
        raise RefusalError(f"has groups of over {MOST_GROUP_CHANNELS} channels")
    if not snapshot.assume_plain(("weight", "bias"), ("num_groups", "eps")):
        return None
    weight, bias = (name if name in tensors else None for name in ("weight", "bias"))
    pairs = itertools.product(KERNEL_DTYPES, (*KERNEL_DTYPES, None))
    arithmetic = dict.fromkeys(pairs, Arithmetic(None, False))
    return Norm(
        True,
        None,
        1,
        weight,
        bias,
        eps,
        layout="channels_last",
        groups=groups,
        arithmetic=arithmetic,
    )


@cache
def _probe_layout(device: torch.device) -> bool:
    def find_out() -> bool:
        x = torch.zeros(2, 2, 2, 2, device=device).permute(0, 3, 1, 2)
        return not torch.group_norm(x, 1).is_contiguous()

    return device.type == "cpu" or in_a_thread(find_out)


@_compat.constant_result
def _torch_keeps_channels_last(device: torch.device) -> bool:
    """On other devices than the CPU, that depends on the releases of torch and of its plug-in."""
    return _probe_layout(device)


def _looks_channels_last(x: Tensor) -> bool:
    """This is torch's own test, in which the strides of axes of size 1 count too."""
    if x.ndim not in (4, 5) or x.stride(1) == 0:
        return False
    least = 0
    for axis in reversed(channels_last_order(x.ndim)):
        if x.stride(axis) < least or (axis == 0 and least == x.stride(1)):
            return False
        least = x.stride(axis) * x.shape[axis]
    return True


def takes(norm: Norm, x: Tensor) -> bool:
    """Says whether the layer would accept the input, and its result's layout is known."""
    if x.ndim < 2 or is_known(x.numel() <= norm.groups):
        return False
    if norm.shape is not None and x.shape[1] != norm.shape[0]:
        return False
    return norm.layout != "like_input" or is_known_contiguous(x)


def call(
    norm: Norm, x: Tensor, weight: Any, bias: Any, activation: str | None, out_dtype: Any
) -> Tensor:
    """Takes an input for which `takes` holds."""
    if not is_known_contiguous(x):
        is_last = norm.layout == "channels_last" and _looks_channels_last(x)
        if is_last and _torch_keeps_channels_last(x.device):
            x = x.movedim(1, -1).contiguous().movedim(-1, 1)
        else:
            x = x.contiguous()
    # An exported graph cannot tell the operator its result's dtype, so that follows from the input.
    if out_dtype is not None and out_dtype != x.dtype:
        x = x.float()
    dtype = out_dtype and x.dtype
    y: Tensor = run(
        "group_norm", (x, weight, bias), (norm.groups, norm.eps, activation, dtype, False)
    )
    return y if out_dtype is None or y.dtype == out_dtype else y.to(out_dtype)

"""The public loss functions."""

import torch
from torch import Tensor
from torch.nn.functional import linear

from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.losses import check_linear, check_linear_types, check_reduction, reduced
from jumar._runtime.backend import choice
from jumar._runtime.native import bit_mask
from jumar.torch import _arrays, _compat
from jumar.torch._chunked_loss import ChunkedLoss
from jumar.torch._devices import is_plain
from jumar.torch._dispatch import run
from jumar.torch._tensors import FLOATS, dtype_name, specs_of


def cross_entropy(
    logits: Tensor,
    labels: Tensor,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    softcap: float | None = None,
) -> Tensor:
    """The cross-entropy in float32, with the classes on the last axis."""
    check_reduction("cross_entropy", reduction)
    losses = run("cross_entropy", (logits, labels), (ignore_index, label_smoothing, softcap))
    loss: Tensor = reduced(_arrays, losses, labels, ignore_index, reduction)
    return loss


def autocast_for_linear(tensor: Tensor) -> Tensor:
    """Converts a tensor as autocast would for a matrix product."""
    device_type = tensor.device.type
    if tensor.dtype not in FLOATS or tensor.is_meta or not _compat.is_autocast_enabled(device_type):
        return tensor
    return tensor.to(torch.get_autocast_dtype(device_type))


def linear_cross_entropy(
    x: Tensor,
    weight: Tensor,
    labels: Tensor,
    bias: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    softcap: float | None = None,
) -> Tensor:
    """`cross_entropy` of x @ weight.T + bias, with only a chunk of those logits in memory."""
    name = "linear_cross_entropy"
    check_reduction(name, reduction)
    attributes = CROSS_ENTROPY.parse((ignore_index, label_smoothing, softcap), dtype_name, name)
    check_linear_types((x, weight, labels, bias), Tensor, "a torch.Tensor")
    given = {"x": x, "weight": weight, "labels": labels} | ({} if bias is None else {"bias": bias})
    for key, tensor in given.items():
        if tensor.device != x.device:
            raise ValueError(f"{name}: {key} must be on {x.device}, as x is, got {tensor.device}")
    x, weight = autocast_for_linear(x), autocast_for_linear(weight)
    bias = None if bias is None else autocast_for_linear(bias)
    check_linear(*specs_of((x, weight, labels, bias)))

    is_traced = _compat.is_transformed() or _compat.is_exporting() or torch.jit.is_tracing()
    has_kernels = x.dtype in FLOATS and all(is_plain(tensor) for tensor in given.values())
    if is_traced or not has_kernels or choice.name == "reference":
        losses = run("cross_entropy", (linear(x, weight, bias), labels), attributes)
        loss: Tensor = reduced(_arrays, losses, labels, ignore_index, reduction)
        return loss
    needs = [t is not None and t.requires_grad for t in (x, weight, bias)]
    wanted = bit_mask(needs) if torch.is_grad_enabled() else 0
    rows = x.reshape(labels.numel(), x.shape[-1]), weight, bias, labels.flatten()
    loss = ChunkedLoss.apply(*rows, *attributes, reduction, choice.name, wanted)  # type: ignore[no-untyped-call]
    return loss.reshape(labels.shape) if reduction == "none" else loss

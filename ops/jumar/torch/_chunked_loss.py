"""The loss of a linear head and its gradients, computed a chunk of rows at a time.

The gradient of a mean or a sum is known up to one factor. So the forward pass computes it while
each chunk's logits are there, and the backward pass only scales it. That saves a matrix product.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from jumar import _core
from jumar._operators import Tensors
from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.losses import chunks, reduced, training_chunks
from jumar._runtime.native import ALL_OUTPUTS, Bound, bind, run_on_host
from jumar.torch import _arrays, _compat, _devices
from jumar.torch._devices import is_plain
from jumar.torch._dispatch import run
from jumar.torch._kernel_ops import LIBRARY
from jumar.torch._tensors import TENSORS, dtype_name

# These are the bits of `wanted`.
_X, _WEIGHT, _BIAS = 1, 2, 4


# The CPU adds to a float32 sum of the weight's gradient this many elements at a time.
_SLAB_ELEMENTS = 1 << 21

# This runs the loss's forward kernel, or if told so its backward one, and returns the outputs.
LossKernels = Callable[[bool, Tensors], Any]


def _run_kernel(bound: Bound, backend: str, backward: bool, inputs: Tensors) -> Any:
    """On the CPU the gradient overwrites the logits, which nothing else reads."""
    if backward and inputs[1].is_cpu and backend != "sim" and bound.backward:
        return run_on_host(CROSS_ENTROPY, bound.backward, TENSORS, inputs, 1, False, inputs[1])
    return _devices.run(bound, backward, inputs, 1 if backward else ALL_OUTPUTS, backend)


def _add_product(total: Tensor | None, a: Tensor, b: Tensor, in_slabs: bool) -> Tensor:
    """Adds a @ b to a sum that is kept in float32 once it has several terms."""
    if total is None:
        return a @ b
    if a.dtype == torch.float32:
        return total.addmm_(a, b)
    total = total.float()
    # On the CPU, adding a narrower term first makes a float32 copy of it.
    step = max(1, _SLAB_ELEMENTS // max(1, b.shape[1])) if in_slabs else len(a)
    for first in range(0, len(a), step):
        total[first : first + step].add_(a[first : first + step] @ b)
    return total


def by_chunks(
    tensors: Tensors, kernels: LossKernels, wanted: int, is_on_cpu: bool
) -> tuple[Tensor, Tensor | None, Tensor | None, Tensor | None]:
    """Returns each row's loss, and the wanted gradients of x, the weight and the bias."""
    x, weight, bias, labels, dlosses = tensors
    losses: list[Any] = []
    dxs, dweight, dbias = [], None, None
    sizes = len(x), len(weight), x.shape[1]
    spans = training_chunks(*sizes, dtype_name(x.dtype)) if wanted & _WEIGHT else chunks(*sizes)
    for first, end in spans:
        rows, targets = x[first:end], labels[first:end]
        logits = linear(rows, weight, bias)
        loss, stats = kernels(False, (logits, targets))[:2]
        losses.append(loss)
        if wanted:
            logits = kernels(True, (dlosses[first:end], logits, targets, stats))[0]
        if wanted & _X:
            dxs.append(logits @ weight)
        if wanted & _WEIGHT:
            dweight = _add_product(dweight, logits.T, rows, is_on_cpu)
        if wanted & _BIAS:
            dbias = logits.sum(0) if dbias is None else dbias.float().add_(logits.sum(0))
        del logits
    sums = [None if total is None else total.to(x.dtype) for total in (dweight, dbias)]
    return torch.cat(losses), torch.cat(dxs) if dxs else None, sums[0], sums[1]


def _compute(*args: Any) -> Any:
    x, weight, bias, labels, dlosses, ignore_index, smoothing, softcap, backend, wanted = args
    kernels = partial(_run_kernel, bind(CROSS_ENTROPY, (ignore_index, smoothing, softcap)), backend)
    backends = {"npu": "ascend", "cuda": "cuda", "cpu": "sim" if backend == "sim" else "cpu"}
    _core.log_launch("linear_cross_entropy", backends[x.device.type], "chunks", False)
    with torch.autocast(x.device.type, enabled=False):
        # On a device, finding the rows that count would wait for the labels.
        counted = (labels != ignore_index).nonzero()[:, 0] if x.is_cpu else labels
        if len(counted) == len(labels):
            return by_chunks((x, weight, bias, labels, dlosses), kernels, wanted, x.is_cpu)
        picked = x[counted], weight, bias, labels[counted], dlosses[counted] if wanted else None
        losses, dx, dweight, dbias = by_chunks(picked, kernels, wanted, x.is_cpu)
    losses = losses.new_zeros(len(x)).index_copy_(0, counted, losses)
    dx = None if dx is None else x.new_zeros(x.shape).index_copy_(0, counted, dx)
    return losses, dx, dweight, dbias


def _fake(x: Tensor, weight: Tensor, bias: Any, *others: Any) -> Any:
    pairs = zip((x, weight, bias), (_X, _WEIGHT, _BIAS), strict=True)
    gradients = [t.new_empty(t.shape) if others[-1] & bit else None for t, bit in pairs]
    return x.new_empty(x.shape[0], dtype=torch.float32), *gradients


# As an operator, the loop stays out of a compiled graph, which could hold all chunks at once.
_NAME = LIBRARY.define(
    "_linear_cross_entropy(Tensor x, Tensor weight, Tensor? bias, Tensor labels, Tensor? dlosses, "
    "int ignore_index, float label_smoothing, float? softcap, str backend, int wanted) "
    "-> (Tensor, Tensor?, Tensor?, Tensor?)",
    tags=(torch.Tag.pt2_compliant_tag,),
)
for _key in ("CPU", "CUDA", "PrivateUse1"):
    LIBRARY.impl(_NAME, _compute, _key)
_OP = getattr(torch.ops.jumar, _NAME).default
torch.library.register_fake(_OP, _fake, lib=LIBRARY)


def _scaled(gradient: Tensor | None, factor: Tensor) -> Tensor | None:
    """Scales a saved gradient, in place unless another backward pass may read it."""
    if gradient is None:
        return None
    is_shared = torch.compiler.is_compiling() or _compat.is_graph_retained()
    if gradient.is_cpu:
        return gradient * factor if is_shared or not is_plain(factor) else gradient.mul_(factor)
    # On a device, a factor without axes would first be rounded to the gradient's dtype.
    out = torch.empty_like(gradient) if is_shared else gradient
    return torch.mul(gradient, factor.reshape(1), out=out)


class ChunkedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        ignore_index: int,
        smoothing: float,
        softcap: float | None,
        reduction: str,
        backend: str,
        wanted: int,
    ) -> Any:
        ctx.options = ignore_index, smoothing, softcap, backend
        ctx.reduction, ctx.wanted = reduction, wanted
        # In float16 the gradients would underflow without the loss scale, which comes later.
        ctx.is_early = reduction != "none" and x.dtype != torch.float16 and wanted != 0
        dlosses = _row_shares(labels, ignore_index, reduction) if ctx.is_early else None
        losses, *gradients = _OP(
            x, weight, bias, labels, dlosses, *ctx.options, wanted if ctx.is_early else 0
        )
        ctx.save_for_backward(x, weight, bias, labels, *gradients)
        return reduced(_arrays, losses, labels, ignore_index, reduction)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> Tensors:
        x, weight, bias, labels, *gradients = ctx.saved_tensors
        if ctx.is_early and not torch.is_grad_enabled():
            return *[_scaled(gradient, dy) for gradient in gradients], *[None] * 7
        dlosses = dy * _row_shares(labels, ctx.options[0], ctx.reduction)
        if not torch.is_grad_enabled():
            return *_OP(x, weight, bias, labels, dlosses, *ctx.options, ctx.wanted)[1:], *[None] * 7
        # A higher derivative needs a graph, which holds all the logits. Each input gets a view of
        # its own, since otherwise a tied weight would also be reached through x.
        views: list[Any] = [t if t is None else t.view_as(t) for t in (x, weight, bias)]
        losses = run("cross_entropy", (linear(*views), labels), ctx.options[:3])
        needed = [view for k, view in enumerate(views) if ctx.wanted >> k & 1]
        found = iter(torch.autograd.grad(losses, needed, dlosses, create_graph=True))
        return *[next(found) if ctx.wanted >> k & 1 else None for k in range(3)], *[None] * 7


def _row_shares(labels: Tensor, ignore_index: int, reduction: str) -> Tensor:
    """Returns the derivative of the reduction by each row's loss."""
    ones = torch.ones_like(labels, dtype=torch.float32)
    return ones / (labels != ignore_index).sum().clamp(min=1) if reduction == "mean" else ones

"""The public loss functions. They stay within the Python that MindSpore's graph compiler reads."""

import math
from functools import cache, lru_cache
from typing import Any

import mindspore
from mindspore import Tensor, nn, ops

from jumar._operators import Attributes, Spec
from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.losses import check_linear, check_linear_types, reduced, training_chunks
from jumar._operators.losses import check_reduction as _check_reduction
from jumar._runtime.backend import choice
from jumar.mindspore import _arrays, _compat
from jumar.mindspore._dispatch import (
    abstract_spec,
    backend_of_graph,
    dtype_name,
    first_gradient,
    run,
)

# A chunk has its first row, its end, and the function that gives its logits' gradient.
Chunk = tuple[int, int, Any]

_HALVES = mindspore.float16, mindspore.bfloat16
check_reduction = ops.constexpr(_check_reduction)


class _Reduction(nn.Cell):
    def construct(self, losses: Tensor, labels: Tensor, ignore_index: int, reduction: str) -> Any:
        return reduced(_arrays, losses.reshape(labels.shape), labels, ignore_index, reduction)


class _Concatenation(nn.Cell):
    def construct(self, *parts: Tensor) -> Tensor:
        return ops.cat(parts)


# Inside a float16 Cell, as under amp, MindSpore narrows each operator's inputs. A sum of losses
# would then overflow, and in PyNative a `cat` that narrows can give garbage.
_reduce = _Reduction(auto_prefix=False).to_float(mindspore.float32)
_concatenate = _Concatenation(auto_prefix=False).to_float(mindspore.float32)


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
    return _reduce(losses, labels, ignore_index, reduction)


class _ChunkedLoss(nn.Cell):
    """Gives each row's loss."""

    def __init__(self, attributes: Attributes, chunks: tuple[Chunk, ...]) -> None:
        super().__init__(auto_prefix=False)
        self.attributes, self.chunks = attributes, chunks
        self.project, self.gather = ops.MatMul(transpose_b=True), ops.MatMul(transpose_a=True)

    def construct(self, x: Tensor, weight: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
        parts: tuple[Tensor, ...] = ()
        for a, b, _ in self.chunks:
            logits = self.project(x[a:b], weight) + bias
            parts += (run("cross_entropy", (logits, labels[a:b]), self.attributes),)
        return _concatenate(*parts)


class _RecomputedLoss(_ChunkedLoss):
    """Its backward pass computes each chunk's logits again, so that none need be kept."""

    def bprop(
        self, x: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, out: Tensor, dout: Tensor
    ) -> Any:
        dxs, dweight, dbias = [], 0.0, 0.0
        for a, b, gradient in self.chunks:
            dlogits = gradient((self.project(x[a:b], weight) + bias, labels[a:b]), dout[a:b])
            dxs.append(ops.matmul(dlogits, weight))
            dweight = dweight + self.gather(dlogits, x[a:b]).float()
            dbias = dbias + dlogits.float().sum(0)
        return ops.cat(dxs), ops.cast(dweight, x.dtype), ops.cast(dbias, x.dtype), labels * 0


@lru_cache(maxsize=256)
def _chunked_loss(
    attributes: Attributes, specs: tuple[Any, ...], backend: str, _device: str
) -> nn.Cell:
    if any(size < 0 for spec in specs if spec for size in spec.shape):
        raise ValueError("linear_cross_entropy: a graph must know its sizes, to cut the chunks")
    check_linear(*specs)
    rows = math.prod(specs[2].shape)
    classes, width = specs[1].shape

    @cache
    def gradient_for(count: int) -> Any:
        chunk = Spec((count, classes), specs[0].dtype), Spec((count,), specs[2].dtype)
        return first_gradient(CROSS_ENTROPY, chunk, attributes, backend)

    chunks = [(a, b, gradient_for(b - a)) for a, b in training_chunks(rows, classes, width, None)]
    has_kernels = all(gradient for _, _, gradient in chunks)
    return (_RecomputedLoss if has_kernels else _ChunkedLoss)(attributes, tuple(chunks))


class _Planner(_compat.CompileTimePrimitive):
    """Checks a call, and gives its Cell."""

    def __call__(self, *args: Any) -> Any:
        specs = [
            Spec(t.shape, str(t.dtype).lower()) if isinstance(t, Tensor) else t for t in args[:4]
        ]
        return self._plan(specs, args[4:], choice.name)

    def value_in_graph(self, *abstracts: dict[str, Any]) -> Any:
        values = [abstract_spec(abstract) for abstract in abstracts]
        return self._plan(values[:4], tuple(values[4:]), backend_of_graph())

    def _plan(self, specs: list[Any], attributes: Attributes, backend: str) -> tuple[nn.Cell]:
        check_linear_types(tuple(specs), Spec, "a mindspore.Tensor")
        parsed = CROSS_ENTROPY.parse(attributes, dtype_name, "linear_cross_entropy")
        return (
            _chunked_loss(parsed, tuple(specs), backend, mindspore.get_context("device_target")),
        )


_planner = _Planner("JumarPlanLoss")


def _as_amp_casts(parameter: Any, x: Any) -> Any:
    """Under amp, a Dense layer keeps float32 parameters, and casts them to its input's dtype."""
    if isinstance(parameter, Tensor) and isinstance(x, Tensor):  # noqa: SIM102
        if parameter.dtype == mindspore.float32 and x.dtype in _HALVES:
            return ops.cast(parameter, x.dtype)
    return parameter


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
    check_reduction("linear_cross_entropy", reduction)
    weight, bias = _as_amp_casts(weight, x), _as_amp_casts(bias, x)
    cell = _planner(x, weight, labels, bias, ignore_index, label_smoothing, softcap)[0]
    offsets = ops.zeros(weight.shape[:1], x.dtype) if bias is None else bias
    losses = cell(x.reshape((-1, x.shape[-1])), weight, offsets, labels.reshape((-1,)))
    return _reduce(losses, labels, ignore_index, reduction)

"""The public loss functions. They stay within the Python that MindSpore's graph compiler reads."""

import math
from functools import lru_cache
from typing import Any

import mindspore
from mindspore import Tensor, nn, ops

from jumar._operators import Attributes, Spec
from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.losses import check_linear, check_linear_types, reduced, training_chunks
from jumar._operators.losses import check_reduction as _check_reduction
from jumar.mindspore import _arrays, _compat
from jumar.mindspore._dispatch import abstract_spec, dtype_name, run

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


class _RowLosses(nn.Cell):
    def __init__(self, attributes: Attributes) -> None:
        super().__init__(auto_prefix=False)
        self.attributes = attributes

    def construct(self, logits: Tensor, labels: Tensor) -> Tensor:
        return run("cross_entropy", (logits, labels), self.attributes)


class _ChunkedLoss(nn.Cell):
    """Gives each row's loss. Its backward pass computes each chunk's logits again."""

    def __init__(self, attributes: Attributes, bounds: tuple[tuple[int, int], ...]) -> None:
        super().__init__(auto_prefix=False)
        self.bounds, self.losses = bounds, _RowLosses(attributes)
        self.gradient = ops.GradOperation(sens_param=True)
        self.project, self.gather = ops.MatMul(transpose_b=True), ops.MatMul(transpose_a=True)

    def construct(self, x: Tensor, weight: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
        return _concatenate(
            *[self.losses(self.project(x[a:b], weight) + bias, labels[a:b]) for a, b in self.bounds]
        )

    def bprop(
        self, x: Tensor, weight: Tensor, bias: Tensor, labels: Tensor, out: Tensor, dout: Tensor
    ) -> Any:
        dxs, dweight, dbias = [], 0.0, 0.0
        for a, b in self.bounds:
            logits = self.project(x[a:b], weight) + bias
            # The graph compiler fails if a bprop uses the same Cell as its construct. With a
            # leading axis, this call is planned apart from that one, and gets a Cell of its own.
            batch = logits[None], labels[None, a:b], dout[None, a:b]
            dlogits = self.gradient(self.losses)(*batch)[0]
            dxs.append(ops.matmul(dlogits, weight))
            dweight = dweight + self.gather(dlogits, x[a:b]).float()
            dbias = dbias + dlogits.float().sum(0)
        return ops.cat(dxs), ops.cast(dweight, x.dtype), ops.cast(dbias, x.dtype), labels * 0


@lru_cache(maxsize=256)
def _chunked_loss(attributes: Attributes, specs: tuple[Any, ...]) -> nn.Cell:
    if any(size < 0 for spec in specs if spec for size in spec.shape):
        raise ValueError("linear_cross_entropy: a graph must know its sizes, to cut the chunks")
    check_linear(*specs)
    rows = math.prod(specs[2].shape)
    classes, width = specs[1].shape
    return _ChunkedLoss(attributes, tuple(training_chunks(rows, classes, width, None)))


class _Planner(_compat.CompileTimePrimitive):
    """Checks a call, and gives its Cell."""

    def __call__(self, *args: Any) -> Any:
        specs = [
            Spec(t.shape, str(t.dtype).lower()) if isinstance(t, Tensor) else t for t in args[:4]
        ]
        return self._plan(specs, args[4:])

    def value_in_graph(self, *abstracts: dict[str, Any]) -> Any:
        values = [abstract_spec(abstract) for abstract in abstracts]
        return self._plan(values[:4], tuple(values[4:]))

    def _plan(self, specs: list[Any], attributes: Attributes) -> tuple[nn.Cell]:
        check_linear_types(tuple(specs), Spec, "a mindspore.Tensor")
        parsed = CROSS_ENTROPY.parse(attributes, dtype_name, "linear_cross_entropy")
        return (_chunked_loss(parsed, tuple(specs)),)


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

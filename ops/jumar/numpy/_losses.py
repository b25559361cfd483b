"""The public loss functions."""

from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.losses import check_linear, check_reduction, chunks
from jumar.numpy._array import Array, device_of
from jumar.numpy._dispatch import run
from jumar.numpy._views import concatenate
from jumar.reference._oracle import dtype_name, specs_of


def _reduced(losses: Array, labels: Array, ignore_index: int, reduction: str) -> Array:
    if reduction == "mean":
        is_counted: Array = labels.astype("int64", copy=False) != ignore_index
        return losses.sum() / is_counted.sum(dtype="float32")
    return losses.sum() if reduction == "sum" else losses


def cross_entropy(
    logits: Array,
    labels: Array,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    softcap: float | None = None,
) -> Array:
    """The cross-entropy in float32, with the classes on the last axis."""
    check_reduction("cross_entropy", reduction)
    losses = run("cross_entropy", (logits, labels), (ignore_index, label_smoothing, softcap))
    return _reduced(losses, labels, ignore_index, reduction)


def linear_cross_entropy(
    x: Array,
    weight: Array,
    labels: Array,
    bias: Array | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    softcap: float | None = None,
) -> Array:
    """`cross_entropy` of x @ weight.T + bias, with only a chunk of those logits in memory."""
    name = "linear_cross_entropy"
    check_reduction(name, reduction)
    attributes = CROSS_ENTROPY.parse((ignore_index, label_smoothing, softcap), dtype_name, name)
    device_of(name, x=x, weight=weight, labels=labels, **({} if bias is None else {"bias": bias}))
    check_linear(*specs_of((x, weight, labels, bias)))
    rows, targets, losses = x.reshape(labels.size, x.shape[-1]), labels.reshape(-1), []
    for first, end in chunks(len(rows), weight.shape[0], weight.shape[1]):
        logits = rows[first:end] @ weight.T
        if bias is not None:
            logits += bias
        losses.append(run("cross_entropy", (logits, targets[first:end]), attributes))
    joined = concatenate(losses).reshape(labels.shape)
    return _reduced(joined, labels, ignore_index, reduction)

"""The public loss functions."""

import numpy as np

from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.losses import (
    check_linear,
    check_linear_types,
    check_reduction,
    chunks,
    reduced,
)
from jumar.reference import _arrays
from jumar.reference._arrays import Array
from jumar.reference._oracle import dtype_name, run, specs_of


def _reduced(losses: Array, labels: Array, ignore_index: int, reduction: str, like: Array) -> Array:
    with np.errstate(all="ignore"):
        loss = reduced(_arrays, losses.astype(np.float64), labels, ignore_index, reduction)
    return _arrays.cast(loss, "float64" if like.dtype == np.float64 else "float32")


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
    return _reduced(losses, labels, ignore_index, reduction, logits)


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
    check_linear_types((x, weight, labels, bias), np.ndarray, "a NumPy array")
    check_linear(*specs_of((x, weight, labels, bias)))
    rows, targets = x.reshape(labels.size, x.shape[-1]), labels.reshape(-1)
    columns, offsets = weight.astype(np.float64).T, 0 if bias is None else bias.astype(np.float64)
    losses = []
    for first, end in chunks(len(rows), len(weight), weight.shape[1]):
        logits = rows[first:end].astype(np.float64) @ columns + offsets
        losses.append(run("cross_entropy", (logits, targets[first:end]), attributes))
    joined = np.concatenate(losses).reshape(labels.shape)
    return _reduced(joined, labels, ignore_index, reduction, x)

"""The cross-entropy of each row of logits. losses.py builds the public functions on it."""

from typing import Any

from jumar._operators.arguments import Fraction, Integer, PositiveOrNone, Role, Tensor
from jumar._operators.declaration import Arrays, Definition, Examples, Operator, Spec, Specs
from jumar._operators.native import Kernel, Native

_NAN = float("nan")


def label_error(label: int, classes: int) -> IndexError:
    return IndexError(
        f"cross_entropy: labels must be from 0 to {classes - 1} or ignore_index, got {label}"
    )


def _infer(logits: Spec, labels: Spec, **_: Any) -> Specs:
    if not logits.shape or logits.shape[-1] < 1:
        raise ValueError(f"logits must have classes on their last axis, got shape {logits.shape}")
    rows = logits.shape[:-1]
    if labels.shape != rows:
        raise ValueError(
            f"labels must have the shape of the other axes of logits, {rows}, got {labels.shape}"
        )
    dtype = "float64" if logits.dtype == "float64" else "float32"
    return Spec(rows, dtype), Spec((2, *rows), "float32")


def _tanh(arrays: Arrays, x: Any) -> Any:
    """Its error is absolute, as that of the kernels' is."""
    return arrays.sigmoid(2.0 * x) - arrays.sigmoid(-2.0 * x)


def _log_terms(arrays: Arrays, logits: Any, softcap: float | None) -> tuple[Any, Any]:
    """Returns the capped logits less their maximum, and the log of the sum of their powers."""
    z = logits if softcap is None else softcap * _tanh(arrays, logits / softcap)
    shifted = z - arrays.constant(arrays.largest(z, (-1,)))
    return shifted, arrays.log(arrays.total(arrays.exp(shifted), (-1,), True))


def _only_where_valid(
    arrays: Arrays, values: Any, labels: Any, classes: int, ignore_index: int
) -> Any:
    labels = labels[..., None]
    values = arrays.where((labels < 0) | (labels >= classes), _NAN, values)
    return arrays.where(labels == ignore_index, 0.0, values)


def _formula(
    arrays: Arrays,
    logits: Any,
    labels: Any,
    ignore_index: int,
    label_smoothing: float,
    softcap: float | None,
) -> Any:
    classes = logits.shape[-1]
    is_label = arrays.one_hot(labels, classes, ignore_index)
    shifted, log_sum = _log_terms(arrays, logits, softcap)
    picked = arrays.total(arrays.where(is_label, shifted, 0.0), (-1,), True)
    losses = log_sum - (1.0 - label_smoothing) * picked
    if label_smoothing:
        losses = losses - label_smoothing * arrays.mean(shifted, (-1,))
    return _only_where_valid(arrays, losses, labels, classes, ignore_index)[..., 0]


def _gradient(
    arrays: Arrays,
    dlosses: Any,
    logits: Any,
    labels: Any,
    ignore_index: int,
    label_smoothing: float,
    softcap: float | None,
) -> Any:
    classes = logits.shape[-1]
    shifted, log_sum = _log_terms(arrays, logits, softcap)
    excess = arrays.exp(shifted - log_sum) - label_smoothing / classes
    is_label = arrays.one_hot(labels, classes, ignore_index)
    dlogits = arrays.where(is_label, excess - (1.0 - label_smoothing), excess) * dlosses[..., None]
    if softcap is not None:
        share = _tanh(arrays, logits / softcap)
        dlogits = dlogits * (1.0 - share * share)
    return _only_where_valid(arrays, dlogits, labels, classes, ignore_index), None


CROSS_ENTROPY = Operator(
    name="cross_entropy",
    arguments=(
        Tensor("logits"),
        Tensor("labels", Role.INDEX),
        Integer("ignore_index", -100, keyword_only=True),
        Fraction("label_smoothing", 0.0, keyword_only=True),
        PositiveOrNone("softcap", None, keyword_only=True),
    ),
    definition=Definition(_formula, _gradient, _infer),
    native=Native(
        "CrossEntropy",
        (
            Kernel("cross_entropy", "cross_entropy", "Loss", "logits labels losses stats"),
            Kernel(
                "cross_entropy_backward",
                "cross_entropy",
                "Loss",
                "dlosses logits labels stats dlogits",
            ),
        ),
    ),
    outputs=(Tensor("losses", dtypes=("float32",)), Tensor("stats", Role.STATISTIC)),
    examples=Examples(
        edge_case=(("ignore_index", 1), ("label_smoothing", 0.1), ("softcap", 2.0)),
        shapes=lambda shape, **_: {"labels": shape[:-1]},
        # These are tokens x vocabulary, for ImageNet, BERT, Llama 2, SmolLM2, GPT-2, Llama 3,
        # Qwen3 and Gemma 3.
        timed_shapes=(
            *((256, 1000), (128, 30522), (512, 32000), (1024, 49152)),
            *((1024, 50257), (256, 128256), (256, 151936), (128, 262144)),
        ),
    ),
    unreduced_by=(("reduction", "none"),),
)

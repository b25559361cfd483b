"""What the front ends' loss functions share: their checks, their chunks and their reductions."""

from typing import Any

from jumar._operators.arguments import check_dtype
from jumar._operators.declaration import Arrays, Spec, Tensors

# A chunk of the logits may always hold this many elements, or this many rows.
_LEAST_ELEMENTS, _LEAST_ROWS = 1 << 22, 256


def check_reduction(name: str, reduction: Any) -> None:
    if not isinstance(reduction, str) or reduction not in ("mean", "sum", "none"):
        raise ValueError(f"{name}: reduction must be 'mean', 'sum' or 'none', got {reduction!r}")


def reduced(arrays: Arrays, losses: Any, labels: Any, ignore_index: int, reduction: str) -> Any:
    """As in torch, a mean is over the rows that are not ignored, and is NaN if there are none."""
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    return losses.sum() / arrays.cast(labels != ignore_index, "float32").sum()


def check_linear_types(tensors: Tensors, accepted: Any, description: str) -> None:
    for name, value in zip(("x", "weight", "labels", "bias"), tensors, strict=True):
        if not isinstance(value, accepted) and not (value is None and name == "bias"):
            raise TypeError(
                f"linear_cross_entropy: {name} must be {description}, got {type(value).__name__}"
            )


def check_linear(x: Any, weight: Any, labels: Any, bias: Spec | None) -> None:
    """Takes the tensors' Specs."""
    try:
        check_dtype("x", x.dtype)
        check_dtype("labels", labels.dtype, ("int64", "int32"))
        for name, spec in (("weight", weight), ("bias", bias)):
            if spec is not None and spec.dtype != x.dtype:
                raise TypeError(f"{name} must be {x.dtype}, as x is, got {spec.dtype}")
        if len(weight.shape) != 2 or weight.shape[0] < 1 or x.shape[-1:] != weight.shape[1:]:
            raise ValueError(
                f"weight must have a row for each class, as wide as x of shape {x.shape}, "
                f"got shape {weight.shape}"
            )
        if bias is not None and bias.shape != weight.shape[:1]:
            raise ValueError(f"bias must have the shape {weight.shape[:1]}, got {bias.shape}")
        if labels.shape != x.shape[:-1]:
            raise ValueError(
                f"labels must have the shape of the other axes of x, {x.shape[:-1]}, "
                f"got {labels.shape}"
            )
    except (TypeError, ValueError) as error:
        raise type(error)(f"linear_cross_entropy: {error}") from None


def _even_chunks(rows: int, classes: int, allowed: int) -> list[tuple[int, int]]:
    most = max(_LEAST_ROWS, _LEAST_ELEMENTS // classes, allowed)
    count = max(1, -(-rows // most))
    return [(rows * k // count, rows * (k + 1) // count) for k in range(count)]


def chunks(rows: int, classes: int, width: int) -> list[tuple[int, int]]:
    """Cuts the rows into even chunks, and returns the first and the end of each."""
    return _even_chunks(rows, classes, width // 2)


def training_chunks(
    rows: int, classes: int, width: int, dtype: str | None
) -> list[tuple[int, int]]:
    """Does the same for a call that also computes the weight's gradient.

    In 16 bits, several chunks need a separate float32 sum of it, and a pass over that for each. A
    chunk's logits may then take as much memory as that sum, since less would save little.
    """
    return _even_chunks(rows, classes, width // 2 if dtype == "float32" else 2 * width)

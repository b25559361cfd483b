"""Adds up the modelled time of the linear loss: our kernels on each chunk, and the products."""

from collections import Counter
from typing import NamedTuple

from jumar._operators.losses import chunks, training_chunks
from jumar._tools.linear_loss import LinearLossCase
from jumar._tools.timing.chips import PRODUCT_SHARE, figures_of, peak_flops_per_us
from jumar._tools.timing.model import copy_us, plan_of, time_us


class LinearLossProfile(NamedTuple):
    chunks: int
    chunk_rows: int  # No chunk has more.
    kernels_us: float
    products_us: float


def profile(case: LinearLossCase, backward: bool, chip_name: str) -> LinearLossProfile:
    """With `backward` it covers the loss and both gradients, which one pass computes together."""
    (tokens, width, classes), chip = case.shape, figures_of(chip_name)
    sizes = tokens, classes, width
    spans = training_chunks(*sizes, case.dtype) if backward else chunks(*sizes)
    counts, kernels_us, products_us = Counter(end - first for first, end in spans), 0.0, 0.0
    for rows, count in counts.items():
        for is_backward in (False, True)[: 1 + backward]:
            plan = plan_of(case.loss_of(rows), is_backward, int(chip["cores"]), chip=chip_name)
            kernels_us += count * time_us(plan, chip)
        peak = PRODUCT_SHARE * peak_flops_per_us(chip, case.dtype)
        size = 4 if case.dtype == "float32" else 2
        memory_us = copy_us((rows + classes) * width * size, rows * classes * size, chip)
        product_us = max(2 * rows * width * classes / peak, memory_us)
        products_us += count * (3 if backward else 1) * product_us
    return LinearLossProfile(len(spans), max(counts), kernels_us, products_us)

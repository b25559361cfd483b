"""Estimates what a swap would gain on an Ascend chip, with no device and no weights."""

import sys

from jumar._swap import arguments_of
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools.estimate.report import Estimate
from jumar._tools.timing.chips import chip_names


def estimate(
    model: object, example_inputs: object, *, chip: str | None = None, backward: bool = False
) -> Estimate:
    """Model one call of a torch model on an Ascend chip, unswapped and swapped. Returns a report.

    The model runs on fake tensors, so it may be on the meta device, and is left as it is. The swap
    is that of `swap(model, fuse_loss=True)`, and `example_inputs` is as for `swap`. With
    `backward`, the call includes the gradients of the output's `loss`, or else of its first tensor.

    Every figure is modelled, and none is measured.
    """
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(model, torch.nn.Module):
        raise TypeError(
            f"jumar.estimate: model must be a torch.nn.Module, got {type(model).__name__}"
        )
    if not isinstance(backward, bool):
        raise TypeError(f"jumar.estimate: backward must be True or False, got {backward!r}")
    if chip not in (None, *chip_names()):
        raise ValueError(
            f"jumar.estimate: chip must be one of {', '.join(chip_names())}, got {chip!r}"
        )
    from jumar._tools.estimate.costs import Costs
    from jumar._tools.estimate.tracing import trace_both

    costs = Costs(chip or DEFAULT_CHIP)
    unswapped, swapped = trace_both(model, *arguments_of(example_inputs), backward, costs)
    return Estimate(costs.chip_name, unswapped, swapped, tuple(sorted(costs.not_modelled)))

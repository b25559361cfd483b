"""Implements `jumar check` and `jumar profile` for the linear loss, which has no declaration."""

import argparse
import importlib

from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend.autoload import import_torch
from jumar._toolchains.ascend.build import Build
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools import linear_loss
from jumar._tools.cli import devices
from jumar._tools.linear_loss.profile import profile
from jumar._tools.output import CommandError, require_package, show, show_json, with_progress
from jumar._tools.timing.chips import PRODUCT_SHARE, caveat, model_error
from jumar._verify.cases import checked_options
from jumar._verify.checks import Row

# The second is cut into two chunks.
_CHECKED_SHAPES = ((37, 64, 1000), (300, 16, 20001))


def check_rows(arguments: argparse.Namespace) -> tuple[list[Row], list[Build]]:
    require_package("torch")
    # The check needs the backward kernel, because one pass computes the loss and its gradients.
    builds = devices.npu_builds(arguments, ["torch_npu"], suits_310p=False)
    import_torch()
    import torch

    from jumar._tools.linear_loss.check import check

    if builds:
        importlib.import_module("torch_npu")
    backends = ["cpu", "sim"] * (arguments.device in (None, "cpu")) + ["ascend"] * bool(builds)
    if arguments.device in (None, "cuda") and torch.cuda.is_available():
        backends += ["cuda"] * bool(devices.cuda_candidate(arguments))
    variants = [tuple(arguments.option)] if arguments.option else checked_options(CROSS_ENTROPY)
    cases = linear_loss.cases(
        arguments.shapes or _CHECKED_SHAPES, arguments.dtype or KERNEL_DTYPES, variants
    )
    rows = [row for case in with_progress(cases, "Checking") for row in check(case, backends)]
    return rows, builds


def run_profile(arguments: argparse.Namespace) -> int:
    case = linear_loss.LinearLossCase(arguments.shape, arguments.dtype, tuple(arguments.option))
    if arguments.warm or arguments.trace or arguments.plot:
        raise CommandError(
            f"--warm, --trace and --plot are for one kernel, and {case.name} has several. "
            "Cure: profile cross_entropy on a chunk's logits."
        )
    chip = arguments.chip or DEFAULT_CHIP
    result = profile(case, arguments.backward, chip)
    total_us = result.kernels_us + result.products_us
    if arguments.json:
        call = {"op": case.label, "shape": case.shape_text, "dtype": case.dtype}
        basis = {"chip": chip, "basis": "modelled", "model_error": model_error()}
        show_json(
            call
            | {"backward": arguments.backward, **basis, "time_us": total_us, **result._asdict()}
        )
        return 0
    show(
        f"{case}{' with its gradients' * arguments.backward} on the {chip}: "
        f"{total_us:.0f} us modelled.",
        f"Jumar's kernels take {result.kernels_us:.0f} us, as cross_entropy on {result.chunks} "
        f"chunks of up to {result.chunk_rows}x{case.shape[-1]} logits.",
        f"The framework's matrix products take {result.products_us:.0f} us, at an assumed "
        f"{PRODUCT_SHARE:.0%} of the chip's peak. Adding up the chunks' gradients is left out.",
        caveat(),
    )
    return 0

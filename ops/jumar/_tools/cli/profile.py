"""Show where a call's time goes on an Ascend chip, by the timing model."""

import argparse
from dataclasses import asdict
from pathlib import Path

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools import linear_loss
from jumar._tools.cli import selection
from jumar._tools.linear_loss.profile import profile as profile_linear_loss
from jumar._tools.output import (
    CommandError,
    check_plot_path,
    check_writable,
    new_table,
    show,
    show_json,
)
from jumar._tools.timing import timeline
from jumar._tools.timing.advice import Advice, advise
from jumar._tools.timing.chips import PRODUCT_SHARE, Figures, caveat, figures_of, model_error
from jumar._tools.timing.profile import LaunchProfile, Profile, in_turn, profile

EXAMPLE = "jumar profile layer_norm 2048x4096 --dtype float16 --chip Ascend910B1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_call_arguments(parser)
    parser.add_argument("shape", type=selection.shape, metavar="SHAPE", help="such as 2048x4096")
    parser.add_argument(
        "--dtype", choices=KERNEL_DTYPES, default="float16", help="float16 by default"
    )
    parser.add_argument(
        "--warm", action="store_true", help="with the caches as the same call left them, not cold"
    )
    parser.add_argument("--trace", type=Path, metavar="FILE", help="write a timeline for Perfetto")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the pipeline (.png, .svg, .pdf)"
    )


def _size(count: int) -> str:
    return f"{count / 2**20:.2f} MiB" if count >= 2**20 else f"{count / 2**10:.1f} KiB"


def _column(launch: LaunchProfile, chip: Figures) -> dict[str, str]:
    return {
        "modelled time": f"{launch.time_us:.2f} us",
        "cores": f"{launch.cores} of {chip['cores']:.0f}",
        **({"tile": "x".join(map(str, launch.tile))} if launch.tile else {}),
        **{f"knob {name}": str(value) for name, value in launch.knobs.items()},
        "UB of a core": f"{launch.ub_bytes / 2**10:.0f} of {chip['ub_kib']:.0f} KiB",
        "loaded": _size(launch.loaded_bytes),
        "stored": _size(launch.stored_bytes),
        **{f"{pipe} pipe busy": f"{share:.0%}" for pipe, share in launch.pipe_busy.items()},
        "HBM busy": f"{launch.hbm_busy:.0%}",
    }


def _show(title: str, result: Profile, advice: Advice, chip: Figures) -> None:
    table = new_table("", ["kernel"], [launch.kernel for launch in result.launches])
    columns = [_column(launch, chip) for launch in result.launches]
    for name in dict.fromkeys(name for column in columns for name in column):
        table.add_row(name, *(column.get(name, "") for column in columns))
    show(
        f"{title}: {result.time_us:.2f} us modelled, with strategy {result.variant}.",
        f"That is {result.roofline_share:.0%} of the roofline: a plain copy of the same "
        f"{_size(result.least_bytes)} takes {result.roofline_us:.2f} us.",
        table,
        f"Bottleneck: {advice.bottleneck}",
        f"To try: {advice.suggestion}",
        caveat(),
    )


def _run_linear_loss(arguments: argparse.Namespace) -> int:
    case = linear_loss.LinearLossCase(arguments.shape, arguments.dtype, tuple(arguments.option))
    if arguments.warm or arguments.trace or arguments.plot:
        raise CommandError(
            f"--warm, --trace and --plot are for one kernel, and {case.name} has several. "
            "Cure: profile cross_entropy on a chunk's logits."
        )
    chip = arguments.chip or DEFAULT_CHIP
    try:
        result = profile_linear_loss(case, arguments.backward, chip)
    except ValueError as error:
        raise CommandError(str(error)) from error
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


def run(arguments: argparse.Namespace) -> int:
    if arguments.op == linear_loss.NAME:
        return _run_linear_loss(arguments)
    case, kernels = selection.calls(arguments, arguments.shape, arguments.dtype)
    if arguments.trace:
        check_writable("--trace", arguments.trace)
    if arguments.plot:
        check_plot_path(arguments.plot)
    name = arguments.chip or DEFAULT_CHIP
    chip, wants_timeline = figures_of(name), bool(arguments.trace or arguments.plot)
    try:
        result = in_turn(
            [
                profile(*kernel, chip, warm=arguments.warm, timeline=wants_timeline, chip_name=name)
                for kernel in kernels
            ]
        )
    except ValueError as error:
        raise CommandError(str(error)) from error
    except RuntimeError as error:  # The simulator found a fault in the kernel.
        raise CommandError(str(error), status=1) from error
    advice, l2 = advise(result, chip), "warm" if arguments.warm else "cold"
    title = f"{case}{' backward' * arguments.backward} on the {name}, L2 {l2}"
    if arguments.trace:
        timeline.write_trace(result, f"{title}. {caveat()}", arguments.trace)
    if arguments.plot:
        timeline.plot(result, f"{title}\n{caveat()}", arguments.plot)
    called = [str(each) for each, _ in kernels if arguments.backward and case.operator.custom]
    if not arguments.json:
        if called:
            show(
                f"The gradient calls {', '.join(called)}. The framework's operations are left out."
            )
        _show(title, result, advice, chip)
        return 0
    show_json(
        {
            "op": case.label,
            "shape": case.shape_text,
            "dtype": case.dtype,
            "backward": arguments.backward,
            **({"calls": called} if called else {}),
            "chip": name,
            "l2": l2,
            "basis": "modelled",
            "model_error": model_error(),
            "time_us": result.time_us,
            "roofline_us": result.roofline_us,
            "roofline_share": result.roofline_share,
            "variant": result.variant,
            "least_bytes": result.least_bytes,
            **advice._asdict(),
            "launches": [asdict(launch) for launch in result.launches],
        }
    )
    return 0

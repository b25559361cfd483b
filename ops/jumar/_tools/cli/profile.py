"""Show where a call's time goes on an Ascend chip, by the timing model."""

import argparse
from dataclasses import asdict
from pathlib import Path

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools import linear_loss
from jumar._tools.cli import linear_loss_commands, selection
from jumar._tools.output import (
    as_command_errors,
    check_plot_path,
    check_writable,
    new_table,
    show,
    show_json,
)
from jumar._tools.timing import timeline
from jumar._tools.timing.advice import Advice, advise
from jumar._tools.timing.chips import Figures, caveat, figures_of, model_error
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


def run(arguments: argparse.Namespace) -> int:
    if arguments.op == linear_loss.NAME:
        with as_command_errors():
            return linear_loss_commands.run_profile(arguments)
    case, kernels = selection.calls(arguments, arguments.shape, arguments.dtype)
    if arguments.trace:
        check_writable("--trace", arguments.trace)
    if arguments.plot:
        check_plot_path(arguments.plot)
    name = arguments.chip or DEFAULT_CHIP
    chip, wants_timeline = figures_of(name), bool(arguments.trace or arguments.plot)
    with as_command_errors():
        result = in_turn(
            [
                profile(*kernel, chip, warm=arguments.warm, timeline=wants_timeline, chip_name=name)
                for kernel in kernels
            ]
        )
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

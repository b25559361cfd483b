"""Search for faster Ascend tilings of some shapes, and keep them in the tuning file."""

import argparse
from dataclasses import asdict
from pathlib import Path

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._tools.cli import devices, selection
from jumar._tools.cli.operators import one_named
from jumar._tools.output import (
    SIMULATED_BASIS,
    CommandError,
    as_command_errors,
    new_table,
    show,
    show_json,
    with_progress,
)
from jumar._tools.timing import tuning_file
from jumar._tools.timing.chips import caveat, model_error
from jumar._tools.timing.evaluators import (
    NO_GRAPHS_ON_310P,
    DeviceEvaluator,
    Evaluator,
    ModelEvaluator,
)
from jumar._tools.timing.tuner import Outcome, tune

EXAMPLE = "jumar tune layer_norm 256x1024 8x131072 --dtype float16"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_call_arguments(parser)
    parser.add_argument(
        "shapes", nargs="+", type=selection.shape, metavar="SHAPE", help="such as 2048x4096"
    )
    parser.add_argument(
        "--dtype",
        action="append",
        choices=KERNEL_DTYPES,
        help="may be repeated; float16 by default",
    )
    parser.add_argument(
        "--device",
        choices=("model", "ascend"),
        help="time in the model, or on the NPU, which by default is used if there is a real one",
    )
    parser.add_argument("--dry-run", action="store_true", help="report, and store nothing")


def _evaluator(arguments: argparse.Namespace) -> tuple[Evaluator, bool]:
    """Returns what will time and check the tilings, and whether that is a simulated device."""
    if arguments.chip and arguments.device == "ascend":
        raise CommandError("--chip names a chip to model. Cure: drop it, or --device ascend.")
    numpy_only = one_named(arguments.op).numpy_only
    if numpy_only and arguments.device == "ascend":
        raise CommandError(f"{arguments.op} is tuned only in the model. Cure: drop --device.")
    if arguments.device != "model" and not arguments.chip and not numpy_only:
        for build in devices.npu_builds(arguments, ["torch_npu"]):
            if arguments.device or not build.cann.simulated:
                if build.is_310p:
                    raise CommandError(f"a 310P cannot be tuned: {NO_GRAPHS_ON_310P}")
                return DeviceEvaluator(build.chip), build.cann.simulated
    return ModelEvaluator(arguments.chip or DEFAULT_CHIP), False


def _show(outcomes: list[Outcome], title: str, path: Path | None) -> None:
    table = new_table(title, ["call", "strategy", ""], ["default", "before", "best", "tried"])
    for o in outcomes:
        times = (f"{time:.2f}" for time in (o.default_us, o.before_us, o.best_us))
        table.add_row(o.case, o.variant, o.action, *times, str(o.tried))
    show(table, *(f"{o.case}: {fault}" for o in outcomes for fault in o.faults))
    for o in (outcome for outcome in outcomes if outcome.action in ("stored", "found")):
        for key, knobs in o.entries.items():
            settings = " ".join(f"{name}={value}" for name, value in knobs.items())
            show(f"{key}: {settings or 'the default tiling'}")
    stored = sum(outcome.action == "stored" for outcome in outcomes)
    show(f"{stored} of {len(outcomes)} stored in {path}." if stored else "Nothing was stored.")


def run(arguments: argparse.Namespace) -> int:
    kernels = [
        kernel
        for shape in arguments.shapes
        for dtype in arguments.dtype or ["float16"]
        for kernel in selection.calls(arguments, shape, dtype)[1]
    ]
    evaluator, simulated = _evaluator(arguments)
    path = None if arguments.dry_run or simulated else tuning_file.default_path()
    try:
        if path:
            tuning_file.read(path)  # A damaged file should fail before the search.
        with as_command_errors():
            outcomes = [
                tune(*kernel, evaluator, path) for kernel in with_progress(kernels, "Tuning")
            ]
    except tuning_file.UnusableFileError as error:
        raise CommandError(
            f"{error}. It was left as it is. "
            "Cure: mend it and save it as UTF-8, move it away, or set JUMAR_TUNING_FILE to another."
        ) from error

    modelled = evaluator.basis == tuning_file.MODELLED
    if arguments.json:
        show_json(
            {
                "basis": "simulated" if simulated else evaluator.basis,
                "chip": evaluator.chip,
                "model_error": model_error() if modelled else None,
                "file": path and str(path),
                "cases": [asdict(outcome) for outcome in outcomes],
            }
        )
    else:
        basis = SIMULATED_BASIS if simulated else f"{evaluator.basis} on the {evaluator.chip}"
        _show(outcomes, f"Microseconds, {basis}", path)
        if modelled:
            show(caveat())
    return int(any(outcome.faults for outcome in outcomes))

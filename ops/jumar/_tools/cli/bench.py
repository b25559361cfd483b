"""Time the kernels against their peers: four frameworks on the CPU, and torch's on a device."""

import argparse
import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jumar._operators import OPERATORS
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend.autoload import import_torch
from jumar._tools import linear_loss
from jumar._tools.bench.contention import BUSY
from jumar._tools.cli import devices, selection
from jumar._tools.cli.machine import describe_machine
from jumar._tools.cli.operators import named
from jumar._tools.output import (
    SIMULATED_BASIS,
    CommandError,
    check_plot_path,
    require_package,
    show,
    show_json,
    with_progress,
)
from jumar._tools.peers import peers_of

EXAMPLE = "jumar bench layer_norm 2048x4096 --dtype float16 --plot speed.png"

_PEERS = ("eager", "compile", "onnxruntime", "mindspore")
_GPU_PEERS = ("eager", "compile")
_QUICK_SHAPES = ((16, 768), (4096, 768))
_FULL_SHAPES = (
    *((1, 4096), (16, 768), (256, 1024), (4096, 768)),
    *((2048, 4097), (65536, 64), (8, 131072), (8192, 4096)),
)
# These are tokens x width x vocabulary, for SmolLM2-135M and GPT-2.
_LINEAR_LOSS_SHAPES = ((1024, 576, 49152), (2048, 768, 50257))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser, [*OPERATORS, linear_loss.NAME])
    devices.add_device_argument(parser)
    parser.add_argument("--backward", action="store_true", help="time forward plus backward")
    parser.add_argument(
        "--full",
        action="store_true",
        help="eight shapes and three dtypes, with and without backward",
    )
    parser.add_argument(
        "--peer", action="append", choices=_PEERS, help="may be repeated; all installed by default"
    )
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw the speed-ups (.png, .svg, .pdf)"
    )


def _usable_gpu(arguments: argparse.Namespace) -> str | None:
    """Returns the GPU's name, if `--device` allows it and our kernels pass their check on it."""
    if arguments.device not in (None, "cuda"):
        return None
    import_torch()
    if not importlib.import_module("torch").cuda.is_available():
        if arguments.device:
            raise CommandError("torch sees no GPU. Cure: install a build of torch for CUDA.")
        return None
    if (candidate := devices.cuda_candidate(arguments)) is None:
        return None
    candidate.accept()
    return candidate.chip


def _jobs(arguments: argparse.Namespace) -> tuple[Callable[..., Any], list[tuple[Any, bool]]]:
    """Returns the function that measures, and each case with whether it has a backward pass."""
    from jumar._tools.bench import linear_loss as linear_loss_bench
    from jumar._tools.bench import measure

    passes = [False] * (not arguments.backward) + [True] * (arguments.backward or arguments.full)
    if arguments.op == linear_loss.NAME:
        # Most processors have no float16 matrix product, and take minutes over one.
        count = 2 if arguments.full else 1
        losses = linear_loss.cases(
            arguments.shapes or _LINEAR_LOSS_SHAPES[:count],
            arguments.dtype or ("float32", "bfloat16")[:count],
        )
        return linear_loss_bench.measure, [(case, back) for back in passes for case in losses]
    for operator in named(arguments.op, with_arithmetic=False):
        peers_of(operator.key)
    shapes, dtypes = (
        (_FULL_SHAPES, KERNEL_DTYPES) if arguments.full else (_QUICK_SHAPES, ["float32"])
    )
    cases = selection.cases(arguments, shapes, dtypes, is_full=arguments.full)
    jobs = [(c, back) for back in passes for c in cases if c.operator.backward_kernel or not back]
    if not jobs:
        raise CommandError(f"{arguments.op} has no backward kernel: its gradient is a view")
    return measure.measure, jobs


def _for_310p(jobs: list[tuple[Any, bool]]) -> list[tuple[Any, bool]]:
    kept = [(case, False) for case, backward in jobs if not (backward or case.has_bfloat16)]
    if kept != jobs:
        devices.say_what_a_310p_leaves_out()
    return kept


def run(arguments: argparse.Namespace) -> int:
    require_package("torch")
    if arguments.plot is not None:
        check_plot_path(arguments.plot)
    device, basis = "cpu", "measured on the CPU"
    suits_310p = not arguments.backward and set(arguments.dtype or ()) != {"bfloat16"}
    builds = devices.npu_builds(arguments, ["torch_npu"], suits_310p=suits_310p)
    for build in builds:
        device, basis = "npu", f"measured on the {build.chip}"
        if build.cann.simulated:
            basis = SIMULATED_BASIS
        if set(arguments.peer or ()) - {"eager"}:
            raise CommandError(
                "on an NPU the only peer is eager. Cure: drop --peer, or add --device cpu."
            )
        arguments.peer = ["eager"]
        importlib.import_module("torch_npu")
    if device == "cpu" and (gpu := _usable_gpu(arguments)):
        device, basis = "cuda", f"measured on the {gpu}"
        if set(arguments.peer or ()) - set(_GPU_PEERS):
            raise CommandError(
                "on a GPU the peers are eager and compile. Cure: drop --peer, or add --device cpu."
            )
        arguments.peer = arguments.peer or _GPU_PEERS
    try:
        importlib.import_module("jumar.torch")
        from jumar._tools.bench import contenders, measure, report

        measure_one, jobs = _jobs(arguments)
    except (ImportError, ValueError) as error:
        raise CommandError(str(error)) from error

    if any(build.is_310p for build in builds):
        jobs = _for_310p(jobs)
    names = arguments.peer or [name for name in _PEERS if contenders.installed(name)]
    if missing := [name for name in names if not contenders.installed(name)]:
        raise CommandError(f"--peer {missing[0]} is not installed")
    try:
        results = [measure_one(*job, names, device) for job in with_progress(jobs, "Timing")]
    except measure.WrongResultError as error:
        raise CommandError(str(error), status=1) from error
    except MemoryError as error:
        raise CommandError(f"out of memory: {error}") from error

    if arguments.json:
        show_json({"machine": describe_machine(), "basis": basis, **report.as_json(results)})
    else:
        show(*report.tables(results, basis))
        for result in results:
            for name, reason in result.left_out.items():
                if reason != "no kernel":
                    show(f"{name} was left out of {result.case}: {reason}")
        if count := sum(result.is_contended for result in results):
            show(
                f"{count} of {len(results)} cases have no ratio, because {BUSY}. Run it again idle."
            )
    if arguments.plot:
        report.plot(results, basis, arguments.plot)
    return 0

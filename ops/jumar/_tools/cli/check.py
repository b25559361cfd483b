"""Check every back end of this machine against float64, forward and backward."""

import argparse
import math
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from jumar import _core
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend import bundle
from jumar._toolchains.ascend.build import ROUTES, Build
from jumar._tools import linear_loss
from jumar._tools.cli import devices, linear_loss_commands, selection
from jumar._tools.cli.operators import named, one_named
from jumar._tools.output import (
    CommandError,
    new_table,
    show,
    show_json,
    with_progress,
)
from jumar._tools.own import cases as own_cases
from jumar._tools.own.gradient import check_gradient
from jumar._tools.own.inputs_file import cases_in
from jumar._verify.cases import Case, has_parameters
from jumar._verify.checks import Errors, Row, Runner, check
from jumar._verify.extremes import EXTREMES
from jumar._verify.runners import host_runner

EXAMPLE = "jumar check layer_norm 2048x4096 --dtype float16"

_SHAPES = ((197, 100), (9, 4097), (3, 20001))
# A GPU has other kernels for rows that vectors fill, and holds longer rows.
_GPU_SHAPES = ((40, 1024), (8, 33000))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser)
    selection.add_option_argument(parser)
    devices.add_device_argument(parser)
    devices.add_route_argument(parser)
    parser.add_argument(
        "--inputs",
        action="append",
        type=Path,
        metavar="FILE",
        help="check your own operator on the tensors of this .npz file; may be repeated",
    )


def _host_runners(case: Case) -> Iterator[tuple[str, Runner]]:
    """Makes each SIMD level the active one in turn, and ends with the simulator."""
    active = _core.simd_level()
    try:
        for level in [] if case.operator.custom else _core.simd_levels():
            _core.set_simd_level(level)
            yield f"cpu/{level}", host_runner(simulate=False)
    finally:
        _core.set_simd_level(active)
    yield "sim", host_runner(simulate=True)


def _worst(all_errors: list[Errors], forward: bool) -> str:
    errors = [
        e for each in all_errors for name, e in each.items() if name.startswith("d") != forward
    ]
    return f"{max(math.inf if e is None else e for e in errors):.1e}" if errors else "-"


def _describe(row: Row) -> str:
    values = f" with {row.values}" if row.values else ""
    return f"{row.op} {row.shape} {row.dtype}{values} on {row.backend}"


def _notes(rows: list[Row]) -> Iterator[str]:
    """Gives a line for each kind of warning, and for each shape that a user's tiling refuses."""
    first_of: dict[tuple[str, str], str] = {}
    for row in rows:
        for warning in row.warnings:
            first_of.setdefault((row.op, row.values), f"Warning: {_describe(row)}: {warning}")
        if row.refusal:
            note = f"{row.op} {row.shape} is left out: {row.refusal}"
            first_of.setdefault((row.op, row.shape), note)
    yield from first_of.values()


def _show(rows: list[Row], simulated_device: bool) -> None:
    notes, rows = list(_notes(rows)), [row for row in rows if not row.refusal]
    groups: dict[tuple[str, str, str], list[Row]] = {}
    for row in rows:
        # An operator's options share a line, and so do the SIMD levels.
        backend = "cpu" if row.backend.startswith("cpu/") else row.backend
        groups.setdefault((row.op.split("(")[0], row.dtype, backend), []).append(row)
    table = new_table(
        "Largest relative L2 error against float64",
        ["operator", "dtype", "back end"],
        ["forward", "backward", ""],
    )
    for (op, dtype, backend), group in groups.items():
        # Extreme values would hide the usual error, since their results may underflow.
        usual = [row for row in group if row.values not in EXTREMES]
        ours, vendors = [row.errors for row in usual], [row.vendor_errors for row in usual]
        status = "FAIL on extreme values" if any(row.faults for row in group) else "ok"
        status = "FAIL" if any(row.faults for row in usual) else status
        table.add_row(op, dtype, backend, _worst(ours, True), _worst(ours, False), status)
        if any(vendors):
            table.add_row("", "", "built-in", _worst(vendors, True), _worst(vendors, False))
    show(table)
    # A kernel's mistake mostly stops every case at the same line, so each line is shown once.
    first_at: dict[str, str] = {}
    for row in rows:
        for fault in row.faults:
            line = f"{_describe(row)}: {fault}"
            first_at.setdefault(fault.split(": core ")[0] if ": core " in fault else line, line)
    show(*first_at.values(), *notes)
    failed = sum(bool(row.faults) for row in rows)
    show(f"{len(rows) - failed} of {len(rows)} checks pass. sim is a simulated 910B.")
    if simulated_device:
        show("The device is simulated, and its built-in operators are torch's CPU ones.")


def _cases(arguments: argparse.Namespace, on_gpu: bool) -> list[Case]:
    if arguments.inputs:
        operator = one_named(arguments.op)
        options = selection.checked_case(operator, (1,), "float32", tuple(arguments.option)).options
        return [
            c for p in arguments.inputs for c in cases_in(p, operator, options, arguments.dtype)
        ]
    cases = []
    shapes = _SHAPES + _GPU_SHAPES * on_gpu
    for case in selection.cases(arguments, shapes, KERNEL_DTYPES, for_check=True):
        cases.append(case)
        if has_parameters(case.operator) and case.dtype != "float32":
            cases.append(replace(case, parameter_dtype="float32"))
    return cases


def _require_checked(rows: list[Row], calls_are_chosen: bool) -> None:
    """A user's tiling may refuse some of the usual shapes, but not all, nor a chosen one."""
    checked = {row.op for row in rows if not row.refusal and row.backend != "formula"}
    for row in rows:
        if row.refusal and calls_are_chosen:
            raise CommandError(row.refusal)
        if row.refusal and row.op not in checked:
            cure = ". Cure: give a shape, or give jumar.operator an adapt_inputs."
            raise CommandError(row.refusal + ("" if "Cure:" in row.refusal else cure))


def _operator_rows(arguments: argparse.Namespace) -> tuple[list[Row], list[Build]]:
    routes = list(dict.fromkeys(arguments.route or ROUTES))
    is_own = any(operator.custom for operator in named(arguments.op, True))
    gpu = None if is_own else devices.cuda_candidate(arguments)
    cases, gradients = _cases(arguments, bool(gpu)), []
    if is_own:
        gradients = own_cases.gradient_cases(cases, bool(arguments.shapes))
        if not arguments.inputs:
            cases = own_cases.with_extremes(cases, bool(arguments.shapes))
            cases = own_cases.with_backward_kernels(cases)
    customs = dict.fromkeys(case.operator.custom for case in cases)
    suits_310p = not all(case.has_bfloat16 for case in cases)
    builds = [
        build
        for custom in customs
        for build in devices.npu_builds(arguments, routes, custom, suits_310p=suits_310p)
    ]
    if any(build.is_310p for build in builds):
        devices.say_what_a_310p_leaves_out()
    candidates = [build.candidate(bundle.chosen(build) or build.ensure()) for build in builds]
    candidates += [gpu] if gpu else []
    rows: list[Row] = []
    if arguments.device in (None, "cpu"):
        for case in with_progress(cases, "Checking"):
            if case.operator.custom:
                # This raises a compiler's errors once, and not for each case.
                case.operator.load_kernel()
            rows += check(case, _host_runners(case))
    for candidate in with_progress(candidates, "Checking route"):
        if its_cases := [case for case in cases if case.operator in candidate.operators]:
            rows += candidate.try_out(its_cases)
    _require_checked(rows, bool(arguments.shapes or arguments.inputs))
    if rows:
        rows += filter(None, map(check_gradient, gradients))
    return rows, builds


def run(arguments: argparse.Namespace) -> int:
    if arguments.route and arguments.device not in (None, "ascend"):
        raise CommandError("--route is for --device ascend")
    if arguments.route:
        arguments.device = "ascend"
    if arguments.inputs and (arguments.shapes or ".py" not in (arguments.op or "")):
        raise CommandError("--inputs is for your own operator, as FILE.py, and takes no SHAPE")
    is_linear_loss = arguments.op == linear_loss.NAME
    find_rows = linear_loss_commands.check_rows if is_linear_loss else _operator_rows
    try:
        rows, builds = find_rows(arguments)
    except MemoryError as error:
        raise CommandError(f"out of memory: {error}") from error
    except ValueError as error:
        raise CommandError(str(error)) from error
    if not rows:
        raise CommandError(f"{arguments.op} has no kernel for --device {arguments.device}")
    passed = not any(row.faults for row in rows)
    simulated = any(build.cann.simulated for build in builds)
    if arguments.json:
        show_json(
            {
                "passed": passed,
                "simulated_device": simulated,
                "checks": [asdict(row) for row in rows],
            }
        )
    else:
        _show(rows, simulated)
    return 0 if passed else 1

"""Check every back end of this machine against float64, forward and backward."""

import argparse
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np

import jumar
from jumar import _core
from jumar._accuracy import Verdict, judge
from jumar._cases import Case
from jumar._cli import selection
from jumar._cli.output import CommandError, new_table, show, show_json, with_progress
from jumar._numpy import run_kernels
from jumar._operators.arguments import KERNEL_DTYPES
from jumar._operators.declaration import cast_all
from jumar.reference import _arrays
from jumar.reference._oracle import exact, exact_gradients

EXAMPLE = "jumar check layer_norm 2048x4096 --dtype float16"

_SHAPES = ((197, 100), (9, 4097), (3, 20001))


@dataclass(frozen=True)
class Row:
    op: str
    shape: str
    dtype: str
    backend: str
    variants: list[str]
    errors: dict[str, float | None]  # relative, in the L2 norm
    faults: list[str]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    selection.add_arguments(parser)


def _backends() -> Iterator[str]:
    """Makes each SIMD level the active one in turn, and ends with the simulator."""
    active = _core.simd_level()
    try:
        for level in _core.simd_levels():
            _core.set_simd_level(level)
            yield f"cpu/{level}"
    finally:
        _core.set_simd_level(active)
    yield "sim"


def _check(case: Case) -> Iterator[Row]:
    operator, attributes = case.operator, case.attributes
    tensors, dy = case.inputs()
    # The baseline is the formula in NumPy's float32, so that no framework is needed.
    truths = {
        "y": (exact(operator, tensors, attributes), exact(operator, tensors, attributes, "float32"))
    }
    if operator.backward_kernel:
        dy32, *tensors32 = cast_all(_arrays, (dy, *tensors), "float32")
        plain = operator.gradient(_arrays, dy32, tuple(tensors32), attributes)
        gradients = zip(exact_gradients(operator, dy, tensors, attributes), plain, strict=True)
        truths |= {f"d{t.name}": pair for t, pair in zip(operator.tensors, gradients, strict=True)}

    for backend in _backends():
        verdicts: dict[str, Verdict] = {}
        faults = []
        with jumar.record() as launches:
            try:
                y, results = run_kernels(operator, tensors, attributes, dy, backend == "sim")
            except RuntimeError as error:
                faults.append(str(error))
            else:
                for (name, (truth, baseline)), result in zip(
                    truths.items(), (y, *results), strict=True
                ):
                    with np.errstate(over="ignore"):
                        verdicts[name] = judge(result, truth, baseline.astype(result.dtype))
        faults += [f"{name} {verdict.fault}" for name, verdict in verdicts.items() if verdict.fault]
        yield Row(
            case.label,
            case.shape_text,
            "+".join(filter(None, (case.dtype, case.parameter_dtype))),
            backend,
            [launch.variant.split("/")[0] for launch in launches],
            {name: v.error if math.isfinite(v.error) else None for name, v in verdicts.items()},
            faults,
        )


def _worst(rows: list[Row], forward: bool) -> str:
    errors = [e for row in rows for name, e in row.errors.items() if (name == "y") == forward]
    return f"{max(math.inf if e is None else e for e in errors):.1e}" if errors else "-"


def _show(rows: list[Row]) -> None:
    groups: dict[tuple[str, str, str], list[Row]] = {}
    for row in rows:
        groups.setdefault((row.op, row.dtype, row.backend), []).append(row)
    table = new_table(
        "Largest relative L2 error against float64",
        ["operator", "dtype", "back end"],
        ["forward", "backward", ""],
    )
    for key, group in groups.items():
        status = "FAIL" if any(row.faults for row in group) else "ok"
        table.add_row(*key, _worst(group, True), _worst(group, False), status)
    show(table)
    for row in rows:
        for fault in row.faults:
            show(f"{row.op} {row.shape} {row.dtype} on {row.backend}: {fault}")
    failed = sum(bool(row.faults) for row in rows)
    show(f"{len(rows) - failed} of {len(rows)} checks pass. sim is Ascend C on the simulator.")


def run(arguments: argparse.Namespace) -> int:
    cases = []
    for case in selection.cases(arguments, _SHAPES, KERNEL_DTYPES):
        cases.append(case)
        if len(case.operator.tensors) > 1 and case.dtype != "float32":
            cases.append(replace(case, parameter_dtype="float32"))
    try:
        rows = [row for case in with_progress(cases, "Checking") for row in _check(case)]
    except MemoryError as error:
        raise CommandError(f"out of memory: {error}") from error
    passed = not any(row.faults for row in rows)
    if arguments.json:
        show_json({"passed": passed, "checks": [asdict(row) for row in rows]})
    else:
        _show(rows)
    return 0 if passed else 1

"""Runs a case on some back ends, and judges the results against float64."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

import jumar
from jumar._accuracy import Verdict, judge
from jumar._cases import Case, flavours
from jumar._operators import OPERATORS, Tensors
from jumar._operators.declaration import cast_all
from jumar.reference import _arrays
from jumar.reference._arrays import Array
from jumar.reference._oracle import exact, exact_gradients

# (case, tensors, dy) -> the result and, if the operator has a backward kernel, the gradients
Runner = Callable[[Case, Tensors, Array], Tensors]
Errors = dict[str, float | None]  # relative, in the L2 norm


@dataclass(frozen=True)
class Row:
    op: str
    shape: str
    dtype: str
    backend: str
    variants: list[str]
    errors: Errors
    faults: list[str]
    vendor_errors: Errors = field(default_factory=dict)


def acceptance_cases() -> list[Case]:
    """A few that between them launch every Ascend C kernel, in every dtype."""
    settings = (
        ((197, 100), "float16", "float32"),
        ((50, 1000), "float32", None),
        ((3, 20001), "bfloat16", None),
    )
    return [
        Case(
            operator, shape, dtype, options, parameter_dtype if len(operator.tensors) > 1 else None
        )
        for operator in OPERATORS.values()
        for options in flavours(operator)
        for shape, dtype, parameter_dtype in settings
    ]


def _truths(case: Case, tensors: Tensors, dy: Array) -> dict[str, tuple[Array, Array]]:
    """Each exact result, with its baseline: the formula in NumPy's float32."""
    operator, attributes = case.operator, case.attributes
    truths = {
        "y": (exact(operator, tensors, attributes), exact(operator, tensors, attributes, "float32"))
    }
    if operator.backward_kernel:
        dy32, *tensors32 = cast_all(_arrays, (dy, *tensors), "float32")
        plain = operator.gradient(_arrays, dy32, tuple(tensors32), attributes)
        gradients = zip(exact_gradients(operator, dy, tensors, attributes), plain, strict=True)
        truths |= {f"d{t.name}": pair for t, pair in zip(operator.tensors, gradients, strict=True)}
    return truths


def _errors(verdicts: dict[str, Verdict]) -> Errors:
    return {name: v.error if math.isfinite(v.error) else None for name, v in verdicts.items()}


def check(
    case: Case, runners: Iterable[tuple[str, Runner]], vendor: Runner | None = None
) -> Iterator[Row]:
    """A runner's name starts with the back end that it must reach."""
    tensors, dy = case.inputs()
    truths = _truths(case, tensors, dy)

    def attempt(runner: Runner) -> tuple[dict[str, Verdict], list[str]]:
        try:
            results = runner(case, tensors, dy)
        except RuntimeError as error:
            return {}, [str(error)]
        with np.errstate(over="ignore"):
            verdicts = {
                name: judge(result, truth, baseline.astype(result.dtype))
                for (name, (truth, baseline)), result in zip(truths.items(), results, strict=True)
            }
        return verdicts, [f"{name} {v.fault}" for name, v in verdicts.items() if v.fault]

    for backend, runner in runners:
        with jumar.backend("auto"), jumar.record() as launches:
            verdicts, faults = attempt(runner)
        reached = {launch.backend for launch in launches}
        if verdicts and reached != {backend.split("/")[0]}:
            faults.append(f"ran on {sorted(reached)}")
        yield Row(
            case.label,
            case.shape_text,
            "+".join(filter(None, (case.dtype, case.parameter_dtype))),
            backend,
            [launch.variant.split("/")[0] for launch in launches],
            _errors(verdicts),
            faults,
            _errors(attempt(vendor)[0]) if vendor else {},
        )

"""Runs a case on some back ends, and judges the results against float64."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

from jumar._operators import Operator, Tensors
from jumar._runtime.backend import backend as use_backend
from jumar._runtime.errors import place_in
from jumar._runtime.record import record
from jumar._verify.accuracy import Verdict, judge_bound
from jumar._verify.cases import Case, checked_options, dtypes_of, has_parameters, oriented
from jumar._verify.extremes import EXTREMES, widened
from jumar.reference._arrays import Array
from jumar.reference._truth import Truth, truths

# A runner takes a case, its tensors and its dys. It returns the results, and then the gradients of
# the differentiable tensors if it has dys and the operator has a backward kernel.
Runner = Callable[[Case, Tensors, Tensors], Tensors]
Truths = dict[str, Truth]
Errors = dict[str, float | None]  # Each is relative, in the L2 norm.

# op_host/operators/custom.cpp puts these words before the reason that a user's tiling gives.
_REFUSAL = "refuses the call: "
_FUNCTIONS_OF_ARRAYS = (
    "sqrt, exp, log, erfc, sigmoid, magnitude, round, at_least, at_most, where, cast, constant, "
    "total(x, axes, keepdim), mean(x, axes) and largest(x, axes), where axes is a tuple"
)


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
    # The rest are for a user's operator. `values` is as in Case.
    values: str = ""
    warnings: list[str] = field(default_factory=list)
    refusal: str = ""  # Its tiling does not take the call, so nothing was checked.


def acceptance_cases(route: str, operators: Iterable[Operator]) -> list[Case]:
    """Returns a few in every dtype. They launch every Ascend C kernel, and every CUDA operator."""
    samples = [
        ((197, 100), "float16", "float32"),
        ((50, 1000), "float32", None),
        ((3, 40001 if route == "cuda" else 20001), "bfloat16", None),
        *[((8, 33000), "float16", None)] * (route == "cuda"),
    ]
    return [
        Case(
            operator,
            oriented(operator, shape, options),
            dtypes_of(operator, [dtype])[0],
            options,
            parameters if has_parameters(operator) else None,
        )
        for operator in operators
        for options in checked_options(operator)
        for shape, dtype, parameters in samples
        + [((9, 300), "int32", None)] * ("int32" in operator.tensors[0].accepted_dtypes)
    ]


def truths_of(case: Case, present: Tensors, dys: Tensors) -> Truths:
    """Returns them by name, in the order of a runner's results."""
    operator, tensors = case.operator, case.placed(present)
    results, gradients = truths(
        operator, tensors, case.attributes, dys if dys and operator.backward_kernel else None
    )
    returned = zip(operator.results[: operator.returned], results, strict=False)
    found = {name: truth for name, truth in returned if truth}
    if extreme := EXTREMES.get(case.values):
        return {name: widened(truth, extreme) for name, truth in found.items()}
    places = operator.gradient_places
    for argument, tensor, place in zip(operator.tensors, tensors, places, strict=True):
        if gradients and tensor is not None and (truth := gradients[place]):
            found[f"d{argument.name}"] = truth.converted(tensor.dtype.name)
    return found


def _mistake_in_formula(operator: Operator, error: Exception) -> str:
    place = place_in(operator.definition.formula.__code__.co_filename, error) or "the formula"
    return f"{place}: {type(error).__name__}: {error}. `arrays` has {_FUNCTIONS_OF_ARRAYS}."


def with_truths(case: Case) -> tuple[Case, Truths]:
    """Runs all of a user's Python that a check needs, and returns a case that holds its tensors."""
    tensors, dys = case.inputs()
    shapes = tuple(tensor.shape for tensor in tensors)
    try:
        found = truths_of(case, tensors, dys)
    except IndexError as error:
        raise ValueError(
            f"{case}: the formula raises IndexError: {error}. Cure: give valid indices, with "
            "adapt_inputs in the declaration or with --inputs."
        ) from error
    except (AttributeError, NameError, TypeError) as error:
        raise ValueError(f"{case}: {_mistake_in_formula(case.operator, error)}") from error
    shape = case.shape if shapes == tuple(spec.shape for spec in case.specs) else shapes[0]
    return replace(case, shape=shape, tensor_shapes=shapes, given=tensors), found


def errors_of(verdicts: dict[str, Verdict]) -> Errors:
    return {name: v.error if math.isfinite(v.error) else None for name, v in verdicts.items()}


def check(
    case: Case,
    runners: Iterable[tuple[str, Runner]],
    vendor: Runner | None = None,
    given: Truths | None = None,
    judge: Callable[[Array, Truth], Verdict] = judge_bound,
    forward_only: bool = False,
) -> Iterator[Row]:
    """A runner's name starts with the back end that it must reach."""
    if case.operator.custom and not given:
        case, given = with_truths(case)
    tensors, dys = case.inputs()
    dys = () if forward_only else dys
    extreme = EXTREMES.get(case.values)
    known = given or truths_of(case, tensors, dys)

    def attempt(runner: Runner) -> tuple[dict[str, Verdict], list[str]]:
        try:
            results = runner(case, tensors, dys)
        except RuntimeError as error:
            return {}, [str(error)]
        verdicts = {
            name: judge(result, truth)
            for (name, truth), result in zip(known.items(), results, strict=True)
        }
        return verdicts, [f"{name} {v.fault}" for name, v in verdicts.items() if v.fault]

    for backend, runner in runners:
        verdicts: dict[str, Verdict] = {}
        faults, warnings, refusal = list[str](), list[str](), ""
        with use_backend("auto"), record() as launches:
            try:
                verdicts, faults = attempt(runner)
            except ValueError as error:
                if _REFUSAL not in str(error):
                    raise
                refusal = str(error)
        if verdicts and extreme and not extreme.is_required:
            faults, warnings = [], faults
        reached = {launch.backend for launch in launches}
        if verdicts and reached != {backend.split("/")[0]}:
            faults.append(f"ran on {sorted(reached)}")
        yield Row(
            case.label,
            case.shape_text,
            case.dtype_text,
            backend,
            [launch.variant.split("/")[0] for launch in launches],
            errors_of(verdicts),
            faults,
            errors_of(attempt(vendor)[0]) if vendor else {},
            case.values,
            warnings,
            refusal,
        )

"""Turns the arguments OP, SHAPE, --dtype and --option into cases."""

import argparse
import ast
import math
import re
from collections.abc import Sequence
from typing import Any

from jumar._operators import Operator
from jumar._operators.declaration import Options
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._toolchains.ascend.chips import DEFAULT_CHIP, TABLE
from jumar._tools.cli.operators import KNOWN, named, one_named
from jumar._tools.output import CommandError
from jumar._tools.own.gradient import backward_cases
from jumar._verify.cases import Case, checked_options, dtypes_of, oriented


def shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*){0,7}", text):
        raise argparse.ArgumentTypeError(f"expected positive sizes such as 2048x4096, got {text!r}")
    sizes = tuple(map(int, text.split("x")))
    if math.prod(sizes) > 2**48:
        raise argparse.ArgumentTypeError(f"{text} is too large for any machine")
    return sizes


def add_arguments(parser: argparse.ArgumentParser, choices: Sequence[str] | None = None) -> None:
    known = ", ".join(choices) if choices else KNOWN
    parser.add_argument(
        "op", nargs="?", choices=choices, metavar="OP", help=f"{known}; all of ours by default"
    )
    parser.add_argument("shapes", nargs="*", type=shape, metavar="SHAPE", help="such as 2048x4096")
    parser.add_argument("--dtype", action="append", choices=KERNEL_DTYPES, help="may be repeated")


def _option(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, such as dim=0, got {text!r}")
    try:
        parsed = ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value
    return name, tuple(parsed) if isinstance(parsed, list) else parsed


def add_option_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--option",
        action="append",
        type=_option,
        default=[],
        metavar="NAME=VALUE",
        help="an argument of the operator, such as dim=0 or approximate=tanh; may be repeated",
    )


def add_call_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds what `profile` and `tune` share. Each adds the shape and the dtype itself."""
    parser.add_argument("op", metavar="OP", help=KNOWN)
    add_option_argument(parser)
    parser.add_argument("--backward", action="store_true", help="the gradient's kernels instead")
    parser.add_argument("--chip", choices=list(TABLE), help=f"to model; {DEFAULT_CHIP} by default")


def calls(
    arguments: argparse.Namespace, shape: tuple[int, ...], dtype: str
) -> tuple[Case, list[tuple[Case, bool]]]:
    """Returns the operator's first variant, which works along the last axis, with any options.

    With it come the kernels to time: each is a case, and whether it is that case's backward kernel.
    """
    operator = one_named(arguments.op)
    options = (*operator.examples.variants[0], *arguments.option)
    case = checked_case(operator, shape, dtypes_of(operator, [dtype])[0], options)
    if not arguments.backward or operator.backward_kernel:
        return case, [(case, arguments.backward)]
    if not operator.custom:
        raise CommandError(f"{operator.name} has no backward kernel")
    try:
        called = backward_cases(case)
    except ValueError as error:
        raise CommandError(str(error)) from error
    if not called:
        raise CommandError(
            f"{operator.name} has no backward kernel. "
            "Cure: declare that as a second operator, and call it in the gradient."
        )
    return case, [(each, False) for each in called]


def checked_case(operator: Operator, shape: tuple[int, ...], dtype: str, given: Options) -> Case:
    known = [a.name for a in operator.attributes]
    # An example's option may also choose its tensors' shapes.
    known += [name for each in checked_options(operator) for name, _ in each if name not in known]
    known += [t.name for t in operator.tensors if t.keyword_only and t.name not in known]
    options = dict(given)
    if unknown := sorted(options.keys() - set(known)):
        raise CommandError(f"{operator.name} has no option {unknown[0]}, only {', '.join(known)}")
    case = Case(operator, shape, dtype, tuple(options.items()))
    try:
        hash(case.attributes)
        prepared = case.call
    except (TypeError, ValueError, IndexError) as error:
        raise CommandError(f"{case}: {error}") from error
    if prepared.conversion or not prepared.has_kernel_dtypes():
        raise CommandError(f"{case} is not the work of Jumar's kernels alone")
    return case


def cases(
    arguments: argparse.Namespace,
    shapes: Sequence[tuple[int, ...]],
    dtypes: Sequence[str],
    for_check: bool = False,
    is_full: bool = False,
) -> list[Case]:
    """Returns the cases to run. `shapes` and `dtypes` apply if the arguments give none.

    A check also covers the arithmetic of jumar.numpy, and a call that combines rarer options.
    A full benchmark takes an operator's own shapes, if it has any.
    """
    chosen = getattr(arguments, "option", [])
    return [
        checked_case(operator, shape, dtype, (*options, *chosen))
        if chosen
        else Case(operator, shape, dtype, options)
        for operator in named(arguments.op, with_arithmetic=for_check)
        for options in (checked_options(operator) if for_check else operator.examples.variants)
        for shape in arguments.shapes
        or (operator.examples.timed_shapes if is_full else ())
        or [oriented(operator, shape, options) for shape in shapes]
        for dtype in dtypes_of(operator, arguments.dtype or dtypes)
    ]

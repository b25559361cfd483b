"""The OP, SHAPE and --dtype arguments."""

import argparse
import math
import os
import re
import sys
from collections.abc import Sequence

from jumar._ascend import AscendError, loading
from jumar._ascend.build import FRAMEWORKS, ROUTES, Build, package_folder
from jumar._ascend.cann import find_cann
from jumar._cases import Case, checked_options, oriented
from jumar._operators import OPERATORS
from jumar._operators.arguments import KERNEL_DTYPES


def shape(text: str) -> tuple[int, ...]:
    if not re.fullmatch(r"[1-9][0-9]*(x[1-9][0-9]*){0,7}", text):
        raise argparse.ArgumentTypeError(f"expected positive sizes such as 2048x4096, got {text!r}")
    sizes = tuple(map(int, text.split("x")))
    if math.prod(sizes) > 2**48:
        raise argparse.ArgumentTypeError(f"{text} is too large for any machine")
    return sizes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "op",
        nargs="?",
        choices=OPERATORS,
        metavar="OP",
        help=f"{', '.join(OPERATORS)}; all by default",
    )
    parser.add_argument("shapes", nargs="*", type=shape, metavar="SHAPE", help="such as 2048x4096")
    parser.add_argument("--dtype", action="append", choices=KERNEL_DTYPES, help="may be repeated")


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("cpu", "ascend"),
        help="only the host's back ends, or only the NPU, which by default is used if there is one",
    )


def device_builds(arguments: argparse.Namespace, routes: Sequence[str] = ROUTES) -> list[Build]:
    """The routes to this machine's NPU that `--device` asks for and a framework can take."""
    if arguments.device == "cpu" or not (arguments.device or "ASCEND_HOME_PATH" in os.environ):
        return []
    try:
        builds = [
            loading.build_for_this_machine(r) for r in routes if package_folder(FRAMEWORKS[r])
        ]
        if not builds:
            find_cann()
            needed = " or ".join(FRAMEWORKS[route] for route in routes)
            raise AscendError(f"Using the NPU needs {needed}. Cure: install it.")
    except AscendError as error:
        if arguments.device:
            raise
        print(f"The NPU is left out. {error}", file=sys.stderr)
        return []
    return builds


def cases(
    arguments: argparse.Namespace,
    shapes: Sequence[tuple[int, ...]],
    dtypes: Sequence[str],
    corners: bool = False,
) -> list[Case]:
    """`shapes` and `dtypes` are the defaults."""
    return [
        Case(operator, shape, dtype, options)
        for operator in OPERATORS.values()
        if arguments.op in (None, operator.name)
        for options in (checked_options(operator) if corners else operator.flavours)
        for shape in arguments.shapes or [oriented(shape, options) for shape in shapes]
        for dtype in arguments.dtype or dtypes
    ]

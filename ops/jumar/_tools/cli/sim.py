"""Run a program with simulated NPUs, which the unmodified torch_npu and MindSpore can use."""

import argparse

from jumar._toolchains.ascend.chips import DEFAULT_CHIP
from jumar._toolchains.sim import toolkit
from jumar._tools.cli.process import become_program
from jumar._tools.output import CommandError

EXAMPLE = "jumar sim -- python train.py"
STATUS = "exit status: the program's own, or 2 if it cannot start"


def _seed(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**32:
        raise argparse.ArgumentTypeError(f"expected 0 to {2**32 - 1}, got {text!r}")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--chip", default=DEFAULT_CHIP, help="default: %(default)s")
    parser.add_argument(
        "--devices",
        type=int,
        default=2,
        choices=range(1, 17),
        metavar="N",
        help="1 to 16; default: 2",
    )
    parser.add_argument(
        "--ulp-seed",
        type=_seed,
        metavar="SEED",
        help="make Exp, Div and Sqrt err by one unit in the last place, as a device's may",
    )
    parser.add_argument(
        "--strict", action="store_true", help="hold every kernel to the rules of Jumar's own"
    )
    parser.add_argument(
        "--check-multicore",
        action="store_true",
        help="stop at stale scalar caches and at SyncAll in a vector-only kernel, like --strict",
    )
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="-- COMMAND...")


def run(arguments: argparse.Namespace) -> int:
    command = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not command or not command[0]:
        raise CommandError(f"give a command to run, as in: {EXAMPLE}")
    checks = "strict" if arguments.strict else "multicore" if arguments.check_multicore else ""
    environment = toolkit.environment(arguments.chip, arguments.devices, arguments.ulp_seed, checks)
    become_program(command, environment)

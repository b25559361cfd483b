"""Build the kernels for an Ascend device or a GPU into the cache, and check them on it."""

import argparse

from jumar._tools.cli import build_ascend, build_cuda
from jumar._tools.output import CommandError

EXAMPLE = "jumar build ascend --chip Ascend910B3 --output bundle\n  jumar build cuda"

_DEVICES = {"ascend": build_ascend, "cuda": build_cuda}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("device", choices=_DEVICES)
    parser.add_argument(
        "files", nargs="*", metavar="FILE.py", help="your own operators to build instead"
    )
    for name, module in _DEVICES.items():
        module.add_arguments(parser.add_argument_group(f"for {name}"))


def run(arguments: argparse.Namespace) -> int:
    if arguments.files and arguments.device != "ascend":
        raise CommandError("your own operators are for `jumar build ascend`")
    for name, module in _DEVICES.items():
        for option in module.OPTIONS if name != arguments.device else ():
            if getattr(arguments, option) is not None:
                raise CommandError(f"--{option} is for `jumar build {name}`")
    status: int = _DEVICES[arguments.device].run(arguments)
    return status

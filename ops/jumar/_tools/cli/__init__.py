"""Parses the `jumar` command line, and runs the module of the command that it names."""

import argparse
import sys
from collections.abc import Sequence

import jumar
from jumar._runtime.errors import CompileError, DeviceError, RefusedError
from jumar._tools.cli import bench, build, check, doctor, new, profile, report, run, sim, tune
from jumar._tools.cli.streams import guarded_streams
from jumar._tools.output import CommandError

_COMMANDS = {
    "doctor": doctor,
    "check": check,
    "bench": bench,
    "build": build,
    "run": run,
    "sim": sim,
    "profile": profile,
    "tune": tune,
    "new": new,
    "report": report,
}
_STATUS = "exit status: 0 if all is well, 1 if a check fails, 2 if the command cannot run"


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jumar",
        description="Fused operators for Ascend NPUs, GPUs and CPUs.",
        epilog=f"example:\n  jumar check\n\n{_STATUS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"jumar {jumar.__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(
            name,
            help=module.__doc__,
            description=module.__doc__,
            epilog=f"example:\n  {module.EXAMPLE}\n\n{getattr(module, 'STATUS', _STATUS)}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.add_arguments(command)
        if module not in (run, sim):
            command.add_argument("--json", action="store_true", help="print JSON instead of tables")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    with guarded_streams():
        try:
            arguments = new_parser().parse_args(argv)
        except OSError:  # The help could not be written.
            return 2
        return _run(arguments)


def _run(arguments: argparse.Namespace) -> int:
    try:
        status: int = _COMMANDS[arguments.command].run(arguments)
    except CommandError as error:
        print(f"jumar {arguments.command}: {error}", file=sys.stderr)
        return error.status
    except (DeviceError, OSError) as error:
        print(f"jumar {arguments.command}: {error}", file=sys.stderr)
        return 1 if isinstance(error, (RefusedError, CompileError)) else 2
    except KeyboardInterrupt:
        return 130
    return status

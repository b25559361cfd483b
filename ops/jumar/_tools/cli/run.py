"""Run a Python program, and swap each of its models as it is first called."""

import argparse
import json
import os
import sys
from pathlib import Path

from jumar._swap import first_call
from jumar._toolchains import paths
from jumar._tools.cli.process import become_program
from jumar._tools.output import CommandError

EXAMPLE = "jumar run train.py --epochs 3"
STATUS = "exit status: the program's own, or 2 if it cannot start"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--exclude",
        action="append",
        default=[],
        metavar="NAME",
        help="leave alone the modules of this name, which may have wildcards, or of this class",
    )
    parser.add_argument(
        "--fuse-loss",
        action="store_true",
        help="in torch, also fuse each model's head with its loss",
    )
    parser.add_argument(
        "-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does"
    )
    parser.add_argument("script", nargs=argparse.REMAINDER, metavar="SCRIPT ARGS...")


def run(arguments: argparse.Namespace) -> int:
    script = arguments.script
    if arguments.module:
        # argparse ends the module's arguments at a "--".
        program = ["-m", *arguments.module, *script]
    else:
        script = script[1:] if script[:1] == ["--"] else script
        if not script:
            raise CommandError(f"give a script, or -m and a module, as in: {EXAMPLE}")
        if not Path(script[0]).exists():
            raise CommandError(
                f"there is no script {script[0]}. Cure: give what would follow `python`, which "
                "for a launcher is its module, as in -m accelerate.commands.launch."
            )
        program = ["--", *script]
    folders = filter(
        None, (str(paths.plain(Path(__file__).with_name("run_site"))), os.environ.get("PYTHONPATH"))
    )
    # The processes that the program starts inherit these, and so swap their models too.
    variables = {
        "PYTHONPATH": os.pathsep.join(folders),
        first_call.VARIABLE: json.dumps(arguments.exclude),
        first_call.FUSE_LOSS_VARIABLE: "1" * arguments.fuse_loss,
    }
    become_program([sys.executable, *program], os.environ | variables)

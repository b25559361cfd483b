"""Runs the steps of `jumar report` that no other command offers.

python -m jumar._tools.cli.report_worker build|accept ROUTE
python -m jumar._tools.cli.report_worker time ROUTE OP SHAPE... --dtype DTYPE...
"""

import argparse
import os
import sys
import tempfile
from typing import Any

from jumar._runtime.errors import DeviceError
from jumar._toolchains.ascend import bundle, loading
from jumar._toolchains.ascend.build import ROUTES, Build
from jumar._tools.cli import selection
from jumar._tools.output import show_json
from jumar._tools.report import timing
from jumar._tools.timing.evaluators import NO_GRAPHS_ON_310P


def _skip(reason: str) -> int:
    show_json({"skipped": reason})
    return 0


def _build(build: Build) -> int:
    if not build.exists_for_chip:
        return _skip(f"the {build.chip} has no {build.route} route")
    # This comes first, so that the report finds the log of a build that hangs.
    show_json({"chip": build.chip, "built_for": build.key, "log": str(build.log)})
    sys.stdout.flush()
    if not bundle.chosen(build):
        build.ensure()
    return 0


def _time(build: Build, arguments: argparse.Namespace) -> int:
    if build.is_310p and build.route == "torch_npu":
        return _skip(NO_GRAPHS_ON_310P)
    # One operator's refusal must not cost us the times of the others.
    library = (bundle.chosen(build) or build.ensure()) / build.library
    loading.on_trial = loading.Library(library, build.chip, build.cann.simulated)
    chip = build.cann.chip(build.chip)
    os.chdir(tempfile.gettempdir())  # The frameworks write into their working directory.
    timer = timing.TIMERS[build.route](chip)
    rows: list[dict[str, Any]] = []
    for case in selection.cases(arguments, (), ()):
        if chip.is_310p and case.has_bfloat16:
            continue
        has_backward = timer.has_backward and case.operator.backward_kernel and not chip.is_310p
        for backward in (False, True) if has_backward else (False,):
            # If this call hangs, the log shows which it was.
            print(f"{case}{' backward' * backward}", file=sys.stderr, flush=True)
            try:
                rows.append(timing.row(timer, chip, case, backward, build.cann.simulated))
            except (RuntimeError, ValueError, MemoryError) as error:
                rows.append({"call": str(case), "backward": backward, "error": str(error)})
    show_json({"method": timer.method, "modelled_as": timing.modelled_as(chip), "times": rows})
    return int(any("error" in row for row in rows))


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("action", choices=("build", "accept", "time"))
    parser.add_argument("route", choices=ROUTES)
    selection.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.action == "accept":
        loading.library(arguments.route, 0)
        return 0
    build = loading.build_for_this_machine(arguments.route)
    return _build(build) if arguments.action == "build" else _time(build, arguments)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except DeviceError as error:
        sys.exit(str(error))

"""Implements `jumar build ascend`."""

import argparse
from dataclasses import replace
from pathlib import Path

from jumar._toolchains import folders
from jumar._toolchains.ascend import bundle
from jumar._toolchains.ascend.build import CUSTOM_ROUTES, ROUTES, Build, package_folder
from jumar._toolchains.ascend.cann import find_cann, installed_chip
from jumar._toolchains.ascend.chips import described_in
from jumar._tools.cli.operators import custom_named
from jumar._tools.output import CommandError, new_table, show, show_json

OPTIONS = ("cann", "chip", "route", "output")


def add_arguments(parser: argparse._ArgumentGroup) -> None:
    parser.add_argument(
        "--cann", type=Path, metavar="DIR", help="the folder with CANN's set_env.sh"
    )
    parser.add_argument("--chip", help="such as Ascend910B3; this machine's by default")
    parser.add_argument(
        "--route",
        action="append",
        choices=ROUTES,
        help="by default acl (for jumar.numpy), aclnn (for MindSpore and C++), "
        "and torch_npu if that is installed",
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help="also write a binary-only bundle"
    )


def _check(build: Build, chip_here: str | None) -> str:
    """Checks the build on the device and returns "", or returns why that cannot be done here."""
    chips = {chip.name: chip for chip in described_in(build.cann.home)}
    if chip_here not in chips or chips[chip_here].family != chips[build.chip].family:
        return "this machine has no such device"
    if not package_folder(framework := ROUTES[build.route].framework):
        return f"{framework} is not installed"
    replace(build, chip=chip_here).candidate(build.folder).accept()
    return ""


def run(arguments: argparse.Namespace) -> int:
    customs = [operator.custom for text in arguments.files for operator in custom_named(text)]
    if arguments.output:
        folders.require_free(arguments.output)
    cann = find_cann(arguments.cann)
    cann.require_supported()
    chosen_chip = arguments.chip and cann.chip(arguments.chip).name
    chip_here = installed_chip(cann)
    if not (chosen_chip or chip_here):
        raise CommandError(
            "CANN sees no device here. Cure: name the chip, as in --chip Ascend910B3."
        )
    has_torch_npu = package_folder("torch_npu") and package_folder("torch")
    routes = arguments.route or [r for r in ROUTES if r != "torch_npu" or has_torch_npu]
    if "torch_npu" in routes and not has_torch_npu:
        raise CommandError(
            "the torch_npu route needs torch and torch_npu. Cure: install the npu extra."
        )

    chip = chosen_chip or cann.chip(chip_here or "").name
    # A bundle must work alone, so it has our operators beside any custom ones.
    ours = routes if arguments.output or not customs else []
    launched = ["acl" if route == "torch_npu" else route for route in routes]
    wanted = [(route, None) for route in ours] + [
        (r, custom) for custom in customs for r in CUSTOM_ROUTES if r in launched
    ]
    builds = [Build(route, cann, chip, custom) for route, custom in dict.fromkeys(wanted)]
    builds = [build for build in builds if arguments.route or build.exists_for_chip]
    unchecked = {}
    for build in builds:
        build.ensure()
        unchecked[build.name] = _check(build, chip_here)
    if arguments.output:
        bundle.write(builds, arguments.output)

    if arguments.json:
        described = {
            b.name: {"folder": str(b.folder), "checked": not unchecked[b.name]} for b in builds
        }
        show_json(
            {"cann": cann.version, "chip": chip, "simulated": cann.simulated, "routes": described}
        )
        return 0
    title = f"Built for the {chip} with CANN {cann.version}" + (
        ", simulated" if cann.simulated else ""
    )
    table = new_table(title, ["route", "check on the device", "folder"])
    for build in builds:
        reason = unchecked[build.name]
        table.add_row(
            build.name, f"at first use: {reason}" if reason else "passed", str(build.folder)
        )
    show(table)
    if arguments.output:
        show(f"To use the bundle, set {bundle.VARIABLE} to its folder: {arguments.output}")
    return 0

"""Turns the arguments --device and --route into the builds that a command uses."""

import argparse
import os
import sys
from collections.abc import Sequence

from jumar._operators.custom import CustomOperator
from jumar._runtime.errors import DeviceError
from jumar._toolchains.ascend import AscendError, loading
from jumar._toolchains.ascend.build import CUSTOM_ROUTES, ROUTES, Build, package_folder
from jumar._toolchains.ascend.cann import find_cann
from jumar._toolchains.cuda import CudaError, toolkit
from jumar._toolchains.cuda import loading as cuda_loading
from jumar._verify.acceptance import Candidate

_LIMITS_OF_310P = "A 310P has only forward kernels, for float16 and float32"


def add_device_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        choices=("cpu", "ascend", "cuda"),
        help="only the host's back ends, the NPU or the GPU; by default a device is used if found",
    )


def add_route_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--route",
        action="append",
        choices=ROUTES,
        help="only this route to the NPU; may be repeated",
    )


def _leave_out(arguments: argparse.Namespace, device: str, reason: DeviceError) -> None:
    """A device that cannot be used is an error only if it was asked for."""
    if arguments.device:
        raise reason
    print(f"The {device} is left out. {reason}", file=sys.stderr)


def say_what_a_310p_leaves_out() -> None:
    print(f"{_LIMITS_OF_310P}, so the rest is left out on the NPU.", file=sys.stderr)


def npu_builds(
    arguments: argparse.Namespace,
    routes: Sequence[str],
    custom: CustomOperator | None = None,
    *,
    suits_310p: bool = True,
) -> list[Build]:
    """Returns a build for each route to the NPU that `--device` allows and a framework can take.

    `suits_310p` says whether a 310P has the kernels for any of the command's work.
    """
    if arguments.device != "ascend" and (arguments.device or "ASCEND_HOME_PATH" not in os.environ):
        return []
    usable = [
        r
        for r in routes
        if package_folder(ROUTES[r].framework) and (not custom or r in CUSTOM_ROUTES)
    ]
    try:
        builds = [loading.build_for_this_machine(route, custom) for route in usable]
        if not builds:
            find_cann()
            needed = " or ".join(ROUTES[route].framework for route in routes)
            raise AscendError(f"Using the NPU needs {needed}. Cure: install it.")
        if builds[0].is_310p and not suits_310p:
            raise AscendError(f"{_LIMITS_OF_310P}, and this needs others. Cure: use --device cpu.")
    except AscendError as error:
        _leave_out(arguments, "NPU", error)
        return []
    return [build for build in builds if build.exists_for_chip] or builds


def cuda_candidate(arguments: argparse.Namespace) -> Candidate | None:
    """Returns the kernels for the first GPU, built if need be, unless `--device` rules it out."""
    if arguments.device != "cuda" and (arguments.device or not toolkit.find_gpu()):
        return None
    try:
        return cuda_loading.candidate()
    except CudaError as error:
        _leave_out(arguments, "GPU", error)
        return None

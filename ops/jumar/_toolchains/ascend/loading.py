"""Gives a framework its route's library: from a bundle or the cache, and checked on the device."""

import sys
from pathlib import Path
from typing import NamedTuple

from jumar._operators.custom import CustomOperator
from jumar._toolchains.ascend import AscendError, bundle
from jumar._toolchains.ascend.build import Build
from jumar._toolchains.ascend.cann import find_cann, installed_chip


class Library(NamedTuple):
    path: Path
    chip: str
    simulated: bool

    @property
    def cores(self) -> int:
        return find_cann().chip(self.chip).cores

    @property
    def is_310p(self) -> bool:
        return find_cann().chip(self.chip).is_310p


# The process that checks a library sets this, because it must load the library unchecked.
on_trial: Library | None = None


def build_for_this_machine(route: str, custom: CustomOperator | None = None) -> Build:
    cann = find_cann()
    cann.require_supported()
    cann.require_sourced()
    if (chip := installed_chip(cann)) is None:
        raise AscendError(
            f"CANN at {cann.home} sees no device. Cure: check the driver with `npu-smi info`."
        )
    return Build(route, cann, cann.chip(chip).name, custom)


def _mindspores_device() -> int:
    """MindSpore uses one device for a whole process. A process without it gets the first."""
    mindspore = sys.modules.get("mindspore")
    return int(mindspore.get_context("device_id")) if mindspore else 0


def library(route: str, device: int | None = None, custom: CustomOperator | None = None) -> Library:
    """Checks the library on `device`, because any other device may be someone else's."""
    if on_trial:
        return on_trial
    device = _mindspores_device() if device is None else device
    build = build_for_this_machine(route, custom)
    candidate = build.candidate(bundle.chosen(build) or build.ensure(), device)
    candidate.accept()
    return Library(candidate.library, build.chip, build.cann.simulated)

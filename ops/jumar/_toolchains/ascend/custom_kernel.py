"""Loads a custom operator's kernel for a device."""

from functools import cache

from jumar import _core
from jumar._operators.custom import CustomOperator
from jumar._toolchains.ascend import loading
from jumar._toolchains.ascend.build import CUSTOM_TILING
from jumar._toolchains.custom_sources import entry_address


@cache
def load_for_device(custom: CustomOperator, device: int) -> tuple[str, int, int]:
    """Attaches the kernel, and returns what the torch_npu extension needs to do the same."""
    kernel = loading.library("acl", device, custom).path
    tile = entry_address(kernel.with_name(CUSTOM_TILING), "JumarCustomTile")
    launch = entry_address(kernel, "JumarCustomLaunch")
    _core.attach(custom.text, False, tile, launch)
    return custom.text, tile, launch

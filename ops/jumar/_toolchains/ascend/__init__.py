"""Finds CANN, and builds, caches and checks what runs on an Ascend device."""

from jumar._runtime.errors import DeviceError


class AscendError(DeviceError):
    """CANN or the NPU cannot be used here."""

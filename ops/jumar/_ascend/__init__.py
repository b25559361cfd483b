"""Finding CANN, and building, caching and checking what runs on an Ascend device."""

from jumar._device import DeviceError


class AscendError(DeviceError):
    """CANN or the NPU cannot be used here."""

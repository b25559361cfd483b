"""Finding CANN, and building, caching and checking what runs on an Ascend device."""


class AscendError(RuntimeError):
    """The device cannot be used. The message says why, and gives the cure."""

"""Defines the errors of a device, and finds a user's line in an error."""

import traceback

# `jumar sim --ulp-seed` passes its seed to the simulated runtime in this variable.
ULP_SEED_VARIABLE = "JUMAR_SIM_ULP_SEED"


class DeviceError(RuntimeError):
    """The device cannot be used. The message says why, and gives the cure."""


class CompileError(DeviceError):
    """The user's source does not compile. The message has the compiler's."""


class RefusedError(DeviceError):
    """The kernels were built, and failed their check on the device."""


def place_in(file: str, error: Exception) -> str | None:
    """Returns FILE:LINE for the last line of the file that the error passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    return next((f"{file}:{f.lineno}" for f in reversed(frames) if f.filename == file), None)

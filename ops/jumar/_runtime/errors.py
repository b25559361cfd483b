"""Defines the errors of a device."""

# `jumar sim --ulp-seed` passes its seed to the simulated runtime in this variable.
ULP_SEED_VARIABLE = "JUMAR_SIM_ULP_SEED"


class DeviceError(RuntimeError):
    """The device cannot be used. The message says why, and gives the cure."""


class CompileError(DeviceError):
    """The user's source does not compile. The message has the compiler's."""


class RefusedError(DeviceError):
    """The kernels were built, and failed their check on the device."""

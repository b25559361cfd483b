"""What the Ascend and CUDA builds share: the check on the device that each must pass."""

# `jumar sim --ulp-seed` tells the simulated runtime so.
ULP_SEED_VARIABLE = "JUMAR_SIM_ULP_SEED"


class DeviceError(RuntimeError):
    """The device cannot be used. The message says why, and gives the cure."""


class RefusedError(DeviceError):
    """The kernels were built, and failed their check on the device."""

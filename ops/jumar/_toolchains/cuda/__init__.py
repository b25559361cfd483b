"""Finds nvcc and the GPU, and builds, caches and checks the CUDA library."""

from jumar._runtime.errors import DeviceError


class CudaError(DeviceError):
    """The CUDA kernels cannot be built or used here."""

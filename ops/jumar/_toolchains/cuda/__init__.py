"""Finding nvcc and the GPU, and building, caching and checking the CUDA library."""

from jumar._runtime.errors import DeviceError


class CudaError(DeviceError):
    """The CUDA kernels cannot be built or used here."""

"""Finds the CUDA compiler and the GPUs."""

import ctypes
import os
import re
import shutil
import subprocess
import sysconfig
from dataclasses import dataclass
from pathlib import Path

from jumar._toolchains.cuda import CudaError

_OLDEST_RELEASE = (11, 8)  # This is the first that has sm_90.
_OLDEST_CAPABILITY = (8, 0)
# These are CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
_CAPABILITY_ATTRIBUTES = (75, 76)
_USUAL_HOMES = (Path("/usr/local/cuda"), Path(sysconfig.get_path("platlib"), "nvidia/cu13"))


@dataclass(frozen=True)
class Nvcc:
    path: Path
    version: str


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    capability: tuple[int, ...]

    def require_supported(self) -> None:
        if self.capability < _OLDEST_CAPABILITY:
            raise CudaError(
                f"The {self.name} has compute capability {'.'.join(map(str, self.capability))}, "
                "and Jumar's kernels need 8.0 or later."
            )


def find_nvcc(home: Path | None = None) -> Nvcc:
    """Looks in `home`, or else in CUDA_HOME, or else on the PATH and in the usual places."""
    named = home or os.environ.get("CUDA_HOME")
    folders = [os.environ.get("PATH", ""), *(str(usual / "bin") for usual in _USUAL_HOMES)]
    path = shutil.which("nvcc", path=str(Path(named, "bin")) if named else ":".join(folders))
    if path is None:
        where = f"in {named}/bin" if named else "on the PATH or in /usr/local/cuda"
        raise CudaError(
            f"There is no nvcc {where}. Cure: install CUDA's toolkit, 11.8 or later, and set "
            "CUDA_HOME to its folder."
        )
    result = subprocess.run(
        [path, "--version"], capture_output=True, text=True, errors="replace", check=False
    )
    version = re.search(r", V((\d+)\.(\d+)\S*)", result.stdout)
    if not version or (int(version[2]), int(version[3])) < _OLDEST_RELEASE:
        problem = f"is CUDA {version[1]}" if version else "does not say its version"
        raise CudaError(f"{path} {problem}. Cure: install CUDA's toolkit, 11.8 or later.")
    return Nvcc(Path(path).absolute(), version[1])


def find_gpu(index: int = 0) -> Gpu | None:
    """Asks the driver for a GPU, in a way that creates no context on it."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), index):
        return None
    driver.cuDeviceGetName(name, len(name), device)
    capability = ctypes.c_int(), ctypes.c_int()
    for value, attribute in zip(capability, _CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    return Gpu(index, name.value.decode(), tuple(value.value for value in capability))

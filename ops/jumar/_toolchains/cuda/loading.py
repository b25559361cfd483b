"""Gives a framework the CUDA library: built, and checked on the GPU."""

import ctypes
import threading
import warnings
from pathlib import Path

from jumar import _core
from jumar._runtime.errors import DeviceError, RefusedError
from jumar._toolchains.cuda import CudaError, toolkit
from jumar._toolchains.cuda.build import Build
from jumar._verify.acceptance import Candidate


class Library:
    """Holds the entries of framework/backends/cuda/library.cpp."""

    def __init__(self, path: Path) -> None:
        self.path, self.native = path, ctypes.CDLL(str(path))
        self.native.JumarCudaLogTo(ctypes.c_void_p(_core.log_launch_address()))
        self.make_backend = ctypes.cast(self.native.JumarCudaBackend, ctypes.c_void_p).value or 0


_lock = threading.Lock()
_libraries: dict[int, Library | None] = {}
_notices: set[str] = set()


def candidate(device: int = 0) -> Candidate:
    """Returns the library for that GPU, built but not yet checked."""
    if (gpu := toolkit.find_gpu(device)) is None:
        raise CudaError(f"CUDA's driver sees no GPU {device}. Cure: check it with `nvidia-smi`.")
    gpu.require_supported()
    build = Build(toolkit.find_nvcc())
    build.ensure()
    return build.on(gpu)


def _load(device: int) -> Library | None:
    try:
        built = candidate(device)
        built.accept()
        return Library(built.library)
    except TimeoutError:  # Nothing here has a time limit, so a signal handler raised it.
        raise
    except (DeviceError, OSError) as error:
        notice = f"CUDA tensors take Jumar's reference back end, which is slower. {error}"
        if isinstance(error, RefusedError):
            notice += "\nIf the GPU had no room for a second process, run `jumar build cuda` first."
    if notice not in _notices:
        _notices.add(notice)
        warnings.warn(notice, stacklevel=2)
    return None


def library(device: int) -> Library | None:
    """Returns None, and warns once of the reason, if this GPU's tensors must take the reference."""
    if device not in _libraries:
        with _lock:
            if device not in _libraries:
                _libraries[device] = _load(device)
    return _libraries[device]

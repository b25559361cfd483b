"""Binds CANN's runtime and its built-in operators through ctypes."""

import ctypes
import os
from ctypes import POINTER, c_int8, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from functools import cache
from typing import Any

from jumar._toolchains.ascend import AscendError

HOST_TO_DEVICE, DEVICE_TO_HOST = 1, 2
HUGE_PAGES_FIRST = 0
AI_CORE_COUNT, VECTOR_CORE_COUNT = 0, 1
THREAD_LEVEL = 0
FORMAT_ND = 2
BOOL = 12
KEEP_DTYPE = c_int8(0)

REPEATED_INITIALISATION, OUT_OF_MEMORY = 100002, 207001

_OUT = POINTER(c_void_p)
_SIZES = POINTER(c_int64)
_RUNTIME: dict[str, tuple[Any, ...]] = {
    "aclInit": (c_void_p,),
    "aclGetRecentErrMsg": (),
    "aclGetDeviceCapability": (c_uint32, c_int32, _SIZES),
    "aclrtGetDeviceCount": (POINTER(c_uint32),),
    "aclrtSetDevice": (c_int32,),
    "aclrtGetCurrentContext": (_OUT,),
    "aclrtSetCurrentContext": (c_void_p,),
    "aclrtGetLastError": (c_int32,),
    "aclrtCreateStream": (_OUT,),
    "aclrtSynchronizeStream": (c_void_p,),
    "aclrtMalloc": (_OUT, c_size_t, c_int32),
    "aclrtFree": (c_void_p,),
    "aclrtMemcpy": (c_void_p, c_size_t, c_void_p, c_size_t, c_int32),
    "aclrtMemsetAsync": (c_void_p, c_size_t, c_int32, c_size_t, c_void_p),
}
_TENSORS: dict[str, tuple[Any, ...]] = {
    "aclCreateTensor": (
        *(_SIZES, c_uint64, c_int32, _SIZES, c_int64, c_int32, _SIZES, c_uint64, c_void_p),
    ),
    "aclDestroyTensor": (c_void_p,),
    "aclCreateScalar": (c_void_p, c_int32),
    "aclDestroyScalar": (c_void_p,),
    "aclCreateIntArray": (_SIZES, c_uint64),
    "aclDestroyIntArray": (c_void_p,),
}
_RESULTS = {
    "aclGetRecentErrMsg": ctypes.c_char_p,
    **dict.fromkeys(("aclCreateTensor", "aclCreateScalar", "aclCreateIntArray"), c_void_p),
}


def _load(files: tuple[str, ...], functions: dict[str, Any]) -> ctypes.CDLL:
    """Loads the first of the files that has all of the functions."""
    for file in files:
        try:
            library = ctypes.CDLL(file, os.RTLD_LAZY)
            for name, parameters in functions.items():
                getattr(library, name).argtypes = parameters
                getattr(library, name).restype = _RESULTS.get(name, c_int32)
        except (OSError, AttributeError) as error:
            failure = error
        else:
            return library
    raise AscendError(
        f"CANN's {files[-1]} cannot be used: {failure}. Cure: source CANN's set_env.sh, and "
        "install its operator package for this chip."
    )


@cache
def runtime() -> ctypes.CDLL:
    library = _load(("libascendcl.so",), _RUNTIME)
    # A framework in this process may have initialised CANN already.
    if (status := library.aclInit(None)) not in (0, REPEATED_INITIALISATION):
        raise AscendError(f"aclInit failed with status {status}. Cure: run `jumar doctor`.")
    return library


@cache
def tensors() -> ctypes.CDLL:
    return _load(("libnnopbase.so",), _TENSORS)


@cache
def operator(name: str) -> tuple[Any, Any]:
    """Returns the two phases of an aclnn operator. CANN 8.5 has a library for each family."""
    plan = f"{name}GetWorkspaceSize"
    functions = {plan: None, name: (c_void_p, c_uint64, c_void_p, c_void_p)}
    library = _load(("libopapi_math.so", "libopapi_nn.so", "libopapi.so"), functions)
    return getattr(library, plan), getattr(library, name)


def check(status: int, doing: str) -> None:
    if status != 0:
        detail = (runtime().aclGetRecentErrMsg() or b"").decode(errors="replace")
        raise AscendError(f"{doing} failed with status {status}. {detail}".strip())

"""Calls CANN's built-in aclnn operators on buffers."""

import ctypes
from collections.abc import Callable
from contextlib import ExitStack
from ctypes import byref, c_int32, c_int64, c_uint64, c_void_p
from typing import Any

import numpy as np

from jumar._operators.dtypes import ACL_DATA_TYPES
from jumar._toolchains.ascend import acl
from jumar._toolchains.ascend.views import view_of
from jumar._toolchains.buffers import Buffer

MOST_AXES = 8
_DATA_TYPES = {**ACL_DATA_TYPES, "bool": acl.BOOL}


def _sizes(values: tuple[int, ...]) -> Any:
    return (c_int64 * len(values))(*values)


def _tensor(buffer: Buffer) -> int:
    view = view_of(buffer)
    if len(view.shape) > MOST_AXES:
        raise ValueError(
            f"CANN's operators take up to {MOST_AXES} axes, got the shape {view.shape}. "
            "Cure: reshape it, or call .numpy() to use NumPy."
        )
    storage = (view.extent,) if view is buffer else view.shape
    handle: int = acl.tensors().aclCreateTensor(
        *(_sizes(view.shape), len(view.shape), _DATA_TYPES[view.dtype.name], _sizes(view.strides)),
        *(view.offset, acl.FORMAT_ND, _sizes(storage), len(storage), view.block.address),
    )
    return handle


def _marshal(argument: Any, stack: ExitStack) -> Any:
    library = acl.tensors()
    if isinstance(argument, Buffer):
        handle, destroy = _tensor(argument), library.aclDestroyTensor
    elif isinstance(argument, np.generic):
        value = np.array(argument)
        handle = library.aclCreateScalar(value.ctypes.data, _DATA_TYPES[value.dtype.name])
        destroy = library.aclDestroyScalar
    elif isinstance(argument, tuple):
        handle = library.aclCreateIntArray(_sizes(argument), len(argument))
        destroy = library.aclDestroyIntArray
    elif isinstance(argument, np.dtype):
        return c_int32(_DATA_TYPES[argument.name])
    elif isinstance(argument, int):
        return ctypes.c_bool(argument) if isinstance(argument, bool) else c_int64(argument)
    else:
        return argument
    stack.callback(destroy, handle)
    return c_void_p(handle)


def call(
    name: str, arguments: tuple[Any, ...], stream: c_void_p, allocate: Callable[[int], Any]
) -> None:
    """The arguments are those of the operator's first phase, without its last two.

    A buffer is an aclTensor, which must not be empty or run backwards. A NumPy scalar is an
    aclScalar, a tuple an aclIntArray, a dtype an aclDataType, and an int an int64_t.
    """
    plan, launch = acl.operator(name)
    size, executor = c_uint64(), c_void_p()
    with ExitStack() as stack:
        passed = [_marshal(argument, stack) for argument in arguments]
        acl.check(plan(*passed, byref(size), byref(executor)), name)
        workspace = allocate(size.value) if size.value else None
        acl.check(launch(workspace and workspace.address, size, executor, stream), name)

"""How torch's tensors look to the declarations and to the native module."""

from typing import Any

import torch
from torch import Tensor

from jumar import _core
from jumar._operators import Spec, Specs, Tensors
from jumar._operators.dtypes import CODES, KERNEL_DTYPES, by_code
from jumar._runtime.native import Adapter, Layout
from jumar.torch import _compat

FLOATS = tuple(getattr(torch, name) for name in KERNEL_DTYPES)
_CODES = {getattr(torch, name): code for name, code in CODES.items()}


def dtype_name(value: Any) -> str | None:
    return str(value).removeprefix("torch.") if isinstance(value, torch.dtype) else None


def spec_of(tensor: Tensor) -> Spec:
    return Spec(tuple(tensor.shape), str(tensor.dtype).removeprefix("torch."))


def specs_of(tensors: Tensors) -> Specs:
    return tuple([None if tensor is None else spec_of(tensor) for tensor in tensors])


def describe(tensor: Tensor, device_type: str = "cpu") -> Layout | None:
    """Serves a torch that lacks DLPack's exchange API."""
    readable = tensor.device.type == device_type and tensor.dtype in _CODES and not tensor.is_nested
    if not readable or not _compat.has_storage(tensor):
        return None
    return tensor.data_ptr(), _CODES[tensor.dtype], tuple(tensor.shape), tensor.stride()


ADAPTER = Adapter(
    types=(Tensor, torch.nn.Parameter),
    dtypes=by_code(lambda name: getattr(torch, name)),
    exchange_api=getattr(Tensor, "__dlpack_c_exchange_api__", None),
    describe=describe,
    is_lazy=Tensor.is_neg,
    contiguous=Tensor.contiguous,
    empty_like=torch.empty_like,
    new_empty=Tensor.new_empty,
    threads=torch.get_num_threads,
    storage=Tensor.untyped_storage,
    storage_offset=Tensor.storage_offset,
)
TENSORS = _core.ArrayLibrary(ADAPTER)

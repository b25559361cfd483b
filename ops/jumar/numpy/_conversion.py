"""Converts other libraries' values to ndarrays that the kernels can read."""

import sys
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from jumar.numpy._array import checked_dtype

# Python's numbers have no width of their own, so they get ours.
_DEFAULT_DTYPES = {"f": "float32", "i": "int32"}


def _from_torch(tensor: Any) -> NDArray[Any]:
    """Avoids DLPack, which would ignore a lazy negation and share movable memory, read-only."""
    if tensor.is_cpu and tensor.numel():
        first, steps = tensor.storage_offset(), zip(tensor.shape, tensor.stride(), strict=True)
        last = first + sum((size - 1) * step for size, step in steps)
        if (last + 1) * tensor.element_size() > tensor.untyped_storage().nbytes():
            raise ValueError(
                "asarray: the tensor's storage has been freed, or is too small for its shape"
            )
        if tensor.data_ptr() == first * tensor.element_size():  # It is a lazy tensor of zeros.
            tensor = tensor.clone()
    array: NDArray[Any] = tensor.resolve_conj().resolve_neg().numpy()
    return array


def shared(a: Any) -> NDArray[Any]:
    """Gives the memory of an ndarray, a torch tensor, or anything else that has DLPack."""
    if isinstance(a, (np.ndarray, np.generic)):
        return np.asarray(a)
    torch = sys.modules.get("torch")
    return _from_torch(a) if torch and isinstance(a, torch.Tensor) else np.from_dlpack(a)


def _check_fits(array: NDArray[Any], dtype: np.dtype[Any]) -> None:
    """Raises for NaN and for values out of bounds, where NumPy's `astype` would invent a number."""
    if array.size == 0 or np.can_cast(array.dtype, dtype):
        return
    wide = array if array.dtype.kind in "iu" else array.astype(np.float64)
    if np.isnan(wide).any():
        raise ValueError(f"asarray: NaN cannot become {dtype}")
    limits = np.iinfo(dtype)
    if wide.min().item() <= limits.min - 1 or wide.max().item() >= limits.max + 1:
        raise OverflowError(f"asarray: a value is out of bounds for {dtype}")


def to_ndarray(a: Any, dtype: DTypeLike | None) -> NDArray[Any]:
    """Gives a new view, which shares the memory of `a` if that has the dtype."""
    if isinstance(a, np.ma.MaskedArray):
        raise TypeError("asarray: jumar.numpy has no masks. Cure: call .filled() first.")
    if isinstance(a, np.generic) or hasattr(a, "__dlpack__"):
        array = shared(a)
    else:
        array = np.array(a)
        dtype = _DEFAULT_DTYPES.get(array.dtype.kind) if dtype is None else dtype
    wanted = checked_dtype("asarray", array.dtype if dtype is None else dtype)
    if array.dtype.kind == "c":
        raise TypeError(f"asarray: {array.dtype} cannot become {wanted}. Cure: take its real part.")
    if wanted.kind == "i":
        _check_fits(array, wanted)
    # An equal dtype may spell out its byte order, which the native module does not parse.
    return array.astype(wanted, copy=False).view(wanted)

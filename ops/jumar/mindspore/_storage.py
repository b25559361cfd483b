"""Refuses tensors that hold no values, which MindSpore would hand to a custom operator anyway."""

from typing import Any

import mindspore
from mindspore import Tensor, mint


def _require_storage(tensor: Tensor) -> None:
    try:
        available = tensor.untyped_storage().nbytes()
    except RuntimeError:
        # It has no storage yet. An uninitialised gradient has lost its `init` by now, and only
        # MindSpore's own operators can still tell, and refuse it.
        _ = mint.reshape(tensor, (-1,)).shape
        return
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    last = tensor.storage_offset() + sum((size - 1) * step for size, step in steps)
    if (last + 1) * tensor.itemsize > available:
        raise ValueError("an input's storage has been freed, or is too small for its shape")


def require_values(arguments: tuple[Any, ...]) -> None:
    # Asking for a storage waits for the queued operators, which would leave a device idle.
    on_host = mindspore.get_context("device_target") == "CPU"
    for tensor in arguments:
        if not isinstance(tensor, Tensor) or 0 in tensor.shape:
            continue
        if tensor.init is not None:
            raise ValueError(
                "an input is uninitialised: it has an initializer and no values. "
                "Cure: call its init_data()."
            )
        if on_host:
            _require_storage(tensor)

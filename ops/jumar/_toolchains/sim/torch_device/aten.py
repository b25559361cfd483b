"""Replaces torch_npu's ATen operators, which need CANN's kernels, with torch's CPU ones."""

import torch

from ._compat import (
    COMPOSITE_KEY,
    NPU_AUTOGRAD_KEY,
    NPU_KEY,
    has_host_kernel,
    host_autograd_kernel,
    operators_with_kernels,
)
from .host_call import on_host
from .refusals import refusal

# Allocation, copies and views need no kernel but the runtime's own.
_NOT_REPLACED = {
    *("empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"),
    *("resize_", "resize_as_"),
    *("copy_", "_copy_from", "_copy_from_and_resize", "_to_copy", "clone", "contiguous", "to"),
    *("set_", "is_set_to", "record_stream", "_local_scalar_dense", "_pin_memory", "is_pinned"),
    *("_has_compatible_shallow_copy_type", "_reshape_alias", "_unsafe_view"),
}


def replace_kernels() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    composite = dict(operators_with_kernels("aten", COMPOSITE_KEY))
    has_npu_gradient = dict(operators_with_kernels("aten", NPU_AUTOGRAD_KEY))
    for name, op in operators_with_kernels("aten", "CPU", NPU_KEY, NPU_AUTOGRAD_KEY):
        if (
            name.partition(".")[0] in _NOT_REPLACED
            or op.is_view
            or torch.Tag.inplace_view in op.tags
        ):
            continue
        if name in composite:
            # torch_npu's versions of these call its private operators, and replace the gradients
            # too.
            for key in (NPU_KEY, NPU_AUTOGRAD_KEY):
                library.impl(name, op.decompose, key)
        elif has_host_kernel(op):
            library.impl(name, on_host(op, str(op), op), NPU_KEY)
            if name in has_npu_gradient:
                library.impl(name, host_autograd_kernel(op), NPU_AUTOGRAD_KEY)
        else:
            library.impl(name, refusal(f"torch.ops.{op}"), NPU_KEY)
    return library

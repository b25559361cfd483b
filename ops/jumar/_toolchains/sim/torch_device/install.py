"""Prepares torch_npu for the simulated device, once it has been imported."""

import warnings

import torch

from . import aten, npu_functions, npu_operators
from .hccl import operators as hccl_operators

# A library's kernels last only as long as it does.
_libraries: list[torch.library.Library] = []


def install() -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns when a kernel is replaced.
        _libraries.extend(part.replace_kernels() for part in (aten, npu_operators, hccl_operators))
    npu_functions.replace_functions()

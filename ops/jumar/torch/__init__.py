"""Jumar's operators and layers for PyTorch. Importing this registers `torch.ops.jumar`."""

import importlib as _importlib
import importlib.util as _importlib_util

from jumar._runtime.backend import check_default as _check_default
from jumar._toolchains.ascend.autoload import import_torch as _import_torch

if _importlib_util.find_spec("torch") is None:
    raise ImportError("jumar.torch needs PyTorch: pip install torch")
_check_default()
_import_torch()
# Under `jumar run`, importing torch imports our submodules, so none of them may be half loaded.
_importlib.import_module("torch")

from jumar.torch import _functions  # noqa: E402
from jumar.torch._functions import *  # noqa: E402, F403
from jumar.torch._layers import GroupNorm, LayerNorm, LayerNormGELU, RMSNorm  # noqa: E402
from jumar.torch._losses import cross_entropy, linear_cross_entropy  # noqa: E402

__all__ = [
    "GroupNorm",
    "LayerNorm",
    "LayerNormGELU",
    "RMSNorm",
    "cross_entropy",
    "linear_cross_entropy",
]
__all__ += _functions.__all__

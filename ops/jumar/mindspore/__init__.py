"""Jumar's operators and Cells for MindSpore."""

import importlib as _importlib
import importlib.util as _importlib_util

from jumar._runtime.backend import check_default as _check_default

if _importlib_util.find_spec("mindspore") is None:
    raise ImportError("jumar.mindspore needs MindSpore: pip install mindspore 'numpy<2'")
_check_default()
# Under `jumar run`, importing MindSpore imports our submodules, so none may be half loaded.
_importlib.import_module("mindspore")

from jumar.mindspore import _functions  # noqa: E402
from jumar.mindspore._functions import *  # noqa: E402, F403
from jumar.mindspore._layers import GroupNorm, LayerNorm, LayerNormGELU, RMSNorm  # noqa: E402
from jumar.mindspore._losses import cross_entropy, linear_cross_entropy  # noqa: E402

__all__ = [
    "GroupNorm",
    "LayerNorm",
    "LayerNormGELU",
    "RMSNorm",
    "cross_entropy",
    "linear_cross_entropy",
]
__all__ += _functions.__all__

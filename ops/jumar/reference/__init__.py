"""The operators in NumPy, computed in float64 and rounded once to the result's dtype.

This is the oracle. Pass float64 arrays for unrounded results. bfloat16 is `ml_dtypes.bfloat16`.
"""

from jumar.reference._functions import (
    add_layer_norm,
    add_rms_norm,
    gelu,
    layer_norm,
    layer_norm_gelu,
    reduce_sum,
    rms_norm,
    softmax,
)

__all__ = [
    "add_layer_norm",
    "add_rms_norm",
    "gelu",
    "layer_norm",
    "layer_norm_gelu",
    "reduce_sum",
    "rms_norm",
    "softmax",
]

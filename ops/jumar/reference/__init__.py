"""The operators in NumPy, computed in float64 and rounded once to the result's dtype.

This is the oracle. Pass float64 arrays for unrounded results. bfloat16 is `ml_dtypes.bfloat16`.
"""

from jumar.reference._functions import layer_norm, layer_norm_gelu, reduce_sum

__all__ = ["layer_norm", "layer_norm_gelu", "reduce_sum"]

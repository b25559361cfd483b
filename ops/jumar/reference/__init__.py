"""The operators in NumPy, computed in float64 and rounded once to the result's dtype.

This is the oracle. Pass float64 arrays for unrounded results. bfloat16 is `ml_dtypes.bfloat16`.
"""

from jumar.reference import _functions
from jumar.reference._functions import *  # noqa: F403
from jumar.reference._losses import cross_entropy, linear_cross_entropy

__all__ = ["cross_entropy", "linear_cross_entropy"]
__all__ += _functions.__all__

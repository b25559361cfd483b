"""The operators, each declared once. Everything else in the package follows from these."""

from jumar._operators.declaration import Arrays, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.norm import LAYER_NORM, LAYER_NORM_GELU
from jumar._operators.reduce_sum import REDUCE_SUM

OPERATORS = {operator.name: operator for operator in (LAYER_NORM, LAYER_NORM_GELU, REDUCE_SUM)}

__all__ = [
    "LAYER_NORM",
    "LAYER_NORM_GELU",
    "OPERATORS",
    "REDUCE_SUM",
    "Arrays",
    "Attributes",
    "Operator",
    "Spec",
    "Specs",
    "Tensors",
]

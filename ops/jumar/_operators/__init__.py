"""The operators, each declared once. Everything else in the package follows from these."""

from jumar._operators.declaration import Arrays, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.gelu import GELU
from jumar._operators.norm import NORMS
from jumar._operators.reduce_sum import REDUCE_SUM
from jumar._operators.softmax import SOFTMAX

OPERATORS = {operator.name: operator for operator in (*NORMS, REDUCE_SUM, SOFTMAX, GELU)}

__all__ = ["OPERATORS", "Arrays", "Attributes", "Operator", "Spec", "Specs", "Tensors"]

"""The operators, each declared once. Everything else in the package follows from these."""

from jumar._operators.declaration import Arrays, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.registry import DECLARED, OPERATORS

__all__ = ["DECLARED", "OPERATORS", "Arrays", "Attributes", "Operator", "Spec", "Specs", "Tensors"]

"""Every declaration of this process, by its key: ours, and those that users add."""

import threading
from collections.abc import Callable

from jumar._operators.arithmetic import ARITHMETIC
from jumar._operators.declaration import Operator
from jumar._operators.gelu import GELU
from jumar._operators.norm import NORMS
from jumar._operators.reduce_sum import REDUCE_SUM
from jumar._operators.softmax import SOFTMAX

# Those that every framework has as functions.
OPERATORS = {operator.name: operator for operator in (*NORMS, REDUCE_SUM, SOFTMAX, GELU)}
DECLARED = OPERATORS | ARITHMETIC

_lock = threading.RLock()
_listeners: list[Callable[[Operator], None]] = []


def add(operator: Operator) -> None:
    with _lock:
        for other in DECLARED.values():
            if (
                other.custom
                and operator.custom
                and other.custom.cann_type == operator.custom.cann_type
            ):
                raise ValueError(
                    f"{operator.name}: this process has already declared {other.name}. "
                    "Cure: restart Python to load a change, or choose another name."
                )
        for listener in _listeners:
            listener(operator)
        DECLARED[operator.key] = operator


def for_each(listener: Callable[[Operator], None]) -> None:
    """Calls it for each operator that a framework offers, now and as more are declared."""
    with _lock:
        for key, operator in DECLARED.items():
            if key not in ARITHMETIC:
                listener(operator)
        _listeners.append(listener)

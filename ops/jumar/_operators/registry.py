"""Every declaration of this process, by its key: the built-in ones, and those that users add."""

import threading
from collections.abc import Callable
from importlib import import_module

from jumar._operators.declaration import Operator

# These files of this folder declare the built-in operators. Every list of operators has this order.
_FILES = (
    "norm",
    "reduce_sum",
    "softmax",
    "gelu",
    "swiglu",
    "geglu",
    "rotary",
    "cross_entropy",
    "gated_norm",
    "adaptive_norm",
    "group_norm",
    "arithmetic",
)

BUILT_IN = {
    value.key: value
    for file in _FILES
    for value in vars(import_module(f"jumar._operators.{file}")).values()
    if isinstance(value, Operator)
}
# Every front end has these as functions.
OPERATORS = {key: operator for key, operator in BUILT_IN.items() if not operator.numpy_only}
DECLARED = dict(BUILT_IN)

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
    """Calls the listener for each operator that frameworks offer, now and as more are added."""
    with _lock:
        for operator in DECLARED.values():
            if not operator.numpy_only:
                listener(operator)
        _listeners.append(listener)

"""Lets Inductor's code call a kernel without the dispatcher.

Between matrix products the caches are cold, and the two trips through Python that a registered
operator takes then cost about as much as the norm of a long prompt.
"""

from collections.abc import Callable
from typing import Any

from jumar.torch import _compat


def offer_to_inductor(op: Any, kernel: Callable[..., Any]) -> Callable[[], None]:
    """Returns a function to call whenever `op` is traced, because importing Inductor is slow."""
    # Inductor's cache stores this attribute's name.
    op.directly = lambda *args: (op if _compat.is_profiling() else kernel)(*args)

    def register() -> None:
        # An Inductor that lacks the hook calls the operator through the dispatcher.
        if _compat.is_compiler_loaded() and _compat.inductor_can_call_attributes():
            _compat.have_inductor_call(op, "directly")

    return register

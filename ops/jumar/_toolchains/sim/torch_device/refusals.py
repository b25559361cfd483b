"""Makes the errors for calls that are not simulated. They name what the user called."""

from collections.abc import Callable
from typing import Any, NoReturn


def not_simulated(what: str) -> NotImplementedError:
    return NotImplementedError(f"jumar sim: {what} is not simulated")


def refusal(what: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise not_simulated(what)

    return refuse

"""Defines the errors that make a swap skip a layer, and tells them from those that must pass."""

import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


class RefusalError(Exception):
    """Says why a layer is left alone. The message follows the layer's name."""

    is_nearly_a_norm = False
    depends_on_device = False  # The layer may be a norm on another device.


class FailureError(RefusalError):
    """The layer's own code raised an error."""


def is_from_signal_handler(error: BaseException) -> bool:
    """Says whether a signal handler raised the error, which must then reach the caller."""
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


@contextmanager
def refusing_on_failure() -> Iterator[None]:
    """Turns a failure of the layer's code into a refusal. Most layers reject most shapes."""
    try:
        yield
    except Exception as error:
        if isinstance(error, RefusalError) or is_from_signal_handler(error):
            raise
        raise FailureError(f"could not be probed: {error!r:.80}") from None

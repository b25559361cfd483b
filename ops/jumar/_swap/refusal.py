"""Why a layer is left alone, and which errors are no such reason."""

import signal
import traceback


class RefusalError(Exception):
    """Says why a layer is left alone. The message follows the layer's name."""

    is_nearly_a_norm = False
    depends_on_device = False  # The layer may be a norm on another device.


def is_from_signal_handler(error: BaseException) -> bool:
    """Such an error only passes through the layer's code, and must reach the caller."""
    handlers = (signal.getsignal(number) for number in signal.valid_signals())
    codes = {getattr(handler, "__code__", None) for handler in handlers}
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))

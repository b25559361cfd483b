"""Tells the user about slow, one-off work."""

import sys


def notify(text: str) -> None:
    """Prints to stderr, and does nothing if that is closed or broken."""
    try:
        if sys.stderr is not None and not sys.stderr.closed:
            print(f"jumar: {text}", file=sys.stderr)
    except OSError as error:
        if error.errno is None:  # The system did not raise it: a signal handler did.
            raise

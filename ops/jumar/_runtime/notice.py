"""Notices of slow, one-off work."""

import sys


def notify(text: str) -> None:
    """The work goes on even if stderr is closed or broken."""
    try:
        if sys.stderr is not None and not sys.stderr.closed:
            print(f"jumar: {text}", file=sys.stderr)
    except OSError as error:
        if error.errno is None:  # The system did not raise it: a signal handler did.
            raise

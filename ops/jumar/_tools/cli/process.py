"""Hands this process over to a user's program, which then has its status and its signals."""

import os
import signal
from collections.abc import Mapping, Sequence
from typing import NoReturn

from jumar._tools.output import CommandError


def become_program(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    # Python ignores these signals, and the program would inherit that.
    handlers = {n: signal.signal(n, signal.SIG_DFL) for n in (signal.SIGPIPE, signal.SIGXFSZ)}
    try:
        os.execvpe(command[0], list(command), environment)
    except OSError as error:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        raise CommandError(f"cannot run {command[0]}: {error.strerror}") from error

"""Keeps a closed, broken or narrow standard stream from reading as a failed check."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO, cast


def _discard_the_rest(stream: TextIO) -> None:
    """Python would otherwise fail to flush the stream at exit, and change the status to 120."""
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


class _Guarded:
    """Writes through at once. A failure is raised only once, and only if the text matters."""

    def __init__(self, stream: TextIO, matters: bool) -> None:
        self._stream, self._matters = stream, matters

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            _discard_the_rest(self._stream)
            if self._matters:
                raise OSError(f"cannot write the output: {error.strerror}") from error
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _accept_any_path(stream: TextIO) -> None:
    """A path gets its own bytes back if the encodings agree, and escapes if they do not."""
    if isinstance(stream, io.TextIOWrapper):
        agree = codecs.lookup(stream.encoding).name == sys.getfilesystemencoding()
        is_unicode = agree and stream.encoding.lower() == "utf-8"
        stream.reconfigure(errors="surrogateescape" if is_unicode else "backslashreplace")


@contextmanager
def guarded_streams() -> Iterator[None]:
    with ExitStack() as stack:
        # These take the numbers of any closed streams, or the next file to be opened would. They
        # are not inherited, so a program that replaces this one finds its streams as they were.
        spares = [stack.enter_context(Path(os.devnull).open("r+")) for _ in range(3)]
        output, errors = sys.stdout or spares[1], sys.stderr or spares[2]
        _accept_any_path(output)
        _accept_any_path(errors)
        stack.enter_context(redirect_stdout(cast(TextIO, _Guarded(output, matters=True))))
        stack.enter_context(redirect_stderr(cast(TextIO, _Guarded(errors, matters=False))))
        yield

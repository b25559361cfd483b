"""Each thread's choice of back end."""

import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

NAMES = ("auto", "sim", "reference")
DEFAULT = os.environ.get("JUMAR_BACKEND") or "auto"


class _Choice(threading.local):
    def __init__(self) -> None:
        self.name = DEFAULT


choice = _Choice()
# The same for other threads to read, for each thread that is not at the default.
choices_by_thread: dict[int, str] = {}


def check_name(name: object, source: str) -> None:
    if not isinstance(name, str) or name not in NAMES:
        raise ValueError(f"{source} must be 'auto', 'sim' or 'reference', got {name!r}")


def check_default() -> None:
    """Left to the framework adapters, so that `jumar doctor` still runs and explains."""
    check_name(DEFAULT, "JUMAR_BACKEND")


def backend(name: str) -> AbstractContextManager[None]:
    """Choose the back end for the calling thread, within a `with` block.

    "auto" follows each tensor's device, "sim" runs host tensors through the Ascend C kernels on
    the simulator, and "reference" uses the framework's own operations. A backward pass uses the
    back end of its forward pass.
    """
    check_name(name, "jumar.backend: name")
    return _chosen(name)


@contextmanager
def _chosen(name: str) -> Iterator[None]:
    thread, previous = threading.get_ident(), choice.name
    choice.name = choices_by_thread[thread] = name
    try:
        yield
    finally:
        choice.name = choices_by_thread[thread] = previous
        if previous == DEFAULT:
            del choices_by_thread[thread]

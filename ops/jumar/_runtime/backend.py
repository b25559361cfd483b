"""Holds the choice of back end for each thread and each asyncio task."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from jumar import _core

NAMES = ("auto", "sim", "reference")
DEFAULT = os.environ.get("JUMAR_BACKEND") or "auto"

# These are the open blocks, outermost first. Each is a list, so that any context can empty it.
_blocks: ContextVar[tuple[list[str], ...]] = ContextVar("jumar.backend", default=([DEFAULT],))
# `choice.name` is the innermost name. framework/python/choice.cpp reads it.
choice = _core.make_choice(_blocks)


def name_in_thread(thread: int) -> str:
    """Gives the choice of another thread, which must be waiting."""
    return _core.copy_context_of(thread).run(lambda: choice.name)


def check_name(name: object, source: str) -> None:
    if not isinstance(name, str) or name not in NAMES:
        raise ValueError(f"{source} must be 'auto', 'sim' or 'reference', got {name!r}")


def check_default() -> None:
    """The framework adapters call this, not `import jumar`, so `jumar doctor` can still run."""
    check_name(DEFAULT, "JUMAR_BACKEND")


def backend(name: str) -> AbstractContextManager[None]:
    """Choose the back end for the calling thread or asyncio task, within a `with` block.

    "auto" follows each tensor's device, "sim" runs host tensors through the Ascend C kernels on
    the simulator, and "reference" uses the framework's own operations. A backward pass uses the
    back end of its forward pass.
    """
    check_name(name, "jumar.backend: name")
    return _chosen(name)


@contextmanager
def _chosen(name: str) -> Iterator[None]:
    block = [name]
    token = _blocks.set((*_blocks.get(), block))
    try:
        yield
    finally:
        # Generators can end their blocks in any order, so the earlier value may be out of date.
        others = tuple(other for other in _blocks.get() if other and other is not block)
        try:
            _blocks.reset(token)
        except ValueError:  # Another thread or task has finished the generator that began it.
            block.clear()
        _blocks.set(others)

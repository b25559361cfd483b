"""Records which kernels ran."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jumar import _core

# Frameworks that run operators asynchronously add a function that waits for them.
synchronisers: list[Callable[[], None]] = []


@dataclass(frozen=True)
class Launch:
    op: str
    backend: str
    variant: str
    simulated: bool


def _synchronise() -> None:
    for wait in synchronisers:
        wait()


class _Launches(list[Launch]):
    """Kernels log natively, without the GIL, so this list catches up whenever it is read."""

    recorder: int | None = None

    def collect(self) -> None:
        if self.recorder is not None:
            _synchronise()
            list.extend(self, [Launch(*fields) for fields in _core.take_launches(self.recorder)])


def _collecting(name: str) -> Callable[..., Any]:
    method = getattr(list, name)

    def collect_first(self: _Launches, *args: Any) -> Any:
        self.collect()
        return method(self, *args)

    return collect_first


for _name in (
    *("__contains__", "__eq__", "__getitem__", "__iter__", "__len__", "__ne__", "__repr__"),
    *("__reversed__", "clear", "copy", "count", "index", "pop"),
):
    setattr(_Launches, _name, _collecting(_name))


@contextmanager
def record() -> Iterator[list[Launch]]:
    """List the operators that run, on any thread, within a `with` block.

    Each entry has `op`, `backend`, `variant` and `simulated`.
    """
    _synchronise()
    launches = _Launches()
    launches.recorder = recorder = _core.open_recorder()
    try:
        yield launches
    finally:
        try:
            launches.collect()
        finally:
            launches.recorder = None
            _core.close_recorder(recorder)

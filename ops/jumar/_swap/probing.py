"""Examining a layer without leaving a trace, and a model's many equal layers only once."""

import copy
import random
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Generic, TypeVar

import numpy as np

from jumar import _core
from jumar._swap.assumptions import Guard
from jumar._swap.refusal import RefusalError, is_from_signal_handler
from jumar._swap.subject import Subject

Result = TypeVar("Result")

# Whoever examines a layer or changes its class holds this. Running a swapped layer does not.
LOCK = threading.RLock()


@contextmanager
def host_random_state_kept() -> Iterator[None]:
    python, numpy = random.getstate(), np.random.get_state()
    try:
        yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def working_copy(value: Any, memo: dict[int, Any]) -> Any:
    """Copies an attribute that a trial run may change. `memo` maps what must stay shared."""
    try:
        return copy.deepcopy(value, memo)
    except Exception as error:  # Locks, files and the like cannot be copied.
        if is_from_signal_handler(error):
            raise
        return copy.copy(value) if isinstance(value, (dict, list, set, deque)) else value


class Examination(Generic[Result]):
    """Remembers what `examine` found or refused, for as long as its assumptions hold."""

    def __init__(self, examine: Callable[[Subject], Result]) -> None:
        self._examine = examine
        self._findings_for: Callable[[Subject], list[tuple[Guard, Result | RefusalError]]]
        self._findings_for = lru_cache(maxsize=256)(lambda _: [])

    def __call__(self, layer: Any, subject: Subject) -> Result:
        with LOCK:
            known = self._findings_for(subject)
            found = next((f for g, f in known if _core.check_guard(g, layer) is not None), None)
            if found is None:
                found = self._attempt(subject)
                guard = subject.assumptions.guard()
                if _core.check_guard(guard, layer) is None:  # Probing may have imported a module.
                    subject = subject.afresh()
                    found, guard = self._attempt(subject), subject.assumptions.guard()
                # Several are kept, so that a switch that is turned on and off costs no more probes.
                known[:] = [(guard, found), *known[:31]]
                if _core.check_guard(guard, layer) is None:
                    raise RefusalError("changes while it is examined")
        if isinstance(found, RefusalError):
            raise copy.copy(found)
        return found

    def _attempt(self, subject: Subject) -> Result | RefusalError:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                subject.input_name()
                subject.assumptions.assume_code()
                found: Result | RefusalError = self._examine(subject)
            except RefusalError as refusal:
                found = refusal
        found = subject.assumptions.refusal or found
        if isinstance(found, RefusalError):
            found.depends_on_device = subject.assumptions.depends_on_device
            found.__traceback__ = None
        return found

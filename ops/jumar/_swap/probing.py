"""Examining a layer without leaving a trace, and a model's many equal layers only once."""

import copy
import random
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from jumar import _core
from jumar._swap.assumptions import Guard
from jumar._swap.refusal import RefusalError, is_from_signal_handler, refusing_on_failure
from jumar._swap.subject import Subject

Result = TypeVar("Result")

# Whoever examines a layer or changes its class holds this. Running a swapped layer does not.
LOCK = threading.RLock()

_MOST_SUBJECTS, _MOST_FINDINGS = 256, 32
# A probe takes as long as a thousand calls, so a layer that keeps changing runs its own code. The
# count leaves room for one probe on each of a host's devices.
_MOST_PROBES = 24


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
        # A subject has several findings, so that turning a switch on and off costs no more probes.
        self._findings: dict[Subject, deque[tuple[Guard, Result | RefusalError]]] = {}
        self._probes: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        _examinations.append(self)

    def __call__(self, layer: Any, subject: Subject) -> Result:
        with LOCK:
            known = self._findings.get(subject, ())
            found = next((f for g, f in known if _core.check_guard(g, layer) is not None), None)
            if found is None:
                found = self._probe(layer, subject)
        if isinstance(found, RefusalError):
            raise copy.copy(found)
        return found

    def _probe(self, layer: Any, subject: Subject) -> Result | RefusalError:
        self._probes[layer] = self._probes.get(layer, 0) + 1
        if self._probes[layer] > _MOST_PROBES:
            return RefusalError("changes too often")
        for _ in range(2):  # The first probe may import a module, and so change what it assumed.
            found, guard = self._attempt(subject), subject.assumptions.guard()
            if _core.check_guard(guard, layer) is not None:
                findings = self._findings.setdefault(subject, deque(maxlen=_MOST_FINDINGS))
                findings.appendleft((guard, found))
                if len(self._findings) > _MOST_SUBJECTS:
                    del self._findings[next(iter(self._findings))]
                return found
            subject = subject.afresh()
        return RefusalError("changes while it is examined")

    def forget_refusals(self) -> None:
        self._probes.clear()
        for subject, findings in list(self._findings.items()):
            if all(isinstance(found, RefusalError) for _, found in findings):
                del self._findings[subject]

    def _attempt(self, subject: Subject) -> Result | RefusalError:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                with refusing_on_failure():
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


_examinations: list[Examination[Any]] = []


def forget_refusals() -> None:
    """A layer that is no norm may hold its whole model, which a refusal must not keep alive."""
    with LOCK:
        for examination in _examinations:
            examination.forget_refusals()

"""Probes a layer without side effects, and probes a model's many equal layers only once."""

import copy
import random
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from jumar import _core
from jumar._swap.assumptions import Guard
from jumar._swap.classes import LOCK
from jumar._swap.refusal import RefusalError, is_from_signal_handler, refusing_on_failure
from jumar._swap.snapshot import Snapshot

Result = TypeVar("Result")

_MOST_SNAPSHOTS, _MOST_RESULTS = 256, 32
# A probe takes as long as a thousand calls, so a layer that keeps changing runs its original code.
# The count leaves room for one probe on each of a host's devices.
_MOST_PROBES = 24


@contextmanager
def preserving_random_state() -> Iterator[None]:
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


class ProbeCache(Generic[Result]):
    """Remembers what `examine` found or refused, for as long as its assumptions hold."""

    def __init__(self, examine: Callable[[Snapshot], Result], input_count: int = 1) -> None:
        self._examine, self._input_count = examine, input_count
        # A snapshot has several results, so that turning a switch on and off costs no more probes.
        self._results: dict[Snapshot, deque[tuple[Guard, Result | RefusalError]]] = {}
        self._probes: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        _caches.append(self)

    def __call__(self, layer: Any, snapshot: Snapshot) -> Result:
        with LOCK:
            known = self._results.get(snapshot, ())
            found = next((f for g, f in known if _core.check_guard(g, layer) is not None), None)
            if found is None:
                found = self._probe(layer, snapshot)
        if isinstance(found, RefusalError):
            raise copy.copy(found)
        return found

    def _probe(self, layer: Any, snapshot: Snapshot) -> Result | RefusalError:
        self._probes[layer] = self._probes.get(layer, 0) + 1
        if self._probes[layer] > _MOST_PROBES:
            return RefusalError("changes too often")
        for _ in range(2):  # The first probe may import a module, and so change what it assumed.
            found, guard = self._attempt(snapshot), snapshot.assumptions.guard()
            if _core.check_guard(guard, layer) is not None:
                results = self._results.setdefault(snapshot, deque(maxlen=_MOST_RESULTS))
                results.appendleft((guard, found))
                if len(self._results) > _MOST_SNAPSHOTS:
                    del self._results[next(iter(self._results))]
                return found
            snapshot = snapshot.with_no_assumptions()
        return RefusalError("changes while it is examined")

    def forget_refusals(self) -> None:
        self._probes.clear()
        for snapshot, results in list(self._results.items()):
            if all(isinstance(found, RefusalError) for _, found in results):
                del self._results[snapshot]

    def _attempt(self, snapshot: Snapshot) -> Result | RefusalError:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                with refusing_on_failure():
                    if len(snapshot.inputs()) > self._input_count:
                        raise RefusalError("takes more than one input")
                    snapshot.assumptions.assume_code()
                    found: Result | RefusalError = self._examine(snapshot)
            except RefusalError as refusal:
                found = refusal
        found = snapshot.assumptions.refusal or found
        if isinstance(found, RefusalError):
            found.depends_on_device = snapshot.assumptions.depends_on_device
            found.__traceback__ = None
        return found


_caches: list[ProbeCache[Any]] = []


def forget_refusals() -> None:
    """Drops the cached refusals, because a refused layer may keep its whole model alive."""
    with LOCK:
        for cache in _caches:
            cache.forget_refusals()

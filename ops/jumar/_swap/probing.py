"""Examining a layer without leaving a trace."""

import copy
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import TypeVar

import numpy as np

from jumar._swap.subject import RefusalError, Subject

Result = TypeVar("Result")


@contextmanager
def host_random_state_kept() -> Iterator[Callable[[], bool]]:
    """Gives a function that says whether Python's or NumPy's global generator has been used."""
    python, numpy = random.getstate(), np.random.get_state()

    def is_used() -> bool:
        pairs = zip(numpy, np.random.get_state(), strict=True)
        return python != random.getstate() or not all(np.array_equal(*pair) for pair in pairs)

    try:
        yield is_used
    finally:
        random.setstate(python)
        np.random.set_state(numpy)


def examination(function: Callable[[Subject], Result]) -> Callable[[Subject], Result]:
    """Makes `function` leave no trace, and examine a model's many equal layers only once."""

    @lru_cache(maxsize=256)
    def attempt(subject: Subject) -> Result | RefusalError:
        with (
            host_random_state_kept() as is_used,
            warnings.catch_warnings(),
            np.errstate(all="ignore"),
        ):
            warnings.simplefilter("ignore")
            try:
                subject.check_signature()
                result = function(subject)
            except RefusalError as refusal:
                return refusal.with_traceback(None)
            return RefusalError("draws random numbers") if is_used() else result

    def examine(subject: Subject) -> Result:
        result = attempt(subject)
        if isinstance(result, RefusalError):
            raise copy.copy(result)
        return result

    return examine

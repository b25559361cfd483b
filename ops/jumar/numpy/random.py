"""Seeded random arrays. NumPy draws them on the host, so a seed gives its numbers on any device."""

from typing import Any as _Any

import numpy as _np

from jumar.numpy._array import Array as _Array
from jumar.numpy._array import missing as _missing
from jumar.numpy._creation import Shape as _Shape
from jumar.numpy._creation import asarray as _asarray

__all__ = ["Generator", "default_rng", "normal", "rand", "randn", "random", "seed", "uniform"]


def _placed(values: _Any) -> _Any:
    """With no size, NumPy gives a Python number, and so does this."""
    return _asarray(values, "float32") if isinstance(values, _np.ndarray) else values


class Generator:
    """Gives the numbers of NumPy's generator, rounded to float32. `default_rng` makes one."""

    def __init__(self, source: _Any) -> None:
        self._source = source

    def random(self, size: _Shape | None = None) -> _Any:
        values = self._source.random(size)
        # Rounding alone could give 1, which the interval leaves out.
        return _placed(values if size is None else _np.asarray(values.clip(max=1 - 2.0**-24)))

    def uniform(self, low: float = 0.0, high: float = 1.0, size: _Shape | None = None) -> _Any:
        return _placed(self._source.uniform(low, high, size))

    def standard_normal(self, size: _Shape | None = None) -> _Any:
        return _placed(self._source.standard_normal(size))

    def normal(self, loc: float = 0.0, scale: float = 1.0, size: _Shape | None = None) -> _Any:
        return _placed(self._source.normal(loc, scale, size))


def default_rng(seed: int | None = None) -> Generator:
    return Generator(_np.random.default_rng(seed))


# The module's own functions have one state, apart from that of numpy.random.
_state = _np.random.RandomState()
_shared = Generator(_state)
random, uniform, normal = _shared.random, _shared.uniform, _shared.normal


def seed(seed: int | None = None) -> None:
    _state.seed(seed)


def rand(*shape: int) -> "_Array | float":
    values: _Array | float = random(shape or None)
    return values


def randn(*shape: int) -> "_Array | float":
    values: _Array | float = _shared.standard_normal(shape or None)
    return values


def __getattr__(name: str) -> _Any:
    raise _missing(__name__, name, _np.random)

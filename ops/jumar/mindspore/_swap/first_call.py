"""Swaps each MindSpore model as it is first used, for `jumar run`."""

import functools
import threading
import weakref
from collections.abc import Callable
from typing import Any

from mindspore import nn

from jumar._swap.first_call import swap_and_report

_seen: "weakref.WeakSet[nn.Cell]" = weakref.WeakSet()
# A probe may call Cells, which must not be taken for models.
_swapping = threading.local()


def _swap_first(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def intercepted(cell: nn.Cell, /, *args: Any, **kwargs: Any) -> Any:
        if cell not in _seen and not vars(_swapping).get("is_active"):
            cells = [inner for _, inner in cell.cells_and_names()]
            _seen.update(cells)
            _swapping.is_active = True
            try:
                swap_and_report(cell, set(map(type, cells)))
            finally:
                _swapping.is_active = False
        return method(cell, *args, **kwargs)

    return intercepted


def install() -> None:
    """Also swaps as a model is prepared, because a `jit` function compiles it without a call."""
    for name in ("__call__", "trainable_params", "set_train"):
        setattr(nn.Cell, name, _swap_first(getattr(nn.Cell, name)))

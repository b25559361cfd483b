"""Makes a swapped layer choose in a recomputation as it chose in the forward pass.

Non-reentrant checkpointing matches the tensors of the two passes by the order in which they are
saved, and our operator saves other tensors than a layer's original code. So another choice in
between, from a new back end, mode, `swap` or `restore`, would give the backward pass the wrong
tensors.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor

from jumar._runtime.backend import backend, choice
from jumar._swap.classes import Swapped, set_class
from jumar.torch import _compat


class _Log:
    """Holds the choices that were made within one checkpoint."""

    def __init__(self) -> None:
        self.classes: dict[int, tuple[Any, type]] = {}
        # Each call has the name of its back end, or None if the layer's original code ran.
        self.choices: defaultdict[int, list[str | None]] = defaultdict(list)
        self.remaining: dict[int, Iterator[str | None]] = {}

    @contextmanager
    def replaying(self) -> Iterator[None]:
        self.remaining = {key: iter(choices) for key, choices in self.choices.items()}
        with ExitStack() as undo:
            for layer, cls in self.classes.values():
                if not isinstance(layer, Swapped):
                    undo.callback(set_class, layer, type(layer))
                    set_class(layer, cls)
            yield


def as_in_the_forward_pass(
    checkpoint: tuple[Any, bool], layer: Any, run_operator: Callable[[bool], Tensor | None]
) -> Tensor | None:
    """Calls `run_operator` and logs the choice, or repeats the choice in a recomputation.

    `run_operator` is told whether it is a recomputation. It returns None to leave the call to the
    layer's original code.
    """
    region, is_recomputation = checkpoint
    log: _Log | None = vars(region).get("_jumar_log")
    if not is_recomputation:
        if log is None:
            log = region._jumar_log = _Log()
            _compat.surround_recomputation(region, log.replaying)
        y = run_operator(False)
        log.classes[id(layer)] = layer, type(layer)
        log.choices[id(layer)].append(None if y is None else choice.name)
        return y
    chosen = next(log.remaining.get(id(layer), iter(())), None) if log else None
    if chosen is None:
        return None
    with backend(chosen):
        if (y := run_operator(True)) is None:
            raise RuntimeError(
                f"A swapped {type(layer).__name__} was changed between a checkpointed forward pass "
                "and its backward pass. Cure: make the change after `backward()`."
            )
    return y

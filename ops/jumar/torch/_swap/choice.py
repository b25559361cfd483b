"""Decides, at a redirected call, between one of our operators and the layer's own code."""

from collections.abc import Callable
from typing import Any

from torch import is_grad_enabled

from jumar import _core
from jumar.torch._compat import current_checkpoint, has_foreign_modes, may_be_in_checkpoint
from jumar.torch._swap.checkpointing import as_in_the_forward_pass

# While `swap` runs an example, each of these collects the ids of the layers that call an operator.
watchers: list[set[int]] = []


def on_kernel(layer: Any, name: str, attempt: Callable[[], Any]) -> Any:
    """Returns what `attempt` does. None leaves the call to the layer's code, and is recorded."""

    def run(is_repeat: bool) -> Any:
        return None if has_foreign_modes() and not is_repeat else attempt()

    checkpoint = is_grad_enabled() and may_be_in_checkpoint() and current_checkpoint()
    result = as_in_the_forward_pass(checkpoint, layer, run) if checkpoint else run(False)
    if result is None:
        _core.log_reference(name)
    for seen in watchers if result is not None else ():
        seen.add(id(layer))
    return result

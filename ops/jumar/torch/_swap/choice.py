"""Decides, at a call, between one of our operators and the layer's own code."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, is_grad_enabled, nn

from jumar import _core
from jumar.torch._compat import current_checkpoint, may_be_in_checkpoint, needs_original_operators
from jumar.torch._devices import is_on_kernels_device, is_plain
from jumar.torch._distributed import is_distributed
from jumar.torch._swap.checkpointing import as_in_the_forward_pass

# While `swap` runs an example, each of these collects the ids of the layers that call an operator.
watchers: list[set[int]] = []


def is_ordinary(tensor: Any) -> bool:
    """A subclass, such as a quantised weight, may give torch's norm another meaning."""
    if type(tensor) is nn.Parameter:
        return True
    return isinstance(tensor, Tensor) and (is_plain(tensor) or is_distributed(tensor))


def has_kernels(x: Any) -> bool:
    return (
        (type(x) is Tensor or is_ordinary(x))
        and (x.is_cpu or is_on_kernels_device(x))
        and not x.is_nested
    )


def on_kernel(layer: Any, name: str, attempt: Callable[[], Any]) -> Any:
    """Returns what `attempt` does. None leaves the call to the layer's code, and is recorded."""

    def run(is_repeat: bool) -> Any:
        return None if needs_original_operators() and not is_repeat else attempt()

    checkpoint = is_grad_enabled() and may_be_in_checkpoint() and current_checkpoint()
    result = as_in_the_forward_pass(checkpoint, layer, run) if checkpoint else run(False)
    if result is None:
        _core.log_reference(name)
    for seen in watchers if result is not None else ():
        seen.add(id(layer))
    return result

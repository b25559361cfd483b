"""Decides what a swapped layer does while Dynamo traces it.

An opaque call would hide the norm from Inductor, which may do better by fusing it with its
neighbours. So the layer runs its original code, and the fusion pass that sees those neighbours
decides.
"""

from torch import Tensor

from jumar._runtime.backend import choice
from jumar.torch import _compat
from jumar.torch._distributed import is_distributed


@_compat.constant_result
def _pass_will_run() -> bool:
    from jumar.torch._compile.fusing import fuse_swapped

    name = _compat.current_backend_name()
    if name == "inductor":
        _compat.run_before_backend(fuse_swapped)
    return name in ("inductor", "jumar")


def defer_to_pass(x: Tensor) -> bool:
    """Says whether the layer should leave the choice to the fusion pass."""
    if _compat.is_exporting() or is_distributed(x):
        return False
    return choice.name != "reference" and _pass_will_run()

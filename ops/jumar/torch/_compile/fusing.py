"""Walks a graph, and fuses each pattern that it finds."""

from collections.abc import Callable

from torch.fx import GraphModule, Node

from jumar._runtime.backend import choice
from jumar._swap.classes import Swapped
from jumar.torch import _compat
from jumar.torch._compile.adaptive_norm import fuse_adaptive_norm_at
from jumar.torch._compile.gated_norm import fuse_gated_norm_at
from jumar.torch._compile.glu import fuse_glu_at
from jumar.torch._compile.group_norm import fuse_group_norm_at
from jumar.torch._compile.loss import fuse_loss_at
from jumar.torch._compile.nodes import is_tensor, value_of
from jumar.torch._compile.norm import fuse_norm_at
from jumar.torch._compile.rotary import fuse_rotary_at

# A gated norm contains a gated product and a norm, so it comes before both. A norm comes last,
# because its choice depends on whether the work after it is still Inductor's.
_FUSIONS = (
    fuse_gated_norm_at,
    fuse_glu_at,
    fuse_rotary_at,
    fuse_loss_at,
    fuse_group_norm_at,
    fuse_adaptive_norm_at,
    fuse_norm_at,
)


def fuse_swapped(module: GraphModule) -> None:
    """Fuses patterns, but not those of layers that were excluded from the swap or never in it."""

    def is_swapped(node: Node) -> bool:
        cls = _compat.innermost_module_class(node)
        return not isinstance(cls, type) or issubclass(cls, Swapped)

    fuse(module, is_swapped)


def fuse(module: GraphModule, is_wanted: Callable[[Node], bool] = lambda _: True) -> None:
    """Fuses the patterns of the graph, and of its checkpointed regions and branches."""
    parts = [part for part in module.modules() if isinstance(part, GraphModule)]
    names = (getattr(node.target, "__name__", "") for part in parts for node in part.graph.nodes)
    has_tangents = _compat.is_transformed() or "_make_dual" in names
    if choice.name == "reference" or has_tangents:
        return
    for part in parts:
        # The walk starts at the end, so that a norm sees whether the add after it has been fused
        # already.
        nodes = [node for node in reversed(part.graph.nodes) if is_tensor(node) and is_wanted(node)]
        for fuse_at in _FUSIONS:
            for node in nodes:
                if not _compat.is_erased(node):
                    with value_of(node).fake_mode, _compat.python_dispatcher():
                        fuse_at(node)
        part.graph.lint()
        part.recompile()

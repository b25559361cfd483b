"""What a swapped layer does while Dynamo traces it.

An opaque call would hide the norm from Inductor, which may do better by fusing it with its
neighbours. So the layer shows its own code, and the pass that sees those neighbours decides.
"""

from torch import Tensor
from torch.compiler import is_dynamo_compiling, is_exporting

from jumar._backend import choice
from jumar.torch._distributed import is_distributed


def _pass_will_run() -> bool:
    from torch._dynamo.symbolic_convert import InstructionTranslator

    from jumar.torch._compile.rewriting import fuse_norms

    graph = InstructionTranslator.current_tx().output
    # DistributedDataParallel puts an optimiser of its own in front of the back end.
    owner = getattr(graph.compiler_fn, "__self__", None)
    name = getattr(getattr(owner, "backend_compile_fn", graph.compiler_fn), "__name__", "")
    if name == "inductor" and fuse_norms not in graph.register_finalizer_fns:
        graph.add_graph_finalizer(fuse_norms)
    return name in ("inductor", "jumar")


# What torch.compiler.assume_constant_result does, without its slow import of the compiler.
_pass_will_run._dynamo_marked_constant = True  # type: ignore[attr-defined]


def hand_over(x: Tensor) -> bool:
    """Whether the layer should show its own code."""
    if not is_dynamo_compiling() or is_exporting() or is_distributed(x):
        return False
    return choice.name != "reference" and _pass_will_run()

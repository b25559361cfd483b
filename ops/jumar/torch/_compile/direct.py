"""Lets Inductor's code call a kernel without the dispatcher.

Between matrix products the caches are cold, and the two trips through Python that a registered
operator takes then cost about as much as the norm of a long prompt.
"""

import sys
from collections.abc import Callable
from typing import Any

from torch.autograd import profiler


def _write_call(node: Any, writeline: Callable[[Any], None]) -> None:
    from torch._inductor.codegen.wrapper import ExternKernelAllocLine
    from torch._inductor.virtualized import V

    if node.get_device().type == "cpu" and not V.graph.cpp_wrapper:
        node.python_kernel_name += ".directly"  # Inductor's cache stores this name
    writeline(ExternKernelAllocLine(V.graph.wrapper_code, node))


def offer_to_inductor(op: Any, kernel: Callable[..., Any]) -> Callable[[], None]:
    """Gives a function to call whenever `op` is traced, because importing Inductor is slow."""
    op.directly = lambda *args: (op if profiler._is_profiler_enabled else kernel)(*args)

    def register() -> None:
        if "torch._dynamo" in sys.modules:
            from torch._inductor.codegen import custom_extern_kernel_codegen as codegen

            writers = codegen.CUSTOM_EXTERN_KERNEL_CODEGEN
            writers[f"torch.ops.{op}"] = codegen.CustomCodegen(python=_write_call)

    return register

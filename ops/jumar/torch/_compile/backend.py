"""Implements `torch.compile(model, backend="jumar")`. The package's metadata names this module."""

from typing import Any

import torch
from torch.fx import GraphModule

from jumar.torch import _compat
from jumar.torch._compile.fusing import fuse
from jumar.torch._compile.nodes import value_of

# Inductor needs Triton for an NPU, so there each mode goes to the back end that does its job.
_NPU_BACKENDS = {None: "aot_eager", "default": "aot_eager", "reduce-overhead": "npugraphs"}


def _npu_backend(mode: str | None, options: Any) -> Any:
    if options:
        raise ValueError(
            f'backend="jumar" does not use Inductor on an NPU, and so takes no options there, '
            f"got {options!r}"
        )
    if mode not in _NPU_BACKENDS:
        raise ValueError(
            f'backend="jumar" takes mode="default" or "reduce-overhead" on an NPU, got {mode!r}'
        )
    return _compat.backend_named(_NPU_BACKENDS[mode])


def compile_graph(
    module: GraphModule, example_inputs: list[Any], mode: str | None = None, options: Any = None
) -> Any:
    """Fuses the patterns in the graph, and compiles the rest as `mode` and `options` say."""
    values = map(value_of, module.graph.nodes)
    is_on_npu = any(isinstance(v, torch.Tensor) and v.device.type == "npu" for v in values)
    compile_rest = _npu_backend(mode, options) if is_on_npu else _compat.inductor(mode, options)
    # The fused calls carry the present choice of back end, which the traced code never read.
    _compat.recompile_on_change("jumar._runtime.backend", "choice", "name")
    fuse(module)
    try:
        return compile_rest(module, example_inputs)
    except ModuleNotFoundError as error:
        if not (is_on_npu and error.name == "triton"):
            raise
        raise ValueError(
            f"This torch_npu needs Triton for mode={mode!r}. Cure: install triton-ascend, or call "
            'jumar.swap and compile with backend="npugraph_ex".'
        ) from error

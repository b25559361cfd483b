"""`torch.compile(model, backend="jumar")`. The package's metadata names this module."""

from typing import Any

import torch
from torch._dynamo.guards import GuardBuilder, install_guard
from torch._dynamo.source import AttrSource
from torch._dynamo.symbolic_convert import InstructionTranslator
from torch.fx import GraphModule

from jumar.torch._compile.nodes import value_of
from jumar.torch._compile.rewriting import fuse_norms


def _recompile_for_each_back_end() -> None:
    """The fused calls carry the present choice, which the traced code itself never read."""
    module = InstructionTranslator.current_tx().import_source("jumar._backend")
    name = AttrSource(AttrSource(module, "choice"), "name")
    install_guard(name.make_guard(GuardBuilder.EQUALS_MATCH))


def compile_graph(
    module: GraphModule, example_inputs: list[Any], mode: str | None = None, options: Any = None
) -> Any:
    """`mode` and `options` are Inductor's."""
    _recompile_for_each_back_end()
    fuse_norms(module)
    values = map(value_of, module.graph.nodes)
    if any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values):
        return torch._dynamo.lookup_backend("aot_eager")(module, example_inputs)
    return torch._TorchCompileInductorWrapper(mode, options, None)(module, example_inputs)

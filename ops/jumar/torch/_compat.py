"""Every use of torch's private API, for torch 2.7 and later.

Where an older torch lacks a hook, the function here takes a slower public way to the same result.
The compiler's modules are imported where they are used, because importing them takes seconds.
"""

import importlib.util
import inspect
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch._guards import TracingContext
from torch._subclasses.fake_tensor import FakeTensor as FakeTensor
from torch._subclasses.fake_tensor import FakeTensorMode as FakeTensorMode
from torch._subclasses.functional_tensor import FunctionalTensor as FunctionalTensor
from torch.autograd import forward_ad, profiler
from torch.fx import GraphModule, Node
from torch.nn.modules import module as module_hooks
from torch.utils import _pytree, checkpoint
from torch.utils._python_dispatch import TorchDispatchMode as TorchDispatchMode

Function = TypeVar("Function", bound=Callable[..., Any])

# Tensors

has_storage = torch._C._has_storage
is_batched_gradient = torch._C._functorch.is_legacy_batchedtensor


def was_changed_in_place(tensor: Tensor) -> bool:
    return tensor._version > 0


def version_of(tensor: Tensor) -> int:
    """An inference tensor does not count its changes."""
    return 0 if tensor.is_inference() else tensor._version


def without_storage(cls: Any, like: Tensor, device: torch.device) -> Any:
    """Makes an instance of a subclass that has a shape, strides and a dtype, and no values."""
    return Tensor._make_wrapper_subclass(
        cls, like.shape, like.stride(), dtype=like.dtype, device=device
    )


def name_of_function(function: Any) -> str:
    """Names what `__torch_function__` is given. Only a special method loses its underscores."""
    if function.__name__ == "__get__":  # A property is called through this.
        function = getattr(function.__self__, "fget", function.__self__)
    name = str(function.__name__).partition(".")[0]  # An operator's overload has a suffix.
    return name.strip("_") if name.startswith("__") else name


without_subclasses = torch._C.DisableTorchFunctionSubclass
map_only = _pytree.tree_map_only
leaves_of = _pytree.tree_leaves
linear = torch._C._nn.linear


def current_cuda_stream(device: int) -> int:
    return torch._C._cuda_getCurrentRawStream(device)


# The dispatcher and autograd

# torch_npu's `transfer_to_npu` wraps the public name in code that torch.compile cannot trace.
is_autocast_enabled = torch._C.is_autocast_enabled
is_any_autocast_enabled = torch._C._is_any_autocast_enabled
_dispatch_depth = torch._C._len_torch_dispatch_stack
_function_depth = torch._C._len_torch_function_stack
_is_tracing = torch._C._is_tracing

# Something may be watching the dispatcher if one of these functions returns true, or if one of
# these module variables does not have its usual value.
WATCHERS = (
    _dispatch_depth,
    torch._C._is_torch_function_mode_enabled,
    torch._C._are_functorch_transforms_active,
    _is_tracing,
)
WATCHER_FLAGS = (
    (vars(forward_ad), "_current_level", -1),
    (vars(profiler), "_is_profiler_enabled", False),
)


def is_transformed() -> bool:
    """Says whether vmap, torch.func or forward-mode AD is at work."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def needs_original_operators() -> bool:
    """Says whether an export to ONNX, or a mode that is not torch's own, is watching operators.

    Such a mode may change what they compute, and the export should be the unswapped model's.
    """
    if not (_dispatch_depth() or _function_depth() or _is_tracing()):
        return False
    if is_writing_onnx():
        return True
    modes = [torch._C._get_dispatch_stack_at(place) for place in range(_dispatch_depth())]
    modes += [torch._C._get_function_stack_at(place) for place in range(_function_depth())]
    return any(
        type(mode).__module__.partition(".")[0] != "torch"
        and not getattr(mode, "_jumar_only_watches", False)
        for mode in modes
    )


def has_autocast_rule(name: str, device_type: str) -> bool:
    key = f"Autocast{torch._C._dispatch_key_for_device(device_type)}"
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", key))


def without_python_wrapper(op: Any) -> Callable[..., Any]:
    native: Callable[..., Any] = op._op
    return native


def argument_names(op: Any) -> list[str]:
    return [argument.name for argument in op._schema.arguments]


def is_mutating_op(target: Any) -> bool | None:
    """Gives None for anything but a registered operator."""
    schema = getattr(target, "_schema", None)
    return None if schema is None else bool(schema.is_mutable)


def is_graph_retained() -> bool:
    """Says whether the running backward pass may be followed by another through the same graph."""
    return torch._C._autograd._get_current_graph_task_keep_graph()


def number_of_last_node() -> int:
    """Autograd numbers its nodes in the order in which this thread makes them."""
    return torch._C._autograd._get_sequence_nr() - 1


def number_of_running_node() -> int | None:
    node = torch._C._current_autograd_node()
    return None if node is None else node._sequence_nr()


def is_about_values(error: Exception) -> bool:
    """Says whether a fake tensor was asked for its values, or for a shape that depends on them."""
    from torch._subclasses import fake_tensor

    kinds = fake_tensor.DataDependentOutputException, fake_tensor.DynamicOutputShapeException
    return isinstance(error, kinds)


def set_backward_entry(function: Any, entry: Callable[..., Any]) -> None:
    """Has the autograd engine call `entry` itself, which spares two Python calls."""
    function._backward_cls.apply = entry


# Activation checkpointing

_top_hooks = getattr(torch._C._autograd, "_top_saved_tensors_default_hooks", None)


def _checkpoint_by_hooks() -> tuple[Any, bool] | None:
    hooks = _top_hooks(True)  # type: ignore[misc]
    unpack = hooks and hooks[1]
    if not unpack or getattr(unpack, "__module__", None) != checkpoint.__name__:
        return None
    pack = inspect.unwrap(hooks[0])
    variables = dict(zip(pack.__code__.co_freevars, pack.__closure__ or (), strict=True))
    if "target_frame_ref" in variables:
        return variables["target_frame_ref"].cell_contents(), True
    return (variables["frame"].cell_contents, False) if "frame" in variables else None


def _checkpoint_by_callers() -> tuple[Any, bool] | None:
    """torch 2.7 cannot be asked for the hooks, so this looks for the code that installed them."""
    caller, module = inspect.currentframe(), vars(checkpoint)
    while caller := caller and caller.f_back:
        if caller.f_globals is module:
            variables = caller.f_locals
            if caller.f_code.co_name == "unpack_hook" and "frame" in variables:
                return variables["frame"], True
            if caller.f_code.co_name == "checkpoint" and "gen" in variables:
                region = variables["gen"].gi_frame.f_locals.get("new_frame")
                return None if region is None else (region, False)
    return None


# This gives the non-reentrant checkpoint that is running, and whether it is being recomputed.
current_checkpoint = _checkpoint_by_hooks if _top_hooks else _checkpoint_by_callers
# This is a quicker test, which is never false within a checkpoint.
may_be_in_checkpoint = partial(_top_hooks, True) if _top_hooks else lambda: True


def surround_recomputation(region: Any, context: Callable[[], AbstractContextManager[Any]]) -> None:
    recompute = region.recompute_fn

    def surrounded(*args: Any) -> Any:
        with context():
            return recompute(*args)

    region.recompute_fn = surrounded


# Modules

MODULE_RECORDS = frozenset((*vars(nn.Module()), "_compiled_call_impl"))
# A module keeps these attributes outside of its __dict__, and looks for them in this order.
MODULE_TABLES = ("_parameters", "_buffers", "_modules")
_MODULE_CALL, _MODULE_CALL_IMPL = nn.Module._wrapped_call_impl, nn.Module._call_impl


def parameters_of(layer: nn.Module) -> dict[str, Any]:
    """Gives the layer's own table, which also holds the parameters that are None."""
    return layer._parameters


def buffers_of(layer: nn.Module) -> dict[str, Any]:
    return layer._buffers


def children_of(layer: nn.Module) -> dict[str, Any]:
    """Unlike `named_children`, this has each name of a child that is held twice."""
    return layer._modules


def intercept_calls(function: Callable[..., Any]) -> None:
    """Has every module's call go to `function`, until that is stopped for the module.

    This is the slot that `Module.compile` fills. Unlike a hook, it costs nothing afterwards, and is
    left out of copies and pickles.
    """
    nn.Module._compiled_call_impl = function


def are_calls_intercepted(layer: nn.Module) -> bool:
    return "_compiled_call_impl" not in vars(layer)


def stop_intercepting_calls(layer: nn.Module) -> None:
    vars(layer).setdefault("_compiled_call_impl", None)


def call_without_interception(layer: nn.Module, args: Any, kwargs: Any) -> Any:
    return layer._call_impl(*args, **kwargs)


def is_call_just_forward(layer: nn.Module) -> bool:
    """Says whether calling the layer does nothing but run its class's `forward`."""
    # A module's own attribute lookup is slow, because of its __getattr__.
    cls, variables = type(layer), layer.__dict__
    return not (
        cls.__call__ is not _MODULE_CALL
        or cls._call_impl is not _MODULE_CALL_IMPL
        or variables.get("_compiled_call_impl") is not None
        or "forward" in variables
        or "_call_impl" in variables
        or variables["_forward_hooks"]
        or variables["_forward_pre_hooks"]
        or variables["_backward_hooks"]
        or variables["_backward_pre_hooks"]
        or module_hooks._global_forward_hooks
        or module_hooks._global_forward_pre_hooks
        or module_hooks._global_backward_hooks
        or module_hooks._global_backward_pre_hooks
    )


# Dynamo


def is_compiler_loaded() -> bool:
    return "torch._dynamo" in sys.modules


def constant_result(function: Function) -> Function:
    """Does what torch.compiler.assume_constant_result does, without importing the compiler."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


@constant_result
def is_exporting() -> bool:
    """Up to torch 2.10, Dynamo takes the public function to be true in any compilation.

    In torch 2.7 that function is itself false during a strict export, so Dynamo is asked too.
    """
    tracer = sys.modules.get("torch._dynamo.symbolic_convert")
    translator = tracer and getattr(tracer.tls, "current_tx", None)
    return torch.compiler.is_exporting() or bool(translator and translator.export)


@constant_result
def is_writing_onnx() -> bool:
    """Dynamo takes the public function to be false, even in an export. It is also slow."""
    return (_is_tracing() or is_tracing_graph()) and torch.onnx.is_in_onnx_export()


def is_tracing_graph() -> bool:
    """Up to torch 2.10, `is_compiling` is false while a back end traces the graph."""
    return torch.compiler.is_compiling() or TracingContext.try_get() is not None


def _translator() -> Any:
    from torch._dynamo.symbolic_convert import InstructionTranslator

    return InstructionTranslator.current_tx()


def traced_local(name: str) -> Any:
    """Gives a module that the function being traced has in a variable, without guarding on it."""
    return _translator().output.current_tx.symbolic_locals[name].realize().value


def have_guards_checked(layer: nn.Module) -> None:
    """torch 2.10 skips a module's guards, its class among them, while its __dict__ is untouched."""
    variables = vars(layer)
    training = variables["training"]
    variables["training"] = float(training)
    variables["training"] = training


def recompile_on_change(module: str, *attributes: str) -> None:
    """Guards the graph that is being compiled on a value that its code never read."""
    from torch._dynamo.guards import GuardBuilder, install_guard
    from torch._dynamo.source import AttrSource

    source = _translator().import_source(module)
    for attribute in attributes:
        source = AttrSource(source, attribute)
    install_guard(source.make_guard(GuardBuilder.EQUALS_MATCH))


def current_backend_name() -> str:
    compiler = _translator().output.compiler_fn
    # DistributedDataParallel puts an optimiser of its own in front of the back end.
    owner = getattr(compiler, "__self__", None)
    return str(getattr(getattr(owner, "backend_compile_fn", compiler), "__name__", ""))


def run_before_backend(graph_pass: Callable[[GraphModule], None]) -> None:
    """Has the graph that is being traced go through the pass, once."""
    output = _translator().output
    if graph_pass not in output.register_finalizer_fns:
        output.add_graph_finalizer(graph_pass)


def backend_named(name: str) -> Any:
    return torch._dynamo.lookup_backend(name)


def python_dispatcher() -> AbstractContextManager[Any]:
    """Fake tensors need this for symbolic sizes."""
    from torch._dispatch.python import enable_python_dispatcher

    return enable_python_dispatcher()


def innermost_module_class(node: Node) -> Any:
    """Gives the class of the submodule whose code made the node, or None for the outermost code."""
    modules = list(node.meta.get("nn_module_stack", {}).values())
    return modules[-1][1] if modules else None


def is_erased(node: Node) -> bool:
    return node._erased


# Inductor


def inductor(mode: str | None, options: Any) -> Any:
    return torch._TorchCompileInductorWrapper(mode, options, None)


def is_profiling() -> bool:
    return profiler._is_profiler_enabled


@cache
def _custom_codegen() -> Any:
    name = "torch._inductor.codegen.custom_extern_kernel_codegen"
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


def inductor_can_call_attributes() -> bool:
    return _custom_codegen() is not None


def have_inductor_call(op: Any, attribute: str) -> None:
    """Makes Inductor's Python code for the CPU call this attribute of the operator."""
    from torch._inductor.codegen.wrapper import ExternKernelAllocLine
    from torch._inductor.virtualized import V

    def write_call(node: Any, writeline: Callable[[Any], None]) -> None:
        if node.get_device().type == "cpu" and not V.graph.cpp_wrapper:
            node.python_kernel_name += f".{attribute}"
        writeline(ExternKernelAllocLine(V.graph.wrapper_code, node))

    codegen = _custom_codegen()
    codegen.CUSTOM_EXTERN_KERNEL_CODEGEN[f"torch.ops.{op}"] = codegen.CustomCodegen(write_call)

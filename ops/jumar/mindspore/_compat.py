"""All that Jumar uses of MindSpore's private API, for MindSpore 2.7 to 2.10.

A new release of MindSpore should need changes to this module alone.
"""

import inspect
import sys
import threading
import time
import traceback
from functools import cache
from typing import Any, NamedTuple

import mindspore
from mindspore import Tensor, nn, ops
from mindspore._c_expression import MixedPrecisionType, typing
from mindspore.rewrite.common import namespace as rewriter

# This is mindspore.common.api in the older releases, and mindspore.graph.api in the newer.
_api = sys.modules[mindspore.jit.__module__]
_executor = _api._pynative_executor
_CELL_GLOBALS = vars(sys.modules[nn.Cell.__module__])

# A Cell keeps these attributes outside of its __dict__, and looks for them in this order.
CELL_TABLES = ("_params", "_buffers", "_cells", "_params_list")

# Each of these attributes makes a call of a Cell more than a call of its `construct`.
_CALL_EXTRAS = (
    *("_lazy_forward_pre_hook", "_lazy_forward_hook", "_lazy_backward_pre_hook"),
    *("_lazy_backward_hook", "_recompute_cell", "_shard_fn", "mixed_precision_type"),
    "_saved_tensors_pack_hook",
)

_registering = threading.Lock()
_argument_names: dict[tuple[str, str], Any] = {}


def synchronise() -> None:
    """Waits for PyNative's queued operators, on any device."""
    _executor.sync()


def type_id(dtype: mindspore.Type) -> int:
    """Returns the number by which MindSpore's native code knows the dtype."""
    return int(typing.type_to_type_id(dtype))


class Custom(ops.Custom):
    """An `ops.Custom` that `Cell.to_float` leaves alone. Several signatures may share an entry."""

    def __init__(self, func: str, *, reg_info: dict[str, Any], **options: Any) -> None:
        """MindSpore keeps the arguments' names by entry, so it is given this registration's."""
        key, kept = (func, reg_info["op_name"]), ops.Custom.attr_dict
        with _registering:
            kept[func] = _argument_names.get(key)
            super().__init__(func, reg_info=reg_info, **options)
            _argument_names[key] = kept[func]

    def __call__(self, *args: Any) -> Any:
        """In PyNative, `Cell.to_float` would cast every argument, the statistics too."""
        _executor.set_mixed_precision_type(MixedPrecisionType.NOTSET)
        try:
            return self._call(*args)
        finally:
            _executor.set_mixed_precision_type(MixedPrecisionType.NOTSET, False)

    def _call(self, *args: Any) -> Any:
        return super().__call__(*args)


class AclnnCustom(Custom):
    """An aclnn operator whose callback is already built, and which takes numbers in PyNative."""

    def set_entry(self, library: str, symbol: str, c_types: list[str]) -> None:
        """The library has the callback, and `c_types` are those of the operator's parameters."""
        self.add_prim_attr("reg_op_name", symbol)
        self.add_prim_attr("custom_inputs_type", c_types)
        self.add_prim_attr("custom_callback_func", f"{library}:{symbol}")
        self.del_prim_attr("attr_names")  # Otherwise PyNative takes them out of the call.

    def _generate_get_workspace_size_func(self) -> None:
        """MindSpore's own method would compile a callback in the working directory."""

    def _call(self, *args: Any) -> Any:
        """In PyNative, Custom's own call refuses any argument that is not a tensor."""
        return ops.Primitive.__call__(
            self, *[a.contiguous() if isinstance(a, Tensor) else a for a in args]
        )


class CompileTimePrimitive(ops.PrimitiveWithInfer):
    """An `ops.constexpr` that also sees the shapes of a dynamic graph's tensors.

    PyNative calls a subclass's `__call__`, and the graph compiler calls its `value_in_graph`.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.set_const_prim(True)
        self.add_prim_attr("constexpr_prim", True)
        self.add_prim_attr("forbid_reuse_result", True)

    def value_in_graph(self, *args: dict[str, Any]) -> Any:
        """Each argument has a "shape", a "dtype", and a "value" that is None if it is unknown."""
        raise NotImplementedError

    def __infer__(self, *args: dict[str, Any]) -> dict[str, Any]:
        return {"dtype": None, "shape": None, "value": self.value_in_graph(*args)}


class Compilation(NamedTuple):
    thread: int  # This thread asked for it.
    is_for_graph_engine: bool
    is_for_onnx: bool


def current_compilation() -> Compilation:
    """MindSpore infers the branches of a graph on threads of its own, while the caller waits."""
    for thread, stack in sys._current_frames().items():
        for frame, _ in traceback.walk_stack(stack):
            if frame.f_code.co_name == "compile" and frame.f_globals is vars(_api):
                config, phase = map(frame.f_locals.get, ("jit_config_dict", "phase"))
                is_for_onnx = str(phase).startswith("export.onnx")
                return Compilation(thread, _asks_for_graph_engine(config or {}), is_for_onnx)
    return Compilation(0, _asks_for_graph_engine({}), False)


def _asks_for_graph_engine(config: dict[str, Any]) -> bool:
    level = config.get("jit_level") or mindspore.context.get_jit_config().get("jit_level")
    asks = config["backend"] == "GE" if config.get("backend") else level == "O2"
    return bool(asks and mindspore.get_context("device_target") == "Ascend")


def keep_from_rewriting(*classes: type) -> None:
    """Stops amp's level O1 from rewriting the source of these Cells and their subclasses."""
    rewriter._subtree_black_list.extend(classes)


def forget_graphs(cell: nn.Cell) -> None:
    """MindSpore looks up a Cell's compiled graphs by the time at which the Cell was made."""
    vars(cell)["_create_time"] = time.time_ns()
    cell.phase_cache.clear()


def is_call_just_construct(cell: nn.Cell) -> bool:
    """Says whether calling the Cell does nothing but run its class's `construct`."""
    own = vars(cell)
    return (
        inspect.unwrap(type(cell).__call__, stop=_is_not_interception).__globals__ is _CELL_GLOBALS
        and "construct" not in own
        and not cell.has_bprop
        and not any(own.get(name) for name in _CALL_EXTRAS)
    )


def _is_not_interception(function: Any) -> bool:
    """`jumar run` wraps `Cell.__call__` in a function that changes no result."""
    return not function.__globals__["__name__"].startswith("jumar.")


def are_saved_tensors_hooked() -> bool:
    """Non-reentrant recomputation works by these hooks. Releases that lack them lack it too."""
    is_active = getattr(_executor, "is_saved_tensor_hook_active", None)
    return bool(is_active and is_active())


@cache
def base_attributes() -> frozenset[str]:
    """Returns what every Cell has, or gets when it is compiled or given a precision."""
    later = ("fp16", "fp32", "bf16", "_func_graph_flags", "init_args", "__compile_cell_hook__")
    compiled = ("sequence_modified", "__parse_method__", "current_phase", "output_recompute")
    return frozenset((*vars(nn.Cell()), *later, *compiled))


def is_recomputed(cell: nn.Cell) -> bool:
    return getattr(cell, "_recompute_cell", None) is not None


def children_of(cell: nn.Cell) -> dict[str, Any]:
    """Unlike `name_cells`, this has each name of a child that is held twice."""
    return dict(cell._cells)


def registered_attributes(cell: nn.Cell) -> dict[str, Any]:
    """Returns the primitives, parameters and buffers, which a Cell keeps outside its `__dict__`."""
    return {**cell._primitives, **cell._params, **cell._buffers}

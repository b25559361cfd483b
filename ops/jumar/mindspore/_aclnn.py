"""The operators of op_host/aclnn, as `ops.Custom(func_type="aot")` on the Ascend target."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from mindspore import Tensor, ops

from jumar import _core
from jumar._operators import DECLARED
from jumar._operators.arguments import Number
from jumar._operators.custom import CustomOperator
from jumar._runtime.errors import DeviceError
from jumar._runtime.notice import notify
from jumar._toolchains.ascend import AscendError, bridge, loading
from jumar.mindspore import _arrays, _compat

# Each Python type has one name in a registration, and another in C.
_ATTRIBUTE_TYPES = {
    bool: ("bool", "bool"),
    int: ("int", "int64_t"),
    float: ("float", "double"),
}


def _require_bridge() -> None:
    if bridge.announced_after_mindspore_started:
        # If that was before its first operator, this one makes it load the bridge.
        ops.mul(Tensor([1.0]), Tensor([1.0])).asnumpy()
        if not bridge.is_loaded():
            raise AscendError(
                "MindSpore looked for operator libraries before Jumar was imported. "
                "Cure: `import jumar` before the first operator runs on Ascend."
            )


def _connect(custom: CustomOperator | None, entry: str, *arguments: Any) -> loading.Library:
    """Builds and loads the operators if need be."""
    library, native = loading.library("aclnn", custom=custom), ctypes.CDLL(bridge.LIBRARY)
    native.JumarLogTo(ctypes.c_void_p(_core.log_launch_address()), ctypes.c_bool(library.simulated))
    function = native[entry]
    function.restype = ctypes.c_char_p
    if failure := function(bytes(library.path), *arguments):
        raise AscendError(
            f"{library.path} does not load: {failure.decode(errors='replace')}. "
            "Cure: source CANN's set_env.sh, and run `jumar doctor`."
        )
    return library


@cache
def has_operator_project() -> bool:
    if loading.on_trial or loading.build_for_this_machine("aclnn").exists_for_chip:
        return True
    notify("a 310P has no kernels for MindSpore, so its own operators compute Jumar's")
    return False


@cache
def _connect_ours() -> int:
    return _connect(None, "JumarConnect").cores


@cache
def connect() -> int:
    """Returns the chip's number of vector cores."""
    _require_bridge()
    return _connect_ours()


@cache
def _connect_custom(custom: CustomOperator) -> None:
    integers = sum(not isinstance(attribute, Number) for attribute in custom.attributes)
    signature = ctypes.c_int64(custom.identity), len(custom.inputs), integers
    names = custom.name.encode(), f"aclnnJumar{custom.cann_type}".encode()
    _connect(custom, "JumarConnectCustom", *signature, *names)


@ctypes.CFUNCTYPE(None, ctypes.c_int64)
def _connect_late(identity: int) -> None:
    """Serves a graph from a MindIR file. MindSpore reports only a status, so this prints why."""
    customs = {op.custom.identity: op.custom for op in list(DECLARED.values()) if op.custom}
    try:
        if identity == 0:
            _connect_ours()
        elif identity in customs:
            _connect_custom(customs[identity])
        else:
            raise AscendError(
                "The graph has an operator of yours that this process has not declared. Cure: "
                "import its file, or export the graph again if the declaration has changed."
            )
    except (DeviceError, OSError) as error:
        print(f"jumar: {error}", file=sys.stderr)


# If Jumar came too late, loading the bridge here would hide that from `_require_bridge`.
if "ASCEND_OPP_PATH" in os.environ and not bridge.announced_after_mindspore_started:
    ctypes.CDLL(bridge.LIBRARY).JumarConnectLateWith(_connect_late)


def aclnn_operator(
    name: str,
    input_count: int,
    attributes: Sequence[Any],
    outputs: Sequence[str],
    scalar: bool = False,
    custom: CustomOperator | None = None,
    bprop: Callable[..., Any] | None = None,
) -> ops.Custom:
    """Returns an op to call as op(*inputs, *attributes). `outputs` are the names of their dtypes.

    If `scalar`, the result has rank 0, and the op gives it the shape (1,).
    """
    if custom:
        _require_bridge()
        _connect_custom(custom)
    else:
        connect()
    symbol = f"aclnnJumar{name}"
    # MindSpore registers one signature for each name, and users' operators share a symbol.
    info = ops.CustomRegOp(f"aclnnJumar{custom.cann_type}" if custom else symbol)
    for index in range(input_count):
        info = info.input(index, f"x{index}", "required")
    for index, value in enumerate(attributes):
        info = info.attr(f"a{index}", "required", _ATTRIBUTE_TYPES[type(value)][0])
    for index in range(len(outputs)):
        info = info.output(index, f"y{index}", "required")
    info = info.dtype_format(*[ops.DataType.None_None] * (input_count + len(outputs)))
    inference = f"{bridge.LIBRARY}:Jumar{name}{'One' if len(outputs) == 1 else 'Several'}"
    op = _compat.AclnnCustom(
        inference, func_type="aot", bprop=bprop, reg_info=info.target("Ascend").get_op_info()
    )

    c_types = [_ATTRIBUTE_TYPES[type(value)][1] for value in attributes]
    c_types = ["aclTensor*"] * input_count + c_types + ["aclTensor*"] * len(outputs)
    op.set_entry(bridge.LIBRARY, symbol, c_types)
    # framework/mindspore/ascend/inference.cpp reads these.
    op.add_prim_attr("jumar_integers", [int(v) for v in attributes if not isinstance(v, float)])
    op.add_prim_attr("jumar_types", [_compat.type_id(_arrays.dtype_named(d)) for d in outputs])
    op.add_prim_attr("jumar_scalar", scalar)
    op.add_prim_attr("jumar_declaration", custom.text if custom else "")
    op.add_prim_attr("jumar_inputs", input_count)
    # Primitives with equal attributes share their gradient graphs, whatever their bprop.
    if custom:
        op.add_prim_attr("jumar_call", repr(attributes))
    return op

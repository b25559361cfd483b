"""The operators of op_host/aclnn, as `ops.Custom(func_type="aot")` on the Ascend target."""

import ctypes
from functools import cache
from typing import Any

from mindspore import Tensor, ops
from mindspore._c_expression import typing

from jumar import _core
from jumar._ascend import AscendError, bridge, loading
from jumar._ascend.cann import CHIPS
from jumar.mindspore import _arrays
from jumar.mindspore._custom import Custom

# Each Python type's name in a registration, and in C.
_ATTRIBUTE_TYPES = {
    bool: ("bool", "bool"),
    int: ("int", "int64_t"),
    float: ("float", "double"),
}


@cache
def connect() -> int:
    """Builds and loads the operators if need be. Returns the chip's number of vector cores."""
    if bridge.announced_after_mindspore_started:
        # If that was before its first operator, this one makes it load the bridge.
        ops.mul(Tensor([1.0]), Tensor([1.0])).asnumpy()
        if not bridge.is_loaded():
            raise AscendError(
                "MindSpore looked for operator libraries before Jumar was imported. "
                "Cure: `import jumar` before the first operator runs on Ascend."
            )
    library = loading.library("aclnn")
    function = ctypes.CDLL(bridge.LIBRARY).JumarConnect
    function.restype = ctypes.c_char_p
    log = ctypes.c_void_p(_core.log_launch_address())
    if failure := function(bytes(library.path), log, ctypes.c_bool(library.simulated)):
        raise AscendError(
            f"{library.path} does not load: {failure.decode(errors='replace')}. "
            "Cure: source CANN's set_env.sh, and run `jumar doctor`."
        )
    return CHIPS[library.chip]


class _Aclnn(Custom):
    def _generate_get_workspace_size_func(self) -> None:
        """MindSpore's would compile a callback in the working directory. The bridge has ours."""

    def call(self, *args: Any) -> Any:
        """In PyNative, Custom's own call refuses any argument that is not a tensor."""
        return ops.Primitive.__call__(
            self, *[a.contiguous() if isinstance(a, Tensor) else a for a in args]
        )


def aclnn_operator(
    name: str,
    input_count: int,
    attributes: tuple[Any, ...],
    outputs: tuple[str, ...],
    scalar: bool = False,
) -> ops.Custom:
    """To be called as op(*inputs, *attributes). `outputs` are the names of their dtypes.

    If `scalar`, the result has rank 0, and the op gives it the shape (1,).
    """
    symbol = f"aclnnJumar{name}"
    info = ops.CustomRegOp(symbol)
    for index in range(input_count):
        info = info.input(index, f"x{index}", "required")
    for index, value in enumerate(attributes):
        info = info.attr(f"a{index}", "required", _ATTRIBUTE_TYPES[type(value)][0])
    for index in range(len(outputs)):
        info = info.output(index, f"y{index}", "required")
    info = info.dtype_format(*[ops.DataType.None_None] * (input_count + len(outputs)))
    inference = f"{bridge.LIBRARY}:Jumar{name}{'One' if len(outputs) == 1 else 'Several'}"
    op = _Aclnn(inference, func_type="aot", reg_info=info.target("Ascend").get_op_info())

    c_types = [_ATTRIBUTE_TYPES[type(value)][1] for value in attributes]
    op.add_prim_attr(
        "custom_inputs_type", ["aclTensor*"] * input_count + c_types + ["aclTensor*"] * len(outputs)
    )
    op.add_prim_attr("custom_callback_func", f"{bridge.LIBRARY}:{symbol}")
    op.del_prim_attr("attr_names")  # or PyNative would take those arguments out of the call
    # For framework/mindspore_ascend/inference.cpp.
    op.add_prim_attr("jumar_integers", [int(v) for v in attributes if not isinstance(v, float)])
    op.add_prim_attr(
        "jumar_types", [typing.type_to_type_id(_arrays.dtype_named(d)) for d in outputs]
    )
    op.add_prim_attr("jumar_scalar", scalar)
    return op

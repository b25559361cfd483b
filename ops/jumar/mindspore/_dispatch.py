"""Takes a public function's call to a kernel, in PyNative and in graphs alike.

`run` stays within the Python that MindSpore's graph compiler reads. Everything else happens in
`_Planner`, at each PyNative call or once as a graph is compiled.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import mindspore
from mindspore import Tensor

from jumar import _core
from jumar._operators import DECLARED, Attributes, Operator, Spec, Specs, Tensors
from jumar._operators.arguments import Attribute, Role, Shape
from jumar._operators.call import cast_each, converted, prepare
from jumar._runtime import record
from jumar._runtime.backend import choice, name_in_thread
from jumar._toolchains.cuda import loading
from jumar.mindspore import _arrays, _compat, _onnx
from jumar.mindspore._aclnn import has_operator_project
from jumar.mindspore._ascend import chain_for, custom_kernel
from jumar.mindspore._custom import Target, forward_kernel
from jumar.mindspore._storage import require_values

record.synchronisers.append(_compat.synchronise)

# A dynamic graph's shapes hold these.
UNKNOWN_SIZE, UNKNOWN_RANK = -1, -2

# A plan has the first tensor's conversion, the number of returned results, the route, and what
# that route needs. "aot" needs an op, its arguments before and after the tensors, and whether its
# result is a scalar. "ascend" needs a chain. "reference" and "onnx" need a formula and the
# results' dtypes.
Plan = tuple[str | None, int, str, Any]


def dtype_name(value: Any) -> str | None:
    return str(value).lower() if isinstance(value, mindspore.Type) else None


class _Unknown(int):
    """A size in a dynamic graph. It passes every check here, and the kernel checks the real one."""

    def __eq__(self, other: object) -> bool:
        return True

    def __lt__(self, other: int) -> bool:
        return False

    __hash__ = int.__hash__


def _checkable(spec: Spec | None, rank_if_unknown: int) -> Spec | None:
    if spec is None:
        return None
    shape = (UNKNOWN_SIZE,) * rank_if_unknown if UNKNOWN_RANK in spec.shape else spec.shape
    return Spec(
        tuple(_Unknown(size) if size == UNKNOWN_SIZE else size for size in shape), spec.dtype
    )


def _assumed_ranks(operator: Operator, attributes: Attributes) -> list[int]:
    """Returns ranks with which the checks pass, for the tensors whose rank is not known."""
    if operator.custom:
        return [len(pattern) for pattern in operator.custom.inputs]
    rank = max([len(value) for value in attributes if isinstance(value, tuple)], default=1)
    ranks = {Role.PARAMETER: rank, Role.INDEX: 63}
    return [ranks.get(tensor.role, 64) for tensor in operator.tensors]


def _aot_target(device: str, backend: str) -> Target | None:
    if device == "GPU" and (library := loading.library(mindspore.get_context("device_id"))):
        return Target(device, str(library.path))
    return Target(simulate=backend == "sim") if device == "CPU" else None


@lru_cache(maxsize=1024)
def _plan(
    operator: Operator, specs: Specs, attributes: Attributes, backend: str, device: str
) -> Plan:
    checkable = tuple(
        _checkable(spec, rank)
        for spec, rank in zip(specs, _assumed_ranks(operator, attributes), strict=True)
    )
    call = prepare(operator, checkable, attributes)
    results, head = call.outputs, (call.conversion, operator.returned)
    assert results[0] is not None
    outputs, scalar = tuple(spec and spec.dtype for spec in results), not results[0].shape
    # An op's scalar result has the shape (1,), which a backward kernel would refuse.
    fits = operator.gradient_is_view or all(spec.shape for spec in results if spec)
    fits = fits and (device != "Ascend" or backend == "reference" or has_operator_project())
    if fits and call.uses_kernel(backend, "npu" if device == "Ascend" else device.lower()):
        inputs = tuple(spec and spec.dtype for spec in call.inputs)
        if target := _aot_target(device, backend):
            operator.load_kernel()
            kernel = forward_kernel(operator, attributes, inputs, outputs, scalar, target)
            return *head, "aot", (*kernel, (), scalar)
        if operator.custom:
            op, trailing = custom_kernel(operator, attributes, inputs, outputs)
            return *head, "aot", (op, (), trailing, False)
        shapes = tuple(spec.shape if spec else () for spec in specs)
        if device == "Ascend" and (chain := chain_for(call, shapes)):
            return *head, "ascend", tuple(chain)
    return *head, "reference", (call.rounding_formula(call.working_dtype()), call.result_dtypes)


def _plan_call(operator: Operator, specs: Specs, attributes: Attributes, backend: str) -> Plan:
    attributes = operator.parse(attributes, dtype_name)
    plan = _plan(operator, specs, attributes, backend, mindspore.get_context("device_target"))
    if plan[2] == "reference":
        _core.log_reference(operator.name)
    return plan


def backend_of_graph() -> str:
    """The compiler runs on a thread of its own, and follows the choice of the one that asked."""
    thread = _compat.current_compilation()[0]
    return name_in_thread(thread) if thread else choice.name


def first_gradient(
    operator: Operator, specs: Specs, attributes: Attributes, backend: str
) -> Callable[[Tensors, Tensor], Tensor] | None:
    """Returns a function of the tensors and the result's gradient, for use inside a bprop.

    It gives the first tensor's gradient, for an operator whose second output is its statistics.
    There is none if the call takes the formula. The graph compiler fails if a bprop shares a
    function with the forward graph, and 2.7's also if it plans a call. So this plan is not cached.
    """
    device = mindspore.get_context("device_target")
    _, _, route, plan = _plan.__wrapped__(operator, specs, attributes, backend, device)

    def by_kernel(tensors: Tensors, dy: Tensor) -> Tensor:
        out = op(*leading, *tensors)
        return bprop(*leading, *tensors, out, (dy, out[1]))[len(leading)]

    def by_chain(tensors: Tensors, dy: Tensor) -> Tensor:
        out = forward(tensors)
        return rule(tensors, out, (dy, out[1]))[0]

    if route == "aot":
        op, leading, bprop = plan[0], plan[1], plan[0].bprop
        return by_kernel
    if route == "ascend":
        forward, rule = plan[0].forward, plan[0].rule
        return by_chain
    return None


class _Planner(_compat.CompileTimePrimitive):
    """Gives the plan of a call, which depends on the chosen back end and so is never reused."""

    def __call__(self, name: str, *args: Any) -> Plan:
        operator = DECLARED[name]
        tensors, attributes = args[: len(operator.tensors)], args[len(operator.tensors) :]
        operator.check_types(tensors, Tensor, "a mindspore.Tensor")
        require_values(tensors)
        specs = tuple(None if t is None else Spec(t.shape, str(t.dtype).lower()) for t in tensors)
        return _plan_call(operator, specs, attributes, choice.name)

    def value_in_graph(self, *abstracts: dict[str, Any]) -> Plan:
        name, *args = abstracts
        operator = DECLARED[name["value"]]
        tensors, attributes = args[: len(operator.tensors)], args[len(operator.tensors) :]
        specs = tuple(abstract_spec(tensor) for tensor in tensors)
        operator.check_types(specs, Spec, "a mindspore.Tensor")
        values = tuple(
            _abstract_value(operator, attribute, abstract)
            for attribute, abstract in zip(operator.attributes, attributes, strict=True)
        )
        _, in_graph_engine, is_for_onnx = _compat.current_compilation()
        if is_for_onnx:
            conversion, returned, _, formula = _plan_call(operator, specs, values, "reference")
            return conversion, returned, "onnx", formula
        plan = _plan_call(operator, specs, values, backend_of_graph())
        if plan[2] != "reference" and in_graph_engine:
            raise RuntimeError(
                f"{operator.name}: Jumar's kernels do not run in the graph engine (GE). "
                "Cure: use jit_level O0 or O1, and the back end 'ms_backend'."
            )
        return plan


def _abstract_value(operator: Operator, attribute: Attribute, abstract: dict[str, Any]) -> Any:
    value, types = abstract["value"], abstract["dtype"]
    is_sequence = isinstance(types, (tuple, list))
    items = (value or [None] * len(types)) if is_sequence else [value]
    if None not in items or str(types) == "None":
        return value
    if isinstance(attribute, Shape):
        return tuple(_Unknown(UNKNOWN_SIZE) if size is None else size for size in items)
    raise TypeError(
        f"{operator.name}: {attribute.name} must be a constant in a graph, "
        "got a value that is known only when it runs"
    )


def abstract_spec(abstract: dict[str, Any]) -> Any:
    """Returns a Spec for a tensor in a graph, or the value of anything else."""
    if isinstance(abstract["dtype"], mindspore.dtype.TensorType):
        return Spec(tuple(abstract["shape"]), str(abstract["dtype"].element_type()).lower())
    return abstract["value"]


_planner = _Planner("JumarPlan")


def run(key: str, tensors: Tensors, attributes: Attributes) -> Any:
    conversion, returned, route, plan = _planner(key, *tensors, *attributes)
    tensors = converted(_arrays, tensors, conversion)
    if route in ("reference", "onnx"):
        formula, dtypes = plan
        outputs = cast_each(
            _arrays, formula(_onnx if route == "onnx" else _arrays, tensors), dtypes
        )
    elif route == "ascend":
        cell, places, constants, casts = plan
        values = tensors + constants
        outputs = cell(*cast_each(_arrays, tuple([values[k] for k in places]), casts))
    else:
        op, leading, trailing, scalar = plan
        outputs = op(*leading, *[tensor for tensor in tensors if tensor is not None], *trailing)
        if scalar:
            return _arrays.as_scalar(outputs)
    if not isinstance(outputs, tuple):
        return outputs
    return outputs[0] if returned == 1 else outputs[:returned]

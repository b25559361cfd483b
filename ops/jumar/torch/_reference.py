"""The reference back end: the formulas in torch's own operations, on any device."""

from jumar import _core
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.call import Call, cast_each, prepare
from jumar.torch import _arrays, _compat
from jumar.torch._tensors import specs_of


def forward(call: Call, tensors: Tensors) -> Tensors:
    operator = call.operator
    # The kernels' results are contiguous whatever the input's strides, and so are these.
    results = tuple([r.contiguous() for r in call.evaluate(_arrays, tensors)])
    if not _compat.is_tracing_graph():
        _core.log_reference(operator.name)
        if operator.backward_kernel and (node := results[0].grad_fn) is not None:
            node.register_prehook(lambda _: _core.log_reference(operator.backward_name))
    return results


def gradients(operator: Operator, dys: Tensors, saved: Tensors, attributes: Attributes) -> Tensors:
    """Returns what the backward kernel gives."""
    specs = specs_of(operator.like_gradients(dys, saved))
    # Each saved input stands in for the tensors that it was saved for.
    call = prepare(operator, tuple([specs[k] for k in operator.gradient_places]), attributes)
    exact = call.gradient(call.working_dtype())(_arrays, (*dys, *saved))
    return cast_each(_arrays, exact, tuple([spec and spec.dtype for spec in specs]))

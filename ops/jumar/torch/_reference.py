"""The reference back end: the formulas in torch's own operations, on any device."""

from jumar import _core
from jumar._operators import Attributes, Operator, Specs, Tensors
from jumar._operators.declaration import cast_all, working_dtype
from jumar.torch import _arrays, _compat
from jumar.torch._tensors import specs_of


def forward(
    operator: Operator, tensors: Tensors, attributes: Attributes, outputs: Specs
) -> Tensors:
    specs = specs_of(tensors)
    wide = cast_all(_arrays, tensors, working_dtype(specs, outputs))
    exact = operator.formula(_arrays, wide, operator.settings(attributes, specs, outputs))
    count = operator.returned
    # The kernels' results are contiguous whatever the input's strides, and so are these.
    results = tuple(
        [
            _arrays.cast(result, spec.dtype).contiguous()
            for result, spec in zip(exact[:count], outputs[:count], strict=True)
            if spec is not None
        ]
    )
    if not _compat.is_tracing_graph():
        _core.log_reference(operator.name)
        if operator.backward_kernel and (node := results[0].grad_fn) is not None:
            node.register_prehook(lambda _: _core.log_reference(operator.backward_name))
    return results


def gradients(operator: Operator, dys: Tensors, kept: Tensors, attributes: Attributes) -> Tensors:
    """What the backward kernel gives."""
    specs = specs_of(kept), specs_of(dys)
    wide = [cast_all(_arrays, tensors, working_dtype(*specs)) for tensors in (dys, kept)]
    results = operator.gradient(_arrays, wide[0], wide[1], operator.settings(attributes, *specs))
    return tuple(
        None if tensor is None else result.to(tensor.dtype)
        for tensor, result in zip(kept, results, strict=True)
    )

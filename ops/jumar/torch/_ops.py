"""`torch.ops.jumar.<name>`: validation, autocast and the choice between kernels and formula."""

from typing import Any

import torch
from torch import Tensor

from jumar._operators import Attributes, Operator, Tensors, arguments, registry
from jumar._operators.call import Call, converted, prepare
from jumar._runtime.backend import check_name, choice
from jumar.torch import _arrays, _compat, _onnx, _reference
from jumar.torch._compat import is_transformed
from jumar.torch._devices import is_plain
from jumar.torch._distributed import is_distributed, on_shards
from jumar.torch._kernel_ops import LIBRARY, KernelOps
from jumar.torch._layout import memory_order, permuted, permuted_back
from jumar.torch._shapes import is_known_contiguous
from jumar.torch._tensors import dtype_name, specs_of

KERNEL_OPS: dict[str, KernelOps] = {}
_PUBLIC_OPS: dict[str, Any] = {}


def _check_tensors(operator: Operator, tensors: Tensors) -> None:
    operator.check_types(tensors, Tensor, "a torch.Tensor")
    for argument, tensor in zip(operator.tensors, tensors, strict=True):
        if tensor is None:
            continue
        if tensor.is_nested or tensor.layout != torch.strided:
            kind = "a nested tensor" if tensor.is_nested else tensor.layout
            raise TypeError(f"{operator.name}: {argument.name} must be dense, got {kind}")
        if tensor.device != tensors[0].device:
            raise ValueError(
                f"{operator.name}: {argument.name} must be on {tensors[0].device}, as "
                f"{operator.tensors[0].name} is, got {tensor.device}"
            )


@_compat.constant_result
def _torch_upcasts(counterpart: str, device_type: str) -> bool:
    """Wherever torch has an autocast rule for these operators, it is to compute in float32."""
    has_autocast = torch.amp.is_autocast_available(device_type)
    return has_autocast and _compat.has_autocast_rule(counterpart, device_type)


def _autocast(operator: Operator, x: Tensor, attributes: Attributes) -> Attributes:
    """Sets the result's dtype if the caller has not. The kernels compute in float32 anyway."""
    device_type = x.device.type
    if (
        x.dtype in (torch.float16, torch.bfloat16)
        and operator.autocast_like
        and _torch_upcasts(operator.autocast_like, device_type)
        and _compat.is_autocast_enabled(device_type)
    ):
        for index, attribute in enumerate(operator.attributes):
            if isinstance(attribute, arguments.DType):
                return (
                    *attributes[:index],
                    attributes[index] or "float32",
                    *attributes[index + 1 :],
                )
    return attributes


def _in_memory_order(call: Call, tensors: Tensors, backend: str) -> Tensors | None:
    """Runs on permuted views that are contiguous. Returns None if there are no such views."""
    operator, x = call.operator, tensors[0]
    order, attributes = memory_order(x), operator.named(call.attributes)
    changed = operator.layout.permuted(order, **attributes)
    if changed is None or not call.is_aligned() or order == tuple(range(x.ndim)):
        return None
    # An operator with tables reads any strides, so its result can follow a view with gaps too.
    if not operator.tables and not is_known_contiguous(x.permute(order)):
        return None
    moved = tuple([changed.get(name, value) for name, value in attributes.items()])
    results = _results(operator, permuted(operator, tensors, order), moved, backend)
    return tuple([permuted_back(result, order) for result in results])


def _results(operator: Operator, tensors: Tensors, attributes: Attributes, backend: str) -> Tensors:
    x, layout = tensors[0], operator.layout
    call = prepare(operator, specs_of(tensors), attributes)
    if _compat.is_writing_onnx():
        return call.evaluate(_onnx.standard, converted(_arrays, tensors, call.conversion))
    are_distributed = all(t is None or is_distributed(t) for t in tensors)
    if are_distributed and layout.whole_axes and x.ndim and call.is_aligned():
        return on_shards(
            call, tensors, lambda local: _results(operator, local, attributes, backend)
        )
    if layout.follows_input(**operator.named(attributes)) and not is_known_contiguous(x):
        results = _in_memory_order(call, tensors, backend)
        if results is not None:
            return results
    tensors = converted(_arrays, tensors, call.conversion)
    if (
        call.uses_kernel(backend, x.device.type)
        and not is_transformed()
        and not (torch.is_grad_enabled() and any(tensors[k].requires_grad for k in operator.tables))
        and all(tensor is None or is_plain(tensor) for tensor in tensors)
    ):
        return KERNEL_OPS[operator.key].forward(tensors, attributes, backend)
    return _reference.forward(call, tensors)


def compute(operator: Operator, tensors: Tensors, attributes: Attributes, backend: str) -> Any:
    """Takes the general route, with parsed attributes and any tensors."""
    _check_tensors(operator, tensors)
    results = _results(operator, tensors, _autocast(operator, tensors[0], attributes), backend)
    return results if operator.returned > 1 else results[0]


def _schema(operator: Operator) -> str:
    def text(argument: arguments.Tensor | arguments.Attribute) -> str:
        if isinstance(argument, arguments.Tensor):
            return (
                f"Tensor? {argument.name}=None" if argument.optional else f"Tensor {argument.name}"
            )
        default = "" if argument.default is ... else f"={argument.default!r}"
        return f"{argument.schema_type} {argument.name}{default}"

    positional = [text(a) for a in operator.public_arguments if not a.keyword_only]
    keywords = [text(a) for a in operator.public_arguments if a.keyword_only]
    inputs = ", ".join([*positional, "*", *keywords, "str? backend=None"])
    return f"{operator.key}({inputs}) -> ({', '.join(['Tensor'] * operator.returned)})"


def _register(operator: Operator) -> None:
    KERNEL_OPS[operator.key] = KernelOps(operator)
    names = [argument.name for argument in operator.arguments if not argument.keyword_only]

    def composite(*args: Any, backend: str | None = None, **kwargs: Any) -> Any:
        # The dispatcher leaves out the arguments that have their default values.
        given = dict(zip(names, args, strict=False)) | kwargs
        tensors = tuple(given.get(tensor.name) for tensor in operator.tensors)
        values = tuple(given.get(a.name, a.default) for a in operator.attributes)
        check_name(backend or choice.name, f"{operator.name}: backend")
        return compute(
            operator, tensors, operator.parse(values, dtype_name), backend or choice.name
        )

    LIBRARY.define(_schema(operator), tags=(torch.Tag.pt2_compliant_tag,))
    LIBRARY.impl(operator.key, composite, "CompositeImplicitAutograd")
    _PUBLIC_OPS[operator.key] = getattr(torch.ops.jumar, operator.key).default


registry.for_each(_register)


def call_op(operator: Operator, tensors: Tensors, attributes: Attributes, backend: str) -> Any:
    """Puts one node for the whole call into the graph that is being traced."""
    values = {}
    for argument, value in zip(operator.tensors, tensors, strict=True):
        values[argument.name] = value
    for attribute, value in zip(operator.attributes, attributes, strict=True):
        one_size = isinstance(attribute, arguments.Shape) and isinstance(value, (int, torch.SymInt))
        if attribute.name not in operator.internal:
            values[attribute.name] = (value,) if one_size else value
    # An exported program then follows the back end that is chosen when it runs.
    return _PUBLIC_OPS[operator.key](**values, backend=None if backend == "auto" else backend)

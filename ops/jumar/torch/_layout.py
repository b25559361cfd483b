"""The kernels' results are contiguous, so a result follows its input's layout by way of views."""

from torch import Tensor

from jumar._operators import Operator, Tensors
from jumar.torch._compat import is_transformed
from jumar.torch._shapes import is_known


def memory_order(x: Tensor) -> tuple[int, ...]:
    """Returns the axes, outermost first. torch.compile cannot sort by symbolic strides."""
    order: list[int] = []
    for axis in range(x.ndim):
        place = len(order)
        while place > 0 and is_known(x.stride(order[place - 1]) < x.stride(axis)):
            place -= 1
        order.insert(place, axis)
    return tuple(order)


def is_permuted(x: Tensor) -> bool:
    """torch's elementwise results follow the order of such a tensor's axes, and ours do not."""
    return not x.is_contiguous() and memory_order(x) != tuple(range(x.ndim))


def permuted(operator: Operator, tensors: Tensors, order: tuple[int, ...]) -> Tensors:
    views = []
    for argument, tensor in zip(operator.tensors, tensors, strict=True):
        if tensor is not None and not argument.role.is_shared:
            missing = len(order) - tensor.ndim  # A table may have fewer axes.
            tensor = (tensor[(None,) * missing] if missing else tensor).permute(order)
        views.append(tensor)
    return tuple(views)


def permuted_back(result: Tensor, order: tuple[int, ...]) -> Tensor:
    view = result.permute([order.index(axis) for axis in range(len(order))])
    # Autograd would refuse a later change, in place, to a view that it never tracked.
    return view if view.requires_grad or is_transformed() else view.detach()

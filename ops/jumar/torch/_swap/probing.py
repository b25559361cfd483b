"""Running a torch layer's code on a stand-in, while watching each operation that it calls."""

import operator
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from jumar._swap.classes import unswapped
from jumar._swap.subject import Call, RefusalError, Subject, sort_attributes
from jumar.reference._arrays import Array, cast
from jumar.torch import _compat
from jumar.torch._tensors import spec_of

Result = TypeVar("Result")

# What every module has, and what accelerate and transformers leave on one.
_NOT_SETTINGS = {*vars(nn.Module()), "forward", "_old_forward", "_hf_hook", "_is_hf_initialized"}

# With only these, a layer is a smooth function of its inputs: it has no threshold, randomness or
# branch on values that probes could miss.
_SMOOTH = frozenset(
    """
    add addcmul sub rsub mul div true_divide truediv rtruediv rdiv neg reciprocal pow square sqrt
    rsqrt mean sum var std var_mean std_mean norm linalg_norm linalg_vector_norm layer_norm
    native_layer_norm rms_norm gelu erf erfc tanh sigmoid radd rmul iadd isub imul idiv itruediv
    to type type_as float double half bfloat16 clone contiguous tensor ones_like zeros_like
    permute transpose movedim moveaxis swapaxes T mT view view_as reshape flatten unflatten
    squeeze unsqueeze expand expand_as getitem
    shape size dim ndim dtype device is_cpu is_cuda is_npu is_floating_point is_contiguous
    """.split()  # noqa: SIM905
)


class _Size(int):
    """A size that a layer may pass on, but not branch on: at other sizes it might differ."""

    __hash__ = int.__hash__


def _refuse_to_compare(*_: object) -> bool:
    raise RefusalError("branches on its input's size")


def _derived(function: Callable[[int, int], int]) -> Callable[[int, Any], Any]:
    return lambda size, other: (
        _Size(function(int(size), int(other))) if type(other) in (int, _Size) else NotImplemented
    )


for _name in ("eq", "ne", "lt", "le", "gt", "ge", "bool"):
    setattr(_Size, f"__{_name}__", _refuse_to_compare)
for _name in ("add", "sub", "mul", "floordiv", "mod"):
    setattr(_Size, f"__{_name}__", _derived(getattr(operator, _name)))


class _Watch(TorchFunctionMode):
    def __init__(self, known_sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.known_sizes = known_sizes

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_property = func.__name__ == "__get__"
        name = (func.__self__ if is_property else func).__name__.strip("_")
        if name not in _SMOOTH:
            raise RefusalError(f"calls {name}, which is no part of a norm")
        result = func(*args, **kwargs or {})
        if name not in ("shape", "size") or args[0].shape == self.known_sizes:
            return result
        return self._guarded(result) if type(result) is int else tuple(map(self._guarded, result))

    def _guarded(self, size: int) -> int:
        return size if size in self.known_sizes else _Size(size)


def to_array(tensor: Tensor) -> Array:
    """With the same order of axes in memory."""
    host = tensor.detach().cpu()
    if host.dtype == torch.bfloat16:
        return cast(host.float().numpy(), "bfloat16")
    return host.resolve_conj().resolve_neg().numpy()


def _to_tensor(array: Array) -> Tensor:
    return torch.from_numpy(array.astype(np.float32)).to(getattr(torch, array.dtype.name))


def _in_a_thread(function: Callable[..., Result], *args: Any) -> Result:
    """A new thread is free of the caller's autocast, default device, grad mode and tracers."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(function, *args).result()


def _leaves(call: Call, requires_grad: bool) -> list[Tensor]:
    arrays = (call.x, *call.parameters.values())
    return [_to_tensor(array).requires_grad_(requires_grad) for array in arrays]


def _forward(subject: Subject, call: Call, leaves: list[Tensor]) -> Any:
    parameters = dict(zip(call.parameters, leaves[1:], strict=True))
    return subject.run_code(nn.Module, call.training, leaves[0], parameters)


def _run_here(subject: Subject, call: Call) -> list[Array]:
    leaves = _leaves(call, call.dy is not None)
    with torch.set_grad_enabled(call.dy is not None), _Watch(call.known_sizes):
        y = _forward(subject, call, leaves)
    if any(map(_compat.was_changed_in_place, leaves)):
        raise RefusalError("changes its input or parameters in place")
    if not isinstance(y, Tensor):
        raise RefusalError(f"returns a {type(y).__name__}")
    if call.dy is None:
        return [to_array(y)]
    gradients = torch.autograd.grad((y * _to_tensor(call.dy)).sum(), leaves)
    return [to_array(tensor) for tensor in (y, *gradients)]


def _run(subject: Subject, call: Call) -> list[Array]:
    return _in_a_thread(_run_here, subject, call)


def saves_its_input(subject: Subject, call: Call) -> bool:
    """Whether the backward pass reads the input itself, rather than a copy or nothing."""

    def find_out() -> bool:
        leaves, saved = _leaves(call, True), list[Tensor]()
        with torch.autograd.graph.saved_tensors_hooks(saved.append, lambda tensor: tensor):
            _forward(subject, call, leaves)
        return any(tensor.data_ptr() == leaves[0].data_ptr() for tensor in saved)

    return _in_a_thread(find_out)


def subject_of(layer: nn.Module) -> Subject:
    cls: Any = unswapped(type(layer))
    if any(True for _ in layer.children()):
        raise RefusalError("has layers inside, which are judged by themselves")
    if isinstance(layer, torch.jit.ScriptModule):
        raise RefusalError("is TorchScript")
    own = {name: value for name, value in vars(layer).items() if name not in _NOT_SETTINGS}
    own |= _compat.parameters_of(layer) | _compat.buffers_of(layer)
    tensors = {name: own.pop(name) for name in list(own) if isinstance(own[name], Tensor)}
    if any(map(nn.parameter.is_lazy, tensors.values())):
        raise RefusalError("is lazy, and has not run yet")
    shapes = tuple((name, spec_of(tensor).shape) for name, tensor in tensors.items())
    attributes = sort_attributes(layer, own, (torch.dtype, torch.device))
    return Subject(cls, cls.forward, _run, shapes, *attributes)

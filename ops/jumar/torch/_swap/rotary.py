"""Gives a layer's calls of its rotary function to our operator."""

import warnings
from collections.abc import Sequence
from functools import lru_cache, partial
from inspect import Parameter, signature
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from jumar._core import check_guard
from jumar._operators import Spec
from jumar._swap.assumptions import Assumptions, Guard
from jumar._swap.classes import LOCK
from jumar._swap.refusal import FailureError, RefusalError, refusing_on_failure
from jumar.torch._compat import is_call_just_forward
from jumar.torch._dispatch import run
from jumar.torch._swap.choice import has_kernels, on_kernel
from jumar.torch._swap.probing import HOST, TORCH, in_a_thread
from jumar.torch._swap.rotary_probe import Arguments, Rotation, recognise_rotation
from jumar.torch._tensors import FLOATS

_CONSTANTS = (type(None), bool, int, float, str)
_SMALL_SIZES = (3, 5, 7, 11, 13, 17, 19, 23)
_MOST_PROBES = 24
# A guard is checked on a layer, and that of a function reads nothing from it.
_NO_LAYER = nn.Module()

Finding = tuple[Guard, Rotation | RefusalError]


@lru_cache(maxsize=256)
def _findings(function: Any, arguments: Arguments, device: torch.device) -> list[Finding]:
    """Returns the list of what probes have found for such a call, which the caller fills."""
    return []


def _shrunk(arguments: Arguments) -> Arguments:
    """Makes the leading sizes small. Those that are 1, or are equal, stay so."""
    specs = [value for _, value in arguments if isinstance(value, Spec)]
    free = [size for size in _SMALL_SIZES if all(size != spec.shape[-1] for spec in specs)]
    leading = dict.fromkeys(size for spec in specs for size in spec.shape[:-1] if size != 1)
    small = dict(zip(leading, free, strict=False)) | {1: 1}
    if len(leading) > len(free) or 0 in leading or any(spec.shape[-1] > 1024 for spec in specs):
        raise RefusalError("is given tensors that cannot be probed")

    def shrunk(spec: Spec) -> Spec:
        return Spec((*(small[size] for size in spec.shape[:-1]), spec.shape[-1]), spec.dtype)

    return tuple((name, shrunk(v) if isinstance(v, Spec) else v) for name, v in arguments)


def _probe(function: Any, arguments: Arguments, device: torch.device) -> Finding:
    assumptions = Assumptions(TORCH, nn.Module)
    try:
        with warnings.catch_warnings(), refusing_on_failure():
            warnings.simplefilter("ignore")
            rotation = in_a_thread(recognise_rotation, function, arguments, device, assumptions)
    except RefusalError as refusal:
        return assumptions.guard(), refusal.with_traceback(None)
    return rotation.guard, rotation


def _spec_or_constant(kind: Any, value: Any) -> Any:
    is_tensor = isinstance(kind, torch.Size)
    return Spec(tuple(kind), str(value).removeprefix("torch.")) if is_tensor else value


@lru_cache(maxsize=1024)
def _shrunk_call(
    function: Any, given: Arguments, device: torch.device
) -> tuple[Arguments, list[Finding]]:
    """A tensor is given as its shape and dtype, and a constant as its type and value."""
    arguments = _shrunk(tuple((name, _spec_or_constant(*pair)) for name, pair in given))
    return arguments, _findings(function, arguments, device)


def _rotation_of(function: Any, given: Arguments, device: torch.device) -> Rotation:
    arguments, findings = _shrunk_call(function, given, device)
    found = next((f for guard, f in findings if check_guard(guard, _NO_LAYER) is not None), None)
    if found is None:
        if len(findings) >= _MOST_PROBES:
            raise RefusalError("changes too often")
        with LOCK:
            findings.append(finding := _probe(function, arguments, device))
        found = finding[1]
    if isinstance(found, RefusalError):
        raise type(found)(str(found))
    return found


def plain_function(layer: Any, callee: Any) -> Any:
    """The `kernels` package wraps functions in modules. Until `kernelize`, those just call them."""
    forward = getattr(type(callee), "forward", None)
    if not (isinstance(forward, FunctionType) and hasattr(callee, "kernel_layer_name")):
        return callee
    cells = dict(zip(forward.__code__.co_freevars, forward.__closure__ or (), strict=True))
    wrappers = callee, *vars(layer).get("_kernel_funcs", {}).values()
    is_wrapper = forward.__globals__["__name__"].startswith("kernels.") and "func" in cells
    is_idle = is_wrapper and all(map(is_call_just_forward, wrappers))
    return cells["func"].cell_contents if is_idle else callee


def require_rotary(function: Any) -> None:
    """Refuses a function unless it is a rotary embedding for some usual shapes."""
    if not isinstance(function, FunctionType):
        raise RefusalError("is not a plain function")
    parameters = signature(function).parameters.values()
    count = sum(
        p.default is p.empty and p.kind is Parameter.POSITIONAL_OR_KEYWORD for p in parameters
    )
    refusal = RefusalError("does not take tensors and their cosines and sines")
    # The heads come before the tokens or after them, and a table may have each angle only once.
    shapes: list[tuple[tuple[int, ...], tuple[int, ...]]]
    shapes = [((2, 4, 6, 8), (2, 6)), ((2, 4, 6, 8), (1, 1, 6)), ((2, 6, 4, 8), (2, 6))]
    shapes += [((2, 6, 4, 8), (1, 6, 1)), ((2, 4, 6, 8), (6,)), ((6, 4, 8), (6,))]
    for x, table in shapes if count in (3, 4) else ():
        for width in (8, 4):
            tensors = [x] * (count - 2) + [(*table, width)] * 2
            given = tuple((None, (torch.Size(shape), torch.float32)) for shape in tensors)
            try:
                _rotation_of(function, given, HOST)
            except FailureError:  # Most functions take only some of these shapes.
                continue
            except RefusalError as error:
                refusal = error
            else:
                return
    raise refusal


def _rotate(function: Any, names: Sequence[str | None], values: Sequence[Any]) -> Any:
    tensors = [value for value in values if type(value) not in _CONSTANTS]
    if not isinstance(function, FunctionType) or len(tensors) < 3:
        return None
    device = getattr(tensors[0], "device", None)
    if not all(
        has_kernels(t) and t.dtype in FLOATS and t.ndim and t.device == device for t in tensors
    ):
        return None
    described = [(type(v), v) if type(v) in _CONSTANTS else (v.shape, v.dtype) for v in values]
    try:
        rotation = _rotation_of(
            function, tuple(zip(names, described, strict=True)), tensors[0].device
        )
    except RefusalError:
        return None
    inputs, cos, sin = rotation.dialect.operands(values)
    if cos.requires_grad or sin.requires_grad:
        return None
    results = []
    for x, dtype, is_contiguous in zip(
        inputs, rotation.dtypes, rotation.are_contiguous, strict=True
    ):
        wide = x.float() if dtype == torch.float32 else x
        y: Tensor = run("rotary", (wide, cos, sin), (rotation.dialect.interleaved,))
        y = y if y.dtype == dtype else y.to(dtype)
        results.append(y.contiguous() if is_contiguous else y)
    return rotation.container(results) if rotation.container else results[0]


def at_rotary(layer: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    results = None
    if not is_compiling() and not torch.jit.is_tracing():
        names, values = (*[None] * len(args), *kwargs), (*args, *kwargs.values())
        results = on_kernel(
            layer, "rotary", partial(_rotate, plain_function(layer, function), names, values)
        )
    return function(*args, **kwargs) if results is None else results

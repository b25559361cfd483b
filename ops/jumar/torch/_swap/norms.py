"""Swapped norms: our operator for each call that is known to match, and else their own code."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.compiler import is_compiling

from jumar import _core
from jumar._operators.arguments import KERNEL_DTYPES
from jumar._swap.classes import Swapped, own_methods, subclass, unswapped
from jumar._swap.norm import Arithmetic, Norm
from jumar._swap.recognition import recognise_norm, sample_call
from jumar._swap.subject import RefusalError, Settings, Subject
from jumar.reference._arrays import cast
from jumar.torch import _compat
from jumar.torch._compile.tracing import hand_over
from jumar.torch._devices import is_on_kernels_device, is_plain
from jumar.torch._dispatch import run
from jumar.torch._distributed import is_distributed
from jumar.torch._layers import LayerNorm, LayerNormGELU, RMSNorm
from jumar.torch._swap.probing import saves_its_input, subject_of

# While `swap` runs an example, each of these collects the ids of the layers that call an operator.
watchers: list[set[int]] = []


class SwappedLayer(Swapped):
    def _jumar_reconsider(self) -> None:
        from jumar.torch._swap import reconsider

        reconsider(self)


class SwappedNorm(SwappedLayer):
    _jumar_norm: ClassVar[Norm]
    _jumar_form: ClassVar["Form"]


def has_settings(layer: Any, settings: Settings) -> bool:
    for name, value in settings:  # noqa: SIM110 (`all` would take twice as long)
        if getattr(layer, name, ...) != value:
            return False
    return True


def _has_kernels(x: Any) -> bool:
    if type(x) is not Tensor and not (isinstance(x, Tensor) and (is_plain(x) or is_distributed(x))):
        return False
    return (x.is_cpu or is_on_kernels_device(x)) and not x.is_nested


def _saved_dtypes(norm: Norm, subject: Subject, is_torchs_own: bool) -> set[torch.dtype]:
    """Those in which the layer's own backward pass reads its input."""
    if is_torchs_own:
        return {getattr(torch, d) for d in KERNEL_DTYPES if norm.centred or d == "float32"}
    assert norm.ranks
    call, copied = sample_call(subject, norm, norm.ranks[0]), set()
    for x_dtype, dtype in norm.arithmetic:
        parameters = {name: cast(p, dtype or "") for name, p in call.parameters.items()}
        if not saves_its_input(
            subject, call._replace(x=cast(call.x, x_dtype), parameters=parameters)
        ):
            copied.add(x_dtype)
    return {getattr(torch, dtype) for dtype in KERNEL_DTYPES if dtype not in copied}


class Form:
    """A Norm in torch's terms, which is quick to call."""

    def __init__(self, norm: Norm, subject: Subject, is_torchs_own: bool) -> None:
        self.norm, self.code = norm, subject.code
        self.settings = (*subject.settings, *((name, ...) for name in norm.absent))
        self.saved_dtypes = _saved_dtypes(norm, subject, is_torchs_own)
        self.name, self.is_one_kernel = norm.operator.name, norm.is_one_kernel
        self.is_torchs_own = is_torchs_own
        self.keeps_channels_last = is_torchs_own and not norm.centred  # and no other layout
        self.parameter_shape = subject.shapes[0][1] if subject.shapes else norm.shape
        self.reshapes = norm.parameters_fit and self.parameter_shape != norm.shape
        self.arithmetic = {
            (getattr(torch, x), parameter and getattr(torch, parameter)): (
                out_dtype and getattr(torch, out_dtype),
                rounds,
            )
            for (x, parameter), (out_dtype, rounds) in norm.arithmetic.items()
        }

    def forward(self, layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if len(args) + len(kwargs) == 1:
            if not is_compiling() and not has_settings(layer, self.settings):
                layer._jumar_reconsider()
                if getattr(layer, "_jumar_form", None) is not self:
                    return type(layer).forward(layer, *args, **kwargs)
            else:
                y = self.normalise(layer, args[0] if args else next(iter(kwargs.values())), None)
                if y is not None:
                    return y
        if not is_compiling():
            _core.log_reference(self.name)
        return self.code(layer, *args, **kwargs)

    def normalise(self, layer: Any, x: Any, approximate: str | None) -> Tensor | None:
        """With GELU, if `approximate` is given. None leaves the call to the layer's own code."""
        norm = self.norm
        if not _has_kernels(x) or (norm.ranks is not None and x.ndim not in norm.ranks):
            return None
        if is_compiling() and (not has_settings(layer, self.settings) or hand_over(x)):
            return None
        if self.keeps_channels_last and x.ndim > 3 and x.stride(1) < x.stride(-1):
            return None
        weight = getattr(layer, norm.weight) if norm.weight else None
        bias = getattr(layer, norm.bias) if norm.bias else None
        if (norm.weight and weight is None) or (norm.bias and bias is None):
            return None
        parameter = bias if weight is None else weight
        arithmetic = self.arithmetic.get((x.dtype, None if parameter is None else parameter.dtype))
        if arithmetic is None or (bias is not None and bias.dtype != parameter.dtype):  # type: ignore[union-attr]
            return None
        if self.reshapes and parameter.shape != self.parameter_shape:  # type: ignore[union-attr]
            return None
        if torch.is_grad_enabled() and self._needs_a_copy(x, parameter):
            x = x.clone()
        out_dtype, rounds = arithmetic
        try:
            if not self.is_torchs_own and _compat.is_any_autocast_enabled():
                out_dtype = self._dtype_under_autocast(layer, x)
            y: Tensor = self._call(x, weight, bias, approximate, rounds, out_dtype)
        except (TypeError, ValueError, IndexError):  # its own code may take this, or will say why
            return None
        if watchers:
            for seen in watchers:
                seen.add(id(layer))
        return y

    def _needs_a_copy(self, x: Tensor, parameter: Tensor | None) -> bool:
        """Our backward pass reads x. Where the layer's own does not, `x += ...` may follow."""
        if is_compiling():
            return False
        if not x.requires_grad:
            return parameter is not None and parameter.requires_grad
        is_widened = (
            not x.is_cpu and x.dtype != torch.float32 and _compat.is_autocast_enabled(x.device.type)
        )
        return is_widened or x.dtype not in self.saved_dtypes

    def _dtype_under_autocast(self, layer: Any, x: Tensor) -> torch.dtype:
        """Autocast's rules differ by device, so the layer itself is asked, about one line."""
        if self.norm.parameters_fit:
            first, count = self.norm.axis % x.ndim, len(self.norm.shape or (1,))
            whole = range(first, first + count)
            x = x[tuple([slice(None if axis in whole else 1) for axis in range(x.ndim)])]
        with torch.no_grad():
            dtype: torch.dtype = self.code(layer, x).dtype
        return dtype

    def _call(
        self,
        x: Tensor,
        weight: Any,
        bias: Any,
        approximate: str | None,
        rounds: bool,
        out_dtype: Any,
    ) -> Any:
        norm = self.norm
        shape, begin = norm.shape or (x.shape[norm.axis],), norm.axis
        if self.reshapes:
            weight, bias = [p if p is None else p.reshape(shape) for p in (weight, bias)]
        if not self.is_one_kernel:
            return self._call_then_scale(x, weight, bias, rounds, out_dtype)
        moves = norm.layout == "rows" and begin >= 0
        if moves:
            axes, last = list(range(begin, begin + len(shape))), list(range(-len(shape), 0))
            x = x.movedim(axes, last)
        is_usual = moves or (begin < 0 and (norm.layout != "kept" or x.is_contiguous()))
        options = None if is_usual else begin, norm.weight_offset, rounds, out_dtype
        if approximate is not None:
            attributes = (shape, norm.eps, approximate, *options)
            y = run("layer_norm_gelu", (x, None, weight, bias), attributes)
        else:
            tensors = (x, None, weight, bias) if norm.centred else (x, None, weight)
            y = run(self.name, tensors, (shape, norm.eps, *options))
        if moves:
            return y.movedim(last, axes)
        return y if is_usual or norm.layout == "kept" else y.contiguous()

    def _call_then_scale(
        self, x: Tensor, weight: Any, bias: Any, rounds: bool, out_dtype: torch.dtype
    ) -> Tensor:
        norm = self.norm
        assert norm.shape is not None
        tensors = (x, None, None, None) if norm.centred else (x, None, None)
        dtype = x.dtype if rounds else torch.float32
        y: Tensor = run(self.name, tensors, (norm.shape, norm.eps, norm.axis, 0.0, False, dtype))
        after = (1,) * (x.ndim - norm.axis % x.ndim - len(norm.shape))
        if weight is not None:
            weight = weight.float() + norm.weight_offset if norm.weight_offset else weight
            y = y * weight.reshape(weight.shape + after)
        if bias is not None:
            y = y + bias.reshape(bias.shape + after)
        y = y.to(out_dtype)
        return y.contiguous() if norm.layout == "contiguous" else y


def disguised(function: Any, original: Any) -> Callable[..., Any]:
    """`function`, with the signature, source and globals of `original`: TorchScript compiles those.

    It must use only its closure. It also gets code of its own, which torch.compile caches by.
    """
    code, closure = function.__code__.replace(), function.__closure__
    twin = FunctionType(code, getattr(original, "__globals__", {}), closure=closure)
    return functools.update_wrapper(twin, original)


def _torchs_own(subject: Subject) -> Norm | None:
    """These need no probing, which also lets them have any width."""
    known, tensors = dict(subject.settings), dict(subject.shapes)
    if subject.code not in (nn.LayerNorm.forward, nn.RMSNorm.forward):
        return None
    centred, shape = subject.code is nn.LayerNorm.forward, tuple(known["normalized_shape"])
    weight, bias = (name if name in tensors else None for name in ("weight", "bias"))
    pairs = itertools.product(KERNEL_DTYPES, (*KERNEL_DTYPES, None))
    norm = Norm(centred, shape, -len(shape), weight, bias if centred else None, known["eps"])
    return replace(norm, arithmetic=dict.fromkeys(pairs, Arithmetic(None, False)))


# Equal layers share a class, because torch.compile compiles again for each class.
@functools.lru_cache(maxsize=256)
def _norm_class(subject: Subject) -> type:
    known = _torchs_own(subject)
    form = Form(known or recognise_norm(subject), subject, known is not None)

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        return form.forward(self, args, kwargs)

    members = {"_jumar_norm": form.norm, "_jumar_form": form}
    return subclass(SwappedNorm, subject.cls, forward=disguised(forward, subject.code), **members)


def check_own_code_runs(layer: nn.Module) -> None:
    if "forward" in vars(layer) and not own_methods(layer, "forward"):
        raise RefusalError("has had its forward replaced")


def norm_class(layer: nn.Module) -> type:
    cls: Any = unswapped(type(layer))
    if isinstance(layer, (LayerNorm, LayerNormGELU, RMSNorm)):
        raise RefusalError("is already Jumar's")
    if nn.utils.parametrize.is_parametrized(layer):
        raise RefusalError("has a parametrized weight")
    subject = subject_of(layer)
    is_torchs = getattr(cls.forward, "__module__", "").startswith("torch.nn.")
    if is_torchs and cls.forward not in (nn.LayerNorm.forward, nn.RMSNorm.forward):
        raise RefusalError("computes neither LayerNorm nor RMSNorm")
    check_own_code_runs(layer)
    return _norm_class(subject)

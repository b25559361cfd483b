"""Plans how a recognised torch layer calls our operator, and which of its calls may do so."""

import itertools
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, is_grad_enabled, nn
from torch.compiler import is_compiling, is_dynamo_compiling

from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._swap.assumptions import MISSING
from jumar._swap.norm import Arithmetic, Norm
from jumar._swap.probing import ProbeCache
from jumar._swap.recognition import recognise_norm, sample_call
from jumar._swap.refusal import RefusalError, is_from_signal_handler
from jumar._swap.snapshot import Snapshot
from jumar.reference._arrays import cast
from jumar.torch import _compat
from jumar.torch._compat import is_any_autocast_enabled
from jumar.torch._dispatch import run
from jumar.torch._shapes import is_known, is_known_contiguous
from jumar.torch._swap import group_norms
from jumar.torch._swap.choice import is_ordinary
from jumar.torch._swap.probing import SWITCHES, autocast_names, rms_norm_keeps_layout, saved_inputs

_BUILTIN_NORMS = "LayerNorm.", "RMSNorm.", "GroupNorm."
_USUAL_TYPES = nn.Parameter, Tensor, type(None)
_ALL_SAVED = True, True, True


class _ForDtypes(NamedTuple):
    """Says what the layer does with one pair of dtypes, of its input and its parameters."""

    out_dtype: torch.dtype | None
    rounds: bool
    saves: tuple[bool, ...]  # Its backward pass reads x, the weight and the bias themselves.


def _builtin_norm(snapshot: Snapshot) -> Norm | None:
    """Recognises torch's layers by their unpatched code, which lets them have any width.

    The weight's shape is not looked at, so it may be partitioned for now.
    """
    if snapshot.builtin_name() == "GroupNorm.forward":
        return group_norms.builtin_norm(snapshot)
    centred = {"LayerNorm.forward": True, "RMSNorm.forward": False}.get(snapshot.builtin_name())
    if centred is None:
        return None
    settings, tensors = dict(snapshot.settings), dict(snapshot.shapes)
    parameters = ("weight", "bias") if centred else ("weight",)
    shape, eps = settings.get("normalized_shape"), settings.get("eps", MISSING)
    has_valid_eps = type(eps) in (int, float) or (eps is None and not centred)
    if not (isinstance(shape, (tuple, list)) and has_valid_eps):
        return None
    if not snapshot.assume_plain(parameters, ("normalized_shape", "eps")):
        return None
    weight, bias = (n if n in tensors and n in parameters else None for n in ("weight", "bias"))
    norm = Norm(centred, tuple(shape), -len(shape), weight, bias, eps)
    if not centred and rms_norm_keeps_layout():
        norm = replace(norm, layout="like_input")
    pairs = itertools.product(KERNEL_DTYPES, (*KERNEL_DTYPES, None))
    return replace(norm, arithmetic=dict.fromkeys(pairs, Arithmetic(None, False)))


def _saves(
    norm: Norm, snapshot: Snapshot, x_dtype: str, dtype: str | None, is_builtin: bool
) -> tuple[bool, ...]:
    if is_builtin:
        return norm.centred or x_dtype == "float32", True, not norm.groups
    assert norm.ranks
    call = sample_call(snapshot, norm, norm.ranks[0])
    parameters = {name: cast(p, dtype or "") for name, p in call.parameters.items()}
    saved = saved_inputs(snapshot, call._replace(x=cast(call.x, x_dtype), parameters=parameters))
    return tuple(name is None or name in saved for name in ("", norm.weight, norm.bias))


class Plan:
    def __init__(self, snapshot: Snapshot) -> None:
        known = _builtin_norm(snapshot)
        is_in_torch_nn = snapshot.code.__globals__.get("__name__", "").startswith("torch.nn.")
        if is_in_torch_nn and not snapshot.code.__qualname__.startswith(_BUILTIN_NORMS):
            raise RefusalError("computes no LayerNorm, RMSNorm or GroupNorm")
        self.norm = norm = known or recognise_norm(snapshot)
        self.original, self.code = snapshot.cls, snapshot.code
        self.input_name = snapshot.input_name()
        self.name, self.is_one_kernel = norm.operator.name, norm.is_one_kernel
        self.is_builtin = known is not None
        self.keeps_channels_last = self.is_builtin and not norm.centred
        self.parameter_shape = None if known or not snapshot.shapes else snapshot.shapes[0][1]
        self.reshapes = norm.parameters_fit and self.parameter_shape not in (None, norm.shape)
        self.by_dtypes = {
            (getattr(torch, x), parameter and getattr(torch, parameter)): _ForDtypes(
                getattr(torch, out_dtype) if out_dtype else None,
                rounds,
                _saves(norm, snapshot, x, parameter, self.is_builtin),
            )
            for (x, parameter), (out_dtype, rounds) in norm.arithmetic.items()
        }
        assumptions = snapshot.assumptions
        assumptions.refuse_names(SWITCHES)
        self.asks_about_autocast = bool(autocast_names(assumptions))
        self.optional_attributes = assumptions.optional_attributes()
        self.depends_on_device = assumptions.depends_on_device
        self.guard = assumptions.guard(norm.weight, norm.bias)

    def fits(self, weight: Any, bias: Any) -> bool:
        """Says whether the parameters still have the shape that the layer was probed with."""
        shape = self.parameter_shape
        return shape is None or (
            (weight is None or getattr(weight, "shape", None) == shape)
            and (bias is None or getattr(bias, "shape", None) == shape)
        )

    def normalise(
        self, layer: Any, x: Tensor, weight: Any, bias: Any, activation: str | None
    ) -> Tensor | None:
        """Also computes any `activation`. Returns None if the original code must run."""
        norm = self.norm
        if activation is not None and not norm.fuses_with(activation):
            return None
        if norm.groups and not group_norms.takes(norm, x):
            return None
        if norm.ranks is not None and x.ndim not in norm.ranks:
            return None
        if self.keeps_channels_last and x.ndim > 3 and not is_known(x.stride(1) >= x.stride(-1)):
            return None
        if type(weight) not in _USUAL_TYPES and not is_ordinary(weight):
            return None
        if type(bias) not in _USUAL_TYPES and not is_ordinary(bias):
            return None
        # The operator itself refuses another shape, unless the parameters are reshaped for it.
        if (self.reshapes or not self.is_one_kernel) and not self.fits(weight, bias):
            return None
        if self.optional_attributes and self._has_optional_attribute(x, weight, bias):
            return None
        parameter = bias if weight is None else weight
        found = self.by_dtypes.get((x.dtype, None if parameter is None else parameter.dtype))
        if found is None or (bias is not None and bias.dtype != parameter.dtype):
            return None
        out_dtype, rounds, saves = found
        is_autocast = is_any_autocast_enabled()
        if is_autocast and not self.is_builtin:
            if self.asks_about_autocast or not self._has_normalised_shape(x):
                return None
            out_dtype = self._dtype_under_autocast(layer, x)
        saves_all = saves == _ALL_SAVED and not is_autocast
        if is_grad_enabled() and not (saves_all and x.requires_grad) and not is_compiling():
            x, weight, bias = _copy_unsaved(
                (x, weight, bias), saves, self.is_builtin and not norm.groups
            )
        try:
            y: Tensor = self._call(x, weight, bias, activation, rounds, out_dtype)
        except (TypeError, ValueError, IndexError) as error:
            # The layer's own code may take what the operator refuses, or else will say why not.
            if not is_from_signal_handler(error):
                return None
            raise
        return y

    def _has_optional_attribute(self, *tensors: Tensor | None) -> bool:
        if is_dynamo_compiling():
            return True
        return any(self.optional_attributes & vars(t).keys() for t in tensors if t is not None)

    def _has_normalised_shape(self, x: Tensor) -> bool:
        shape, first = self.norm.shape, self.norm.axis % x.ndim
        return shape is None or x.shape[first : first + len(shape)] == shape

    def _dtype_under_autocast(self, layer: Any, x: Tensor) -> torch.dtype:
        """Autocast's rules differ by device, so the layer's code is run on one row."""
        if self.norm.parameters_fit:
            first, count = self.norm.axis % x.ndim, len(self.norm.shape or (1,))
            whole = range(first, first + count)
            kept = 2 if self.norm.groups else 1  # torch refuses a group of one element.
            x = x[tuple([slice(None if axis in whole else kept) for axis in range(x.ndim)])]
        with torch.no_grad():
            dtype: torch.dtype = self.code(layer, x).dtype
        return dtype

    def _call(
        self,
        x: Tensor,
        weight: Any,
        bias: Any,
        activation: str | None,
        rounds: bool,
        out_dtype: Any,
    ) -> Any:
        norm = self.norm
        shape, begin = norm.shape or (x.shape[norm.axis],), norm.axis
        if self.reshapes:
            weight, bias = [p if p is None else p.reshape(shape) for p in (weight, bias)]
        if norm.groups:
            return group_norms.call(norm, x, weight, bias, activation, out_dtype)
        if not self.is_one_kernel:
            return self._call_then_scale(x, weight, bias, rounds, out_dtype)
        moves = norm.layout == "rows" and begin >= 0
        if moves:
            axes, last = list(range(begin, begin + len(shape))), list(range(-len(shape), 0))
            x = x.movedim(axes, last)
        is_usual = moves or (begin < 0 and (norm.layout != "like_input" or is_known_contiguous(x)))
        options = None if is_usual else begin, norm.weight_offset, rounds, out_dtype
        if activation is not None:
            attributes = (shape, norm.eps, activation, *options)
            y = run("layer_norm_gelu", (x, None, weight, bias), attributes)
        else:
            tensors = (x, None, weight, bias) if norm.centred else (x, None, weight)
            y = run(self.name, tensors, (shape, norm.eps, *options))
        if moves:
            return y.movedim(last, axes)
        return y if is_usual or norm.layout == "like_input" else y.contiguous()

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


def _copy_unsaved(tensors: tuple[Any, ...], saves: tuple[bool, ...], is_builtin: bool) -> Any:
    """Copies the inputs that our backward pass reads and the original code's does not.

    The model is free to change those in place, as in `x += f(norm(x))`.
    """
    x, weight, bias = tensors
    if not x.requires_grad:
        if not any(tensor is not None and tensor.requires_grad for tensor in tensors):
            return tensors
        saves = False, is_builtin and bias is not None, is_builtin
    elif not x.is_cpu and x.dtype != torch.float32 and _compat.is_autocast_enabled(x.device.type):
        # Autocast hands the layer's operators float32 copies of whatever is narrower.
        pairs = zip(tensors, saves, strict=True)
        saves = tuple([saved and t is not None and t.dtype == torch.float32 for t, saved in pairs])
    return (
        x if saves[0] else x.clone(),
        weight if saves[1] or weight is None else weight.clone(),
        bias if saves[2] or bias is None else bias.clone(),
    )


plan_of = ProbeCache(Plan)

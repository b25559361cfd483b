"""Makes swapped norm Cells, whose methods keep to the Python that the graph compiler reads."""

from collections.abc import Callable
from types import MethodType
from typing import Any, ClassVar, NamedTuple

import mindspore
from mindspore import Tensor, nn, ops

from jumar._core import check_guard
from jumar._operators.group_norm import MOST_GROUP_CHANNELS
from jumar._swap.assumptions import Guard
from jumar._swap.classes import Swapped, subclass, unswapped
from jumar._swap.norm import Norm
from jumar._swap.probing import ProbeCache
from jumar._swap.recognition import recognise_norm
from jumar._swap.refusal import RefusalError
from jumar._swap.snapshot import Snapshot
from jumar.mindspore import _compat
from jumar.mindspore._functions import group_norm, layer_norm, layer_norm_gelu, rms_norm
from jumar.mindspore._layers import (
    GroupNorm,
    LayerNorm,
    LayerNormGELU,
    RMSNorm,
    in_precision,
    normalise,
    precision_of,
)
from jumar.mindspore._swap.probing import SWITCHES, check_plain, snapshot_of


class Computed:
    """This is an attribute whose value a function gives.

    The graph compiler would try to compile a property. It reads this one as a constant.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __get__(self, cell: Any, cls: type | None = None) -> Any:
        return self if cell is None else self._function(cell)


class _Current:
    """This is the `construct` that a class has now, whatever patches it gets after the swap."""

    def __init__(self, owner: Any) -> None:
        self._owner = owner

    def __get__(self, cell: Any, cls: type | None = None) -> Any:
        return self._owner.construct if cell is None else MethodType(self._owner.construct, cell)


def _is_ordinary(tensor: Any) -> bool:
    """A subclass may give MindSpore's operators another meaning."""
    # MindSpore makes a class for its parameters at run time, which takes the module `abc`.
    packages = {cls.__module__.partition(".")[0] for cls in type(tensor).__mro__}
    return isinstance(tensor, Tensor) and packages <= {"mindspore", "abc", "builtins"}


class _Plan(NamedTuple):
    mixin: type["SwappedLayer"]
    norm: Norm
    guard: Guard
    parameter_shape: tuple[int, ...] | None
    optional_attributes: frozenset[str] = frozenset()


def _assumptions_hold(cell: Any) -> bool:
    plan = cell._jumar_plan
    parameters = check_guard(plan.guard, cell)
    # A recomputation matches saved tensors by their order, so it must not depend on our choice.
    if parameters is None or _compat.are_saved_tensors_hooked():
        return False
    present = [parameter for parameter in parameters if parameter is not None]
    return all(
        _is_ordinary(parameter)
        and plan.parameter_shape in (None, parameter.shape)
        and plan.optional_attributes.isdisjoint(vars(parameter))
        for parameter in present
    )


class SwappedLayer(Swapped):
    """A subclass says in `_jumar_takes(x)` whether its `_jumar_apply(x, approximate)` matches.

    Unless `approximate` is None, `_jumar_apply` adds a GELU, or for a GroupNorm the SiLU it names.
    """

    _jumar_norm: ClassVar[Norm]
    _jumar_holds = Computed(_assumptions_hold)

    @classmethod
    def _jumar_before_patch(cls, name: str, value: Any) -> Any:
        """`mock.patch` puts back what it found in this class's __dict__."""
        return cls._jumar_construct if isinstance(value, _Construct) else value  # type: ignore[attr-defined]

    def _jumar_takes(self: Any, x: Any) -> bool:
        return isinstance(x, Tensor) and _is_ordinary_input(x)


def _construct(self: Any, *args: Any, **kwargs: Any) -> Tensor:
    if len(args) + len(kwargs) == 1 and self._jumar_holds:
        x = args[0] if args else list(kwargs.values())[0]  # noqa: RUF015 (A graph has no `next`.)
        if self._jumar_takes(x):
            return self._jumar_apply(x, None)
    return self._jumar_construct(*args, **kwargs)


class _Construct(_Current):
    """This is our `construct`, while the Cell's original class still has the code that was probed.

    A patch that reads it from the class gets the original code, and so can wrap that.
    """

    def __get__(self, cell: Any, cls: type | None = None) -> Any:
        is_as_probed = cell is not None and self._owner.construct is cls._jumar_construct  # type: ignore[union-attr]
        return MethodType(_construct, cell) if is_as_probed else super().__get__(cell, cls)


class _SwappedLayerNorm(SwappedLayer):
    def _jumar_apply(self, x: Tensor, approximate: str | None) -> Tensor:
        return normalise(self, x, approximate)


class _SwappedMintLayerNorm(SwappedLayer):
    def _jumar_apply(self: Any, x: Tensor, approximate: str | None) -> Tensor:
        x, shape = in_precision(self, x), self.normalized_shape
        if approximate is None:
            return layer_norm(x, shape, self.weight, self.bias, self.eps)
        return layer_norm_gelu(x, shape, self.weight, self.bias, self.eps, approximate)


class _SwappedGroupNorm(SwappedLayer):
    def _jumar_takes(self: Any, x: Any) -> bool:
        if not (isinstance(x, Tensor) and _is_ordinary_input(x) and x.ndim >= 2):
            return False
        return self._jumar_parameters[0] is not None or x.shape[1] == self.num_channels

    def _jumar_apply(self: Any, x: Tensor, approximate: str | None) -> Tensor:
        weight_name, bias_name = self._jumar_parameters
        weight = None if weight_name is None else getattr(self, weight_name)
        bias = None if bias_name is None else getattr(self, bias_name)
        x = in_precision(self, x)
        return group_norm(x, self.num_groups, weight, bias, self.eps, activation=approximate)


class _SwappedByBehaviour(SwappedLayer):
    def _jumar_arithmetic(self: Any, x: Any) -> Any:
        dtype = None
        for name in self._jumar_parameters:
            if name is not None:
                dtype = precision_of(self) or getattr(self, name).dtype
        return _look_up(self._jumar_dtypes, precision_of(self) or x.dtype, dtype)

    def _jumar_takes(self: Any, x: Any) -> bool:
        if not (isinstance(x, Tensor) and _is_ordinary_input(x) and x.ndim in self._jumar_ranks):
            return False
        _, shape, axis, _, _ = self._jumar_formula
        if shape is not None and x.shape[axis:][: len(shape)] != shape:
            return False
        return self._jumar_arithmetic(x) is not None

    def _jumar_apply(self: Any, x: Tensor, approximate: str | None) -> Tensor:
        arithmetic = self._jumar_arithmetic(x)
        x = in_precision(self, x)
        centred, shape, axis, eps, offset = self._jumar_formula
        shape = x.shape[axis:][:1] if shape is None else shape
        weight_name, bias_name = self._jumar_parameters
        weight = None if weight_name is None else getattr(self, weight_name).reshape(shape)
        bias = None if bias_name is None else getattr(self, bias_name).reshape(shape)
        if self._jumar_groups:
            wide = x if arithmetic[0] == x.dtype else ops.cast(x, mindspore.float32)
            y = group_norm(wide, self._jumar_groups, weight, bias, eps, activation=approximate)
            return ops.cast(y, arithmetic[0])
        options = {
            "begin_dim": axis,
            "weight_offset": offset,
            "round_before_weight": arithmetic[1],
            "out_dtype": arithmetic[0],
        }
        if not centred:
            return rms_norm(x, shape, weight, eps, **options)
        if approximate is None:
            return layer_norm(x, shape, weight, bias, eps, **options)
        return layer_norm_gelu(x, shape, weight, bias, eps, approximate, **options)


@ops.constexpr(check=False)
def _is_ordinary_input(x: Any) -> bool:
    """A graph passes None for a tensor whose value is not yet known."""
    return x is None or _is_ordinary(x)


@ops.constexpr(check=False)
def _look_up(table: Any, x_dtype: Any, parameter_dtype: Any) -> Any:
    key = str(x_dtype).lower(), parameter_dtype and str(parameter_dtype).lower()
    found = dict(table).get(key)
    return found and (getattr(mindspore, found[0]), found[1])


# amp's level O1 would rewrite the source that it finds under the class's name, which is not ours.
_compat.keep_from_rewriting(SwappedLayer)

# nn.LayerNorm computes with the primitive that it made from these, and our operator reads them
# directly.
_PRIMITIVES_ARGUMENTS = ("begin_norm_axis", "begin_params_axis", "epsilon")
_GROUP_NORM = "GroupNorm.construct"
# Each other built-in layer has its mixin, its parameters, and the settings that it reads.
_BUILTIN = {
    "LayerNorm.construct": (
        _SwappedLayerNorm,
        ("gamma", "beta"),
        ("normalized_shape", "layer_norm", *_PRIMITIVES_ARGUMENTS),
    ),
    "LayerNormExt.construct": (
        _SwappedMintLayerNorm,
        ("weight", "bias"),
        ("normalized_shape", "eps"),
    ),
}


def _builtin_group_plan(snapshot: Snapshot) -> _Plan | None:
    """`nn` and `mint.nn` each have one, and both compute in a helper method."""
    settings, tensors = dict(snapshot.settings), dict(snapshot.shapes)
    parameters = ("gamma", "beta") if "gamma" in tensors else ("weight", "bias")
    groups, channels = settings.get("num_groups"), settings.get("num_channels")
    if not (type(groups) is type(channels) is int and channels <= groups * MOST_GROUP_CHANNELS):
        return None
    snapshot.assume_attribute("_cal_output")
    is_plain = snapshot.assume_plain(parameters, ("num_groups", "num_channels", "eps"))
    if not (is_plain and snapshot.builtin_name()):
        return None
    weight, bias = (name if name in tensors else None for name in parameters)
    norm = Norm(True, (channels,), 1, weight, bias, groups=groups)
    return _Plan(_SwappedGroupNorm, norm, snapshot.assumptions.guard(weight, bias), None)


def _builtin_plan(snapshot: Snapshot) -> _Plan | None:
    """Recognises MindSpore's layers by their unpatched code. Not all of them run on the CPU."""
    if snapshot.builtin_name() == _GROUP_NORM:
        return _builtin_group_plan(snapshot)
    if snapshot.builtin_name() not in _BUILTIN:
        return None
    mixin, parameters, settings = _BUILTIN[snapshot.builtin_name()]
    values, tensors = dict((*snapshot.settings, *snapshot.operations)), dict(snapshot.shapes)
    primitive = values.get("layer_norm")
    is_as_made = mixin is _SwappedMintLayerNorm or (
        type(primitive) is ops.LayerNorm
        and all(getattr(primitive, name) == values.get(name) for name in _PRIMITIVES_ARGUMENTS)
    )
    if not (is_as_made and snapshot.assume_plain(parameters, settings)):
        return None
    guard = snapshot.assumptions.guard(*(name for name in parameters if name in tensors))
    return _Plan(mixin, Norm(True, None, -1), guard, None)


def _examine(snapshot: Snapshot) -> _Plan:
    if plan := _builtin_plan(snapshot):
        return plan
    if hasattr(snapshot.code, "__wrapped__") and "jit" in snapshot.code.__globals__:
        raise RefusalError("has a construct that is compiled by itself, which cannot be probed")
    is_in_mindspore = snapshot.code.__globals__.get("__name__", "").startswith("mindspore.")
    if is_in_mindspore and snapshot.code.__qualname__ not in (*_BUILTIN, _GROUP_NORM):
        raise RefusalError("computes no LayerNorm, RMSNorm or GroupNorm")
    norm = recognise_norm(snapshot)
    snapshot.assumptions.refuse_names(SWITCHES)
    # MindSpore has no way to watch a Cell's calls, so a branch on a size is judged by its code.
    if snapshot.assumptions.may_compare_sizes:
        raise RefusalError("may branch on its input's size")
    if not norm.is_one_kernel:
        raise RefusalError("applies its parameters in a way that no kernel does")
    guard = snapshot.assumptions.guard(norm.weight, norm.bias)
    shape = snapshot.shapes[0][1] if snapshot.shapes else None
    return _Plan(
        _SwappedByBehaviour, norm, guard, shape, snapshot.assumptions.optional_attributes()
    )


_plan_of = ProbeCache(_examine)


def norm_class(cell: nn.Cell) -> type:
    cls: Any = unswapped(type(cell))
    if isinstance(cell, (GroupNorm, LayerNorm, LayerNormGELU, RMSNorm)):
        raise RefusalError("is already Jumar's")
    check_plain(cell)
    plan = _plan_of(cell, snapshot_of(cell))
    norm = plan.norm
    # In a graph, `super()` in the Cell's original code means whatever follows the swapped class. So
    # the next class in line hands over the `construct` that `super()` would have found.
    next_in_line = type("Swapped", (plan.mixin,), {"construct": _Current(super(cls, cls))})
    return subclass(
        next_in_line,
        cls,
        construct=_Construct(cls),
        _jumar_construct=cls.construct,
        _jumar_plan=plan,
        _jumar_norm=norm,
        # A graph can read only tuples of constants.
        _jumar_formula=(norm.centred, norm.shape, norm.axis, norm.eps, norm.weight_offset),
        _jumar_parameters=(norm.weight, norm.bias),
        _jumar_groups=norm.groups,
        _jumar_ranks=norm.ranks,
        _jumar_dtypes=tuple((key, tuple(value)) for key, value in norm.arithmetic.items()),
    )


def has_our_construct(cell: Any) -> bool:
    """Is false if somebody has restored the Cell, or has derived a class from ours."""
    return "_jumar_plan" in vars(type(cell))

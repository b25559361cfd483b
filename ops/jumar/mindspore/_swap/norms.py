"""Swapped norm Cells. Their methods keep to the Python that MindSpore's graph compiler reads."""

from typing import Any, ClassVar

import mindspore
from mindspore import Tensor, mint, nn, ops

from jumar._swap.classes import Swapped, become, subclass, unswapped
from jumar._swap.norm import Norm
from jumar._swap.recognition import recognise_norm
from jumar._swap.subject import RefusalError
from jumar.mindspore import _compat
from jumar.mindspore._functions import layer_norm, layer_norm_gelu, rms_norm
from jumar.mindspore._layers import (
    LayerNorm,
    LayerNormGELU,
    RMSNorm,
    in_precision,
    normalise,
    precision_of,
)
from jumar.mindspore._swap.probing import subject_of


class SwappedLayer(Swapped):
    """Each has `_jumar_apply(x, approximate)`, which goes on to GELU unless that is None."""

    _jumar_norm: ClassVar[Norm]

    def _jumar_reconsider(self) -> None:
        if unswapped(type(self)) is not type(self):
            try:
                become(self, norm_class(self))
            except RefusalError:
                become(self, self._jumar_original)


class _SwappedLayerNorm(SwappedLayer):
    _jumar_norm = Norm(True, None, -1)

    def _jumar_apply(self, x: Tensor, approximate: str | None) -> Tensor:
        return normalise(self, x, approximate)

    def construct(self, input_x: Tensor) -> Tensor:
        return self._jumar_apply(input_x, None)


class _SwappedMintLayerNorm(SwappedLayer):
    _jumar_norm = Norm(True, None, -1)

    def _jumar_apply(self: Any, x: Tensor, approximate: str | None) -> Tensor:
        x, shape = in_precision(self, x), self.normalized_shape
        if approximate is None:
            return layer_norm(x, shape, self.weight, self.bias, self.eps)
        return layer_norm_gelu(x, shape, self.weight, self.bias, self.eps, approximate)

    def construct(self, input: Tensor) -> Tensor:
        return self._jumar_apply(input, None)


class _SwappedByBehaviour(SwappedLayer):
    """A call that is not known to match takes the Cell's own code, `_jumar_construct`."""

    def _jumar_arithmetic(self: Any, x: Any) -> Any:
        if not isinstance(x, Tensor) or x.ndim not in self._jumar_ranks:
            return None
        _, shape, axis, _, _ = self._jumar_formula
        if shape is not None and x.shape[axis:][: len(shape)] != shape:
            return None
        for name, value in self._jumar_settings:
            if getattr(self, name, None) != value:
                return None
        dtype = None
        for name in self._jumar_parameters:
            if name is not None:
                dtype = precision_of(self) or getattr(self, name).dtype
        return _look_up(self._jumar_dtypes, precision_of(self) or x.dtype, dtype)

    def _jumar_apply(self: Any, x: Tensor, approximate: str | None) -> Tensor:
        arithmetic = self._jumar_arithmetic(x)
        if arithmetic is None:
            y = self._jumar_construct(x)
            return y if approximate is None else ops.gelu(y, approximate)
        x = in_precision(self, x)
        centred, shape, axis, eps, offset = self._jumar_formula
        shape = x.shape[axis:][:1] if shape is None else shape
        weight_name, bias_name = self._jumar_parameters
        weight = None if weight_name is None else getattr(self, weight_name).reshape(shape)
        bias = None if bias_name is None else getattr(self, bias_name).reshape(shape)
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

    def construct(self: Any, *args: Any, **kwargs: Any) -> Tensor:
        if len(args) + len(kwargs) != 1:
            return self._jumar_construct(*args, **kwargs)
        return self._jumar_apply(args[0] if args else list(kwargs.values())[0], None)  # noqa: RUF015


@ops.constexpr(check=False)
def _look_up(table: Any, x_dtype: Any, parameter_dtype: Any) -> Any:
    key = str(x_dtype).lower(), parameter_dtype and str(parameter_dtype).lower()
    found = dict(table).get(key)
    return found and (getattr(mindspore, found[0]), found[1])


_KNOWN = {
    nn.LayerNorm.construct: _SwappedLayerNorm,
    mint.nn.LayerNorm.construct: _SwappedMintLayerNorm,
}

# amp's level O1 would rewrite the source that it finds under the class's name, which is not ours.
_compat.keep_from_rewriting(SwappedLayer)


def check_plain(cell: nn.Cell) -> None:
    """Whether the class's `construct` is all that there is to the Cell."""
    if "construct" in vars(cell):
        raise RefusalError("has had its construct replaced")
    if cell.has_bprop:
        raise RefusalError("has a gradient of its own")


def norm_class(cell: Any) -> type:
    cls: Any = unswapped(type(cell))
    if isinstance(cell, (LayerNorm, LayerNormGELU, RMSNorm)):
        raise RefusalError("is already Jumar's")
    check_plain(cell)
    if cls.construct in _KNOWN:
        return subclass(_KNOWN[cls.construct], cls)
    if getattr(cls.construct, "__module__", "").startswith("mindspore."):
        raise RefusalError("computes neither LayerNorm nor RMSNorm")
    subject = subject_of(cell)
    norm = recognise_norm(subject)
    if not norm.is_one_kernel:
        raise RefusalError("applies its parameters in a way that no kernel does")
    is_constant = (type(None), int, float, str, mindspore.Type)
    # In a graph, `super()` in the Cell's own code means whatever follows the swapped class.
    follower = type("Swapped", (_SwappedByBehaviour,), {"construct": super(cls, cls).construct})
    return subclass(
        follower,
        cls,
        construct=_SwappedByBehaviour.construct,
        _jumar_norm=norm,
        _jumar_construct=cls.construct,
        # A graph can read only tuples of constants.
        _jumar_formula=(norm.centred, norm.shape, norm.axis, norm.eps, norm.weight_offset),
        _jumar_parameters=(norm.weight, norm.bias),
        _jumar_ranks=norm.ranks,
        _jumar_dtypes=tuple((key, tuple(value)) for key, value in norm.arithmetic.items()),
        _jumar_settings=(
            *(pair for pair in subject.settings if isinstance(pair[1], is_constant)),
            *((name, None) for name in norm.absent),
        ),
    )

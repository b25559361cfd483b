"""Describes what a recognised layer computes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jumar._operators import OPERATORS, Operator

# A result is laid out in memory as the input is, with the normalised axes last, or contiguously.
# With "channels_last" it is contiguous, unless the input is in torch's format of that name.
Layout = Literal["like_input", "rows", "contiguous", "channels_last"]


class Arithmetic(NamedTuple):
    out_dtype: str | None  # None stands for the operator's default.
    round_before_weight: bool


@dataclass(frozen=True)
class Norm:
    centred: bool
    shape: tuple[int, ...] | None  # None stands for one axis of any size.
    axis: int  # This is the first normalised axis. It is negative if they are the last axes.
    weight: str | None = None  # This and `bias` are the parameters' names.
    bias: str | None = None
    eps: float | None = 0.0
    weight_offset: float = 0.0
    # This says whether the parameters have the normalised shape, but for axes of size 1.
    parameters_fit: bool = True
    layout: Layout = "contiguous"
    # Unless this is 0, the layer is a GroupNorm, and `shape` and `axis` are its channels'.
    groups: int = 0
    # The layer is known to compute this only at these ranks (None stands for all), and for these
    # dtypes of the input and the parameters.
    ranks: tuple[int, ...] | None = None
    arithmetic: Mapping[tuple[str, str | None], Arithmetic] = field(
        default_factory=dict, hash=False
    )

    @property
    def operator(self) -> Operator:
        if self.groups:
            return OPERATORS["group_norm"]
        return OPERATORS["layer_norm" if self.centred else "rms_norm"]

    @property
    def is_one_kernel(self) -> bool:
        """Is false for a weight per head or an RMSNorm's bias, which the framework must apply."""
        return self.parameters_fit and (self.centred or self.bias is None)

    def fuses_with(self, activation: str) -> bool:
        """Takes "silu", or a GELU's `approximate`."""
        return self.centred and self.is_one_kernel and (activation == "silu") == bool(self.groups)

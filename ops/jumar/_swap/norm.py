"""What a recognised layer computes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from jumar._operators import OPERATORS, Operator

# A result is laid out in memory as the input is, with the normalised axes last, or contiguously.
Layout = Literal["kept", "rows", "contiguous"]


class Arithmetic(NamedTuple):
    out_dtype: str | None  # None is the operator's default
    round_before_weight: bool


@dataclass(frozen=True)
class Norm:
    centred: bool
    shape: tuple[int, ...] | None  # None is one axis of any size
    axis: int  # the first normalised one; negative if they are the last
    weight: str | None = None  # the parameters' names
    bias: str | None = None
    eps: float | None = 0.0
    weight_offset: float = 0.0
    # Whether the parameters have the normalised shape, but for axes of size 1.
    parameters_fit: bool = True
    layout: Layout = "contiguous"
    # It is known to compute this only at these ranks (None is all), and for these dtypes of the
    # input and the parameters.
    ranks: tuple[int, ...] | None = None
    arithmetic: Mapping[tuple[str, str | None], Arithmetic] = field(
        default_factory=dict, hash=False
    )

    @property
    def operator(self) -> Operator:
        return OPERATORS["layer_norm" if self.centred else "rms_norm"]

    @property
    def is_one_kernel(self) -> bool:
        """Otherwise the framework applies the parameters: one for each head, or RMSNorm's bias."""
        return self.parameters_fit and (self.centred or self.bias is None)

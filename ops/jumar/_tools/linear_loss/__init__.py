"""Lets `check`, `bench` and `profile` take `linear_cross_entropy`.

It has no kernel of its own, and so no declaration from which those commands could derive a call.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from jumar._operators.cross_entropy import CROSS_ENTROPY
from jumar._operators.declaration import Options
from jumar._tools.output import CommandError
from jumar._verify.cases import Case

NAME = "linear_cross_entropy"


@dataclass(frozen=True)
class LinearLossCase:
    shape: tuple[int, ...]  # These are the tokens, the width and the classes.
    dtype: str
    options: Options = ()
    name = NAME

    def __post_init__(self) -> None:
        if len(self.shape) != 3:
            raise CommandError(
                f"{NAME} takes a shape as TOKENSxWIDTHxCLASSES, such as 1024x576x49152, "
                f"got {self.shape_text}"
            )
        known = [attribute.name for attribute in CROSS_ENTROPY.attributes]
        if unknown := sorted(dict(self.options).keys() - set(known)):
            raise CommandError(f"{NAME} has no option {unknown[0]}, only {', '.join(known)}")
        try:
            hash(self.loss_of(1).attributes)
        except (TypeError, ValueError) as error:
            raise CommandError(f"{self}: {error}") from error

    @property
    def label(self) -> str:
        return f"linear_{self.loss_of(1).label}"

    @property
    def shape_text(self) -> str:
        return "x".join(map(str, self.shape))

    @property
    def has_bfloat16(self) -> bool:
        return self.dtype == "bfloat16"

    def __str__(self) -> str:
        return f"{self.label} {self.shape_text} {self.dtype}"

    def loss_of(self, rows: int) -> Case:
        """Returns the kernel's call for a chunk of so many rows."""
        return Case(CROSS_ENTROPY, (rows, self.shape[-1]), self.dtype, self.options)


def cases(
    shapes: Sequence[tuple[int, ...]], dtypes: Sequence[str], variants: Sequence[Options] = ((),)
) -> list[LinearLossCase]:
    return [LinearLossCase(s, d, options) for options in variants for s in shapes for d in dtypes]

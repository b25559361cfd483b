"""Holds the figures of `jumar.estimate`, and prints them."""

import textwrap
from dataclasses import astuple, dataclass

from jumar._tools.timing.chips import ATTENTION_SHARE, PRODUCT_SHARE, caveat

NORMS, GLUS, ROTARY, LOSS = "norms", "GLUs", "rotary", "loss"
PRODUCTS, ATTENTION, OTHER, TOTAL = "matrix products", "attention", "other", "total"
KINDS = NORMS, GLUS, ROTARY, LOSS, PRODUCTS, ATTENTION, OTHER


@dataclass(frozen=True)
class Cost:
    calls: int = 0  # This counts the model's calls of a site, and is 0 for the other kinds.
    launches: int = 0
    bytes_moved: int = 0
    time_us: float = 0
    saved_bytes: int = 0  # The backward pass needs these, apart from the parameters.

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def _cells(kind: str, before: Cost, after: Cost) -> list[str]:
    return [
        kind,
        str(after.calls or ""),
        f"{before.launches} / {after.launches}",
        f"{before.bytes_moved / 2**20:.0f} / {after.bytes_moved / 2**20:.0f}",
        f"{before.time_us / 1e3:.2f} / {after.time_us / 1e3:.2f}",
        f"{before.saved_bytes / 2**20:.0f} / {after.saved_bytes / 2**20:.0f}",
    ]


@dataclass(frozen=True, repr=False)
class Estimate:
    """Gives the modelled cost of each kind of work in a call, and the "total", as a table."""

    chip: str
    unswapped: dict[str, Cost]
    swapped: dict[str, Cost]
    not_modelled: tuple[str, ...]  # These operators count only as a copy of their bytes.

    @property
    def speedup(self) -> float:
        after = self.swapped[TOTAL].time_us
        return self.unswapped[TOTAL].time_us / after if after else 1.0

    def __repr__(self) -> str:
        rows = [["", "Calls", "Launches", "Moved, MiB", "Time, ms", "Saved, MiB"]]
        for kind, before in self.unswapped.items():
            if before != Cost() or self.swapped[kind] != Cost():
                rows.append(_cells(kind, before, self.swapped[kind]))
        if not self.unswapped[TOTAL].saved_bytes:
            rows = [row[:-1] for row in rows]
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        notes = [
            caveat(),
            f"Matrix products are assumed to reach {PRODUCT_SHARE:.0%} of the chip's peak, and "
            f"attention {ATTENTION_SHARE:.0%}, unless memory is their limit. torch's other "
            "operators count as the fastest copy of their bytes. The host's time to launch, "
            "communication, the optimiser and data that stay in L2 are left out.",
        ]
        if self.not_modelled:
            notes.append(f"These may well take longer than a copy: {', '.join(self.not_modelled)}.")
        return "\n".join(
            [
                f"Unswapped / swapped on the {self.chip}: {self.speedup:.2f}x as fast, modelled",
                *("  ".join([r[0].ljust(first), *map(str.rjust, r[1:], widths)]) for r in rows),
                *(textwrap.fill(note, 96) for note in notes),
            ]
        )

"""Holds what a launch gives back."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from jumar._tools.timing.chips import caveat


@dataclass(frozen=True, repr=False)
class Fault:
    """A mistake in a kernel. `file`, `line` and `core` are None if no one call made it."""

    message: str
    check: str
    file: str | None = None
    line: int | None = None
    core: int | None = None

    def __repr__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Profile:
    """A launch's time in the timing model, with cold caches. It is not a measurement.

    `pipe_busy` gives the share of that time for which each pipe of the average core works.
    `untimed` names the calls that the model has no figure for, and so counts too little for.
    """

    time_us: float
    pipe_busy: dict[str, float]
    ub_bytes: int
    loaded_bytes: int
    stored_bytes: int
    untimed: tuple[str, ...]

    def __str__(self) -> str:
        shares = ", ".join(f"{pipe} {share:.0%}" for pipe, share in self.pipe_busy.items())
        lines = [
            f"{self.time_us:.2f} us modelled. The pipes are busy for: {shares}.",
            f"It loads {self.loaded_bytes:,} bytes and stores {self.stored_bytes:,}, "
            f"with {self.ub_bytes:,} bytes of UB.",
        ]
        if self.untimed:
            lines.append(f"That leaves out the time of: {', '.join(self.untimed)}.")
        return "\n".join([*lines, caveat()])


@dataclass(frozen=True)
class Run:
    """`results` has an array for each `Out` and `InOut`, in order.

    The kernel runs on after a fault if it can. If it cannot, the results are as it left them, and
    `profile` is None.
    """

    results: tuple[NDArray[Any], ...]
    faults: list[Fault]
    profile: Profile | None

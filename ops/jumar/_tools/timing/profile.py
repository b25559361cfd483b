"""Works out where a call's modelled time goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jumar import _core
from jumar._tools.timing.chips import Figures
from jumar._tools.timing.model import plan_of, roofline_us
from jumar._verify.cases import Case

PIPES = ("scalar", "vector", "load", "store")
# These cover every core of a call of some megabytes, and Perfetto still opens them quickly.
_TIMELINE_STEPS = 200_000


class Span(NamedTuple):
    launch: int
    core: int
    pipe: int  # This is an index into PIPES.
    start_ns: float
    end_ns: float
    name: str
    file: str
    line: int


@dataclass(frozen=True)
class LaunchProfile:
    """Shares are of the launch's time, and for a pipe they are those of the average core."""

    kernel: str
    time_us: float
    cores: int
    tile: tuple[int, int] | None
    knobs: dict[str, int]  # A custom operator's tiling asked for these.
    ub_bytes: int
    loaded_bytes: int
    stored_bytes: int
    copies: int
    vector_instructions: int
    pipe_busy: dict[str, float]
    vector_startup: float  # This and the next are part of the vector pipe's share.
    vector_conflicts: float
    core_busy: float  # A core is busy from a block's start to its end.
    setup: float  # The scalar unit reads arguments, opens its TPipe and fetches code.
    hbm_busy: float


@dataclass(frozen=True)
class Profile:
    time_us: float
    roofline_us: float
    variant: str
    least_bytes: int  # This counts each input and each output once.
    launches: list[LaunchProfile]
    timeline: list[Span]

    @property
    def roofline_share(self) -> float:
        return self.roofline_us / self.time_us


def _launch_profile(planned: dict[str, Any], timed: dict[str, Any]) -> LaunchProfile:
    core_ns = timed["time_ns"] * planned["cores"]
    return LaunchProfile(
        kernel=planned["kernel"],
        time_us=timed["time_ns"] / 1e3,
        cores=planned["cores"],
        tile=planned.get("tile"),
        knobs=planned.get("knobs", {}),
        ub_bytes=timed["ub_bytes"],
        loaded_bytes=timed["loaded_bytes"],
        stored_bytes=timed["stored_bytes"],
        copies=timed["copies"],
        vector_instructions=timed["vector_instructions"],
        pipe_busy={pipe: ns / core_ns for pipe, ns in zip(PIPES, timed["busy_ns"], strict=True)},
        vector_startup=timed["vector_startup_ns"] / core_ns,
        vector_conflicts=timed["vector_conflict_ns"] / core_ns,
        core_busy=timed["block_ns"] / core_ns,
        setup=timed["setup_ns"] / core_ns,
        hbm_busy=timed["hbm_busy_ns"] / timed["time_ns"],
    )


def profile(
    case: Case,
    backward: bool,
    chip: Figures,
    *,
    warm: bool = False,
    timeline: bool = False,
    tuning: str | None = None,
    chip_name: str = "",
) -> Profile:
    plan = plan_of(case, backward, int(chip["cores"]), tuning, chip=chip_name)
    conditions = _core.Conditions(
        warm=warm,
        write_back=not warm,
        code_is_cached=warm,
        timeline_steps=_TIMELINE_STEPS * timeline,
    )
    timing = plan.replay(chip, conditions)
    return Profile(
        time_us=timing["time_ns"] / 1e3,
        roofline_us=roofline_us(plan, chip, conditions),
        variant=plan.variant,
        least_bytes=sum(plan.traffic),
        launches=list(map(_launch_profile, plan.launches, timing["launches"])),
        timeline=[Span(*span) for span in timing["timeline"]],
    )


def in_turn(profiles: Sequence[Profile]) -> Profile:
    """Returns the profile of calls that run one after another."""
    total, *others = profiles
    for each in others:
        start_ns, first = total.time_us * 1e3, len(total.launches)
        later = [
            s._replace(
                launch=first + s.launch, start_ns=start_ns + s.start_ns, end_ns=start_ns + s.end_ns
            )
            for s in each.timeline
        ]
        total = Profile(
            time_us=total.time_us + each.time_us,
            roofline_us=total.roofline_us + each.roofline_us,
            variant=total.variant,
            least_bytes=total.least_bytes + each.least_bytes,
            launches=total.launches + each.launches,
            timeline=total.timeline + later,
        )
    return total

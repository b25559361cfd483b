"""Names a profile's bottleneck in plain words, and suggests what to try."""

from typing import NamedTuple

from jumar._tools.timing.chips import Figures
from jumar._tools.timing.profile import LaunchProfile, Profile


class Advice(NamedTuple):
    limit: str  # It is "launch", "memory", "cores", "vector" or "copies".
    bottleneck: str
    suggestion: str


def _memory(profile: Profile, launch: LaunchProfile, chip: Figures) -> Advice:
    moved = sum(each.hbm_busy * each.time_us for each in profile.launches) * 1e3
    excess = moved * chip["hbm_gb_per_s"] / profile.least_bytes - 1
    bottleneck = f"Memory bandwidth: HBM is busy for {launch.hbm_busy:.0%} of the time."
    if excess > 0.1:
        return Advice(
            "memory",
            f"{bottleneck} It works {excess:.0%} longer than the tensors' bytes need, on copies "
            "that straddle its 512-byte lines or on data that is read again.",
            "Make each row a multiple of 512 bytes, if the model allows.",
        )
    return Advice(
        "memory",
        bottleneck,
        "Only fewer bytes help: a 16-bit type, or a fused operator in place of this and the next.",
    )


def _vector(profile: Profile, launch: LaunchProfile) -> Advice:
    busy = launch.pipe_busy["vector"]
    suggestion = "Run `jumar tune`. It cannot save arithmetic, but may find larger tiles."
    if profile.variant.startswith(("long", "split")):
        suggestion = "A line does not fit one core's UB, so it is read twice. Run `jumar tune`."
    elif launch.tile and launch.tile[1] < 64:
        suggestion = "Rows of under 64 elements leave lanes idle. Use longer ones, if you can."
    return Advice(
        "vector",
        f"The vector pipe, which is busy for {busy:.0%} of the time. Of that, "
        f"{launch.vector_startup / busy:.0%} goes on starting instructions and "
        f"{launch.vector_conflicts / busy:.0%} on bank conflicts.",
        suggestion,
    )


def advise(profile: Profile, chip: Figures) -> Advice:
    """Returns the advice for the profile's longest launch."""
    launch = max(profile.launches, key=lambda each: each.time_us)
    vector = launch.pipe_busy["vector"]
    starting = 1 - launch.core_busy + launch.setup
    if starting > max(vector, launch.hbm_busy):
        return Advice(
            "launch",
            f"Starting and ending the kernel: the average core spends {starting:.0%} of the time "
            "waiting to start, setting up, fetching its code or already done.",
            "Give each call more rows, or use a fused operator in place of this and the next.",
        )
    if launch.hbm_busy >= max(vector, 0.6):
        return _memory(profile, launch, chip)
    if launch.cores <= chip["cores"] / 2 and launch.time_us > 10:
        return Advice(
            "cores",
            f"Only {launch.cores} of the {chip['cores']:.0f} cores have work.",
            "Give each call more lines, or put the reduced axis last.",
        )
    if vector >= max(launch.pipe_busy["load"], launch.pipe_busy["store"], 0.4):
        return _vector(profile, launch)
    average = (launch.loaded_bytes + launch.stored_bytes) // max(launch.copies, 1)
    return Advice(
        "copies",
        f"Waiting for copies, which average {average} bytes, while HBM is busy for "
        f"{launch.hbm_busy:.0%} of the time.",
        "Move more bytes in each copy, above all in the smallest ones. `jumar tune` may also find "
        "a gain in the number of cores or buffers.",
    )

"""Tunes one call, and saves the result only if it is faster and right."""

from dataclasses import dataclass, field
from pathlib import Path

from jumar import _core
from jumar._tools.timing import tuning_file
from jumar._tools.timing.evaluators import Evaluator
from jumar._tools.timing.model import plan_of
from jumar._tools.timing.search import search
from jumar._tools.timing.tuning_file import MEASURED, Entries, text_of
from jumar._verify.cases import Case


@dataclass(frozen=True)
class Outcome:
    case: str
    # This is "stored", "kept" (no change), "refused" (a wrong result) or "found" (a dry run).
    action: str
    before_us: float  # This is the time with the file as it was.
    default_us: float
    best_us: float
    variant: str
    tried: int
    entries: Entries
    faults: list[str] = field(default_factory=list)


def tune(case: Case, backward: bool, evaluator: Evaluator, path: Path | None) -> Outcome:
    """Stores the best tiling in the file at `path`. Without one, it only reports."""

    def plan_with(entries: Entries) -> _core.Plan:
        return plan_of(case, backward, evaluator.cores, text_of(entries), chip=evaluator.chip)

    def for_any_chip(key: str) -> str:
        return f"{evaluator.cores}-cores {key.partition(' ')[2]}"

    timer = evaluator.timer(case, backward)
    found = search(case, backward, evaluator.cores, timer, evaluator.margin, evaluator.chip)
    stored = tuning_file.read(path) if path else {}
    keys = plan_with(stored).keys
    # An entry by core count may serve other chips, so an empty one overrides it and it stays.
    added: Entries = {
        key: {} for key in plan_with(found.entries).keys if for_any_chip(key) in stored
    }
    added |= found.entries
    proposed = {key: knobs for key, knobs in stored.items() if key not in keys} | added
    # Both are timed afresh, because the best of many tries on a device is partly luck.
    before_us, best_us = timer(text_of(stored)), timer(text_of(proposed))

    action, faults = "kept", []
    in_use = {key if key in stored else for_any_chip(key) for key in keys}
    outranked = path and evaluator.basis != MEASURED and tuning_file.measured_keys(path) & in_use
    if best_us < before_us * (1 - evaluator.margin) and not outranked:
        faults = evaluator.faults(case, text_of(proposed))
        action = "refused" if faults else "stored" if path else "found"
    if path and action == "stored":
        comment = (
            f"{evaluator.basis} on the {evaluator.chip}: {best_us:.2f} us, "
            f"and by default {found.default_us:.2f}"
        )
        tuning_file.update(path, keys, added, comment)
    variant = plan_with(proposed).variant
    label = f"{case}{' backward' * backward}"
    return Outcome(
        label,
        action,
        before_us,
        found.default_us,
        best_us,
        variant,
        found.tried,
        found.entries,
        faults,
    )

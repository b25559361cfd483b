"""Swaps the models of a program that is not edited. `jumar run` sets this up in each Python."""

import json
import os
import threading

from jumar._runtime.notice import notify
from jumar._swap import swap_for_run

# This holds the exclusions, as a JSON list.
VARIABLE = "JUMAR_RUN_EXCLUDE"
# This is not empty if torch models have their heads fused with their losses.
FUSE_LOSS_VARIABLE = "JUMAR_RUN_FUSE_LOSS"

_printed: set[str] = set()
_printing = threading.Lock()


def swap_and_report(model: object, layer_classes: set[type], fuse_loss: bool = False) -> None:
    """Swaps a model and prints the report. On a command line, an exclusion may name a class."""
    names = json.loads(os.environ.get(VARIABLE, "[]"))
    classes = [base for cls in layer_classes for base in cls.__mro__ if base.__name__ in names]
    report = swap_for_run(model, [*names, *classes], fuse_loss)
    # Every process of a distributed job has the same models, so only the first prints.
    rank = os.environ.get("RANK") or os.environ.get("RANK_ID") or os.environ.get("MS_NODE_ID")
    is_first = "is already swapped" not in report.skipped.values()
    has_changed = any((report.swapped, report.glus, report.rotaries, report.losses))
    is_news = has_changed or (is_first and (report.left or report.skipped))
    if is_news and rank in (None, "0"):
        with _printing:
            if (text := f"{type(model).__name__}: {report}") not in _printed:
                _printed.add(text)
                notify(text)

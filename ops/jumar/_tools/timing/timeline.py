"""Writes a profile's timeline for Perfetto, or draws it as a picture."""

import json
from pathlib import Path
from typing import Any

from jumar._tools.timing.profile import PIPES, Profile, Span

_COLOURS = ("tab:gray", "tab:orange", "tab:blue", "tab:green")


def write_trace(profile: Profile, title: str, path: Path) -> None:
    """Writes the Trace Event format, with a process for each core, and a thread for each pipe."""
    events: list[dict[str, Any]] = []
    for core in sorted({span.core for span in profile.timeline}):
        name = {"ph": "M", "pid": core + 1}
        events.append(name | {"name": "process_name", "args": {"name": f"core {core}, modelled"}})
        events += [
            name | {"name": "thread_name", "tid": index + 1, "args": {"name": pipe}}
            for index, pipe in enumerate(PIPES)
        ]
    events += [
        {
            "ph": "X",
            "name": span.name,
            "pid": span.core + 1,
            "tid": span.pipe + 1,
            # These are whole nanoseconds, or rounding would make neighbours overlap.
            "ts": round(span.start_ns) / 1e3,
            "dur": (round(span.end_ns) - round(span.start_ns)) / 1e3,
            "args": {
                "kernel": profile.launches[span.launch].kernel,
                "source": f"{span.file}:{span.line}",
            },
        }
        for span in profile.timeline
    ]
    trace = {"traceEvents": events, "displayTimeUnit": "ns", "otherData": {"title": title}}
    path.write_text(json.dumps(trace))


def plot(profile: Profile, title: str, path: Path) -> None:
    """Draws the first core, and the last to finish."""
    from matplotlib.figure import Figure

    longest = max(range(len(profile.launches)), key=lambda k: profile.launches[k].time_us)
    last: Span = max((s for s in profile.timeline if s.launch == longest), key=lambda s: s.end_ns)
    cores = sorted({0, last.core})
    figure = Figure(figsize=(10, 1.2 + 1.3 * len(cores)), layout="constrained")
    for axes, core in zip(figure.subplots(len(cores), squeeze=False)[:, 0], cores, strict=True):
        for pipe, colour in enumerate(_COLOURS):
            bars = [
                (span.start_ns / 1e3, (span.end_ns - span.start_ns) / 1e3)
                for span in profile.timeline
                if (span.core, span.pipe) == (core, pipe)
            ]
            edge = 0.3 if len(bars) < 300 else 0
            axes.broken_barh(bars, (pipe - 0.4, 0.8), color=colour, ec="white", linewidth=edge)
        axes.axvline(profile.roofline_us, color="black", linewidth=0.8, linestyle="--")
        axes.set_xlim(0, 1.01 * max(profile.time_us, profile.roofline_us))
        axes.set_yticks(range(len(PIPES)), PIPES)
        axes.set_ylabel(f"core {core}")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[-1].set_xlabel("modelled microseconds; a plain copy ends at the dashed line")
    figure.suptitle(title, fontsize=9)
    figure.savefig(path, dpi=110)

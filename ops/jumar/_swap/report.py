from collections import defaultdict
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

_IN_PLACE = "jumar.swap changes the model in place, and returns a report and not the model."


@dataclass(frozen=True, repr=False)
class Report:
    """Says what `swap` did, by the layers' names. It prints as a table."""

    swapped: tuple[str, ...]
    fused: tuple[str, ...]  # These norms now also compute the GELU or SiLU after them.
    skipped: dict[str, str]  # This gives the reason for each.
    # These two are None without example inputs.
    ran: tuple[str, ...] | None  # These swapped norms called one of our operators.
    difference: float | None  # This is the largest relative L2 change of an output.
    _kinds: dict[str, str] = field(compare=False)
    # These name the layers in whose own code such a call now goes to our operator.
    glus: tuple[str, ...] = ()
    rotaries: tuple[str, ...] = ()
    losses: tuple[str, ...] = ()
    fused_losses: tuple[str, ...] = ()  # These losses also compute the head before them.
    left: dict[str, str] = field(default_factory=dict)  # This says why such a call was left.
    _idle: tuple[str, ...] = field(default=(), compare=False)

    # These two catch the habit of `model = jumar.swap(model)`. A type checker catches it itself.
    if not TYPE_CHECKING:

        def __call__(self, *args: object, **kwargs: object) -> NoReturn:
            raise TypeError(f"a report cannot be called. {_IN_PLACE}")

        def __getattr__(self, name: str) -> NoReturn:
            raise AttributeError(f"a report has no attribute {name!r}. {_IN_PLACE}")

    def _activation(self, name: str) -> str:
        return "SiLU" if self._kinds[name].endswith(" as group_norm") else "GELU"

    def _rows(self) -> list[tuple[str, ...]]:
        groups = defaultdict(list)
        for action, notes in (
            ("swapped", dict.fromkeys(self.swapped, "")),
            ("fused", {name: f"with the {self._activation(name)} after it" for name in self.fused}),
            ("swapped", dict.fromkeys(self.glus, "its gated activation")),
            ("swapped", dict.fromkeys(self.rotaries, "its rotary embedding")),
            ("swapped", dict.fromkeys(self.losses, "its cross-entropy")),
            ("fused", dict.fromkeys(self.fused_losses, "its head with its loss")),
            ("skipped", self.skipped),
            ("left", self.left),
            ("did not run", dict.fromkeys(self._idle, "unused, bypassed, or left to its own code")),
        ):
            for name, note in notes.items():
                groups[action, self._kinds[name], note].append(name or "(the model)")
        return [
            (action, str(len(names)), kind, names[0] + ", ..." * (len(names) > 1), note)
            for (action, kind, note), names in groups.items()
        ]

    def __repr__(self) -> str:
        counts = len(self.swapped), len(self.fused), len(self.skipped)
        lines = ["Norm layers: {} swapped, {} fused, {} skipped".format(*counts)]
        others = [len(names) for names in (self.glus, self.rotaries, self.losses, self.left)]
        if any(others):
            lines.append("Other layers: {} GLU, {} rotary, {} loss, {} left".format(*others))
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines += ["  ".join(["", *map(str.ljust, row, widths)]).rstrip() for row in rows]
        if self.ran is not None:
            lines.append(
                f"On the example, {len(self.ran)} ran, and outputs moved by {self.difference:.1e}"
            )
        return "\n".join(lines)

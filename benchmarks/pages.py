"""Writes tables into the pages of the manual."""

from collections.abc import Iterable, Sequence
from pathlib import Path

ROOT = Path(__file__).parents[1]
FIGURES = ROOT / "docs" / "figures"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def without_last_column(table: str) -> str:
    return "\n".join(line.rsplit("|", 2)[0] + "|" for line in table.splitlines())


def preformatted(text: object) -> str:
    return f"```text\n{str(text).rstrip()}\n```"


def put(page: str | Path, name: str, text: str) -> None:
    """Replaces what stands between <!-- name --> and <!-- end -->. A bare name is in FIGURES."""
    path, marker = FIGURES / page, f"<!-- {name} -->\n"
    before, found, rest = path.read_text().partition(marker)
    if not found:
        raise ValueError(f"{path} has no line {marker}")
    path.write_text(f"{before}{marker}{text.strip()}\n{rest[rest.index('<!-- end -->') :]}")
    print(f"\n{name}\n{text}", flush=True)

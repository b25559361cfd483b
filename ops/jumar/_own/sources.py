"""A user's files, and the entries of framework/own that are filled in for them."""

import shutil
from pathlib import Path

from jumar import _sources
from jumar._operators.own import Own

_SUFFIXES = (".h", ".hpp", ".cpp", ".inc")


def _files(own: Own) -> list[Path]:
    found = (path for path in own.folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file())
    return sorted(path.relative_to(own.folder) for path in found if not path.name.startswith("."))


def digest(own: Own) -> str:
    return f"{_sources.digest_of(own.folder, _files(own))} of {own.text}"


def stage(own: Own, root: Path) -> None:
    """Adds to a copy of the device sources. A build sees only these, so `digest` is whole."""
    for path in _files(own):
        (root / "own" / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(own.folder / path, root / "own" / path)
    places = range(len(own.inputs) + len(own.outputs))
    names = {
        "OWN_NAME": own.name,
        "OWN_TYPE": own.cann_type,
        "OWN_FILE": f"own_{own.name.replace('_', '')}",
        "OWN_PARAMETERS": ", ".join(f"GM_ADDR tensor{k}" for k in places),
        "OWN_ARGUMENTS": ", ".join(f"tensor{k}" for k in places),
        "OWN_ADDRESSES": ", ".join(f"a[{k}]" for k in places),
        "OWN_DECLARATION": own.text,
    }
    for path in (path for path in (root / "framework/own").rglob("*") if path.is_file()):
        text = path.read_text()
        for name, value in names.items():
            text = text.replace(name, value)
        path.write_text(text)

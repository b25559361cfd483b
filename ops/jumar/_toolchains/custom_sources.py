"""Collects a custom operator's files, and fills in the templates of framework/custom for it."""

import ctypes
from pathlib import Path

from jumar._operators.custom import CustomOperator
from jumar._toolchains import sources

_SUFFIXES = (".h", ".hpp", ".cpp", ".inc")


def _files(custom: CustomOperator) -> list[Path]:
    found = (
        path for path in custom.folder.rglob("*") if path.suffix in _SUFFIXES and path.is_file()
    )
    return sorted(
        path.relative_to(custom.folder) for path in found if not path.name.startswith(".")
    )


def digest(custom: CustomOperator) -> str:
    return f"{sources.digest_of(custom.folder, _files(custom))} of {custom.text}"


def stage(custom: CustomOperator, root: Path) -> None:
    """Adds to a copy of the device sources. A build sees only these, so `digest` covers it."""
    sources.copy(_files(custom), root / "own", custom.folder)
    places = range(len(custom.inputs) + len(custom.outputs))
    names = {
        "CUSTOM_NAME": custom.name,
        "CUSTOM_TYPE": custom.cann_type,
        "CUSTOM_FILE": f"own_{custom.name.replace('_', '')}",
        "CUSTOM_PARAMETERS": ", ".join(f"GM_ADDR tensor{k}" for k in places),
        "CUSTOM_ARGUMENTS": ", ".join(f"tensor{k}" for k in places),
        "CUSTOM_ADDRESSES": ", ".join(f"launch->Address({k})" for k in places),
        "CUSTOM_DECLARATION": custom.text,
    }
    for path in (path for path in (root / "framework/custom").rglob("*") if path.is_file()):
        text = path.read_text()
        for name, value in names.items():
            text = text.replace(name, value)
        path.write_text(text)


def entry_address(library: Path, symbol: str) -> int:
    return ctypes.cast(ctypes.CDLL(str(library))[symbol], ctypes.c_void_p).value or 0

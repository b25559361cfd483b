"""Reads and changes the tuning file. op_host/tiling/tuning.cpp has its only parser."""

import fcntl
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from jumar import _core

Knobs = dict[str, int]
Entries = dict[str, Knobs]  # An entry's key names a chip and a problem.

_HEADER = "jumar-tuning 1"
MEASURED, MODELLED = "measured", "modelled"


class UnusableFileError(Exception):
    pass


def default_path() -> Path:
    return Path(os.fsdecode(_core.tuning_file_path()))


def _line(key: str, knobs: Knobs) -> str:
    return f"{key} : " + " ".join(f"{name}={value}" for name, value in knobs.items() if value)


def text_of(entries: Entries) -> str:
    return "\n".join([_HEADER, *(_line(key, knobs) for key, knobs in entries.items()), "end\n"])


def _content(path: Path) -> bytes:
    try:
        content = path.read_bytes()
        _core.parse_tuning(content)
    except FileNotFoundError:
        return text_of({}).encode()
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UnusableFileError(f"the tuning file {path} cannot be used: {reason}") from error
    return content


def _key_of(line: bytes) -> str:
    """Returns the key of a line that the parser has accepted. The last line's is "end"."""
    return " ".join(line.split(b"#")[0].split(b":")[0].decode("utf-8-sig").split())


def read(path: Path) -> Entries:
    """Returns the file's entries, or none if it does not exist."""
    return _core.parse_tuning(_content(path))


def measured_keys(path: Path) -> set[str]:
    """Returns the keys whose entries were measured on a device."""
    lines = _content(path).split(b"\n")
    return {_key_of(line) for line in lines if f"# {MEASURED}".encode() in line}


def update(path: Path, dropped: Iterable[str], added: Entries, comment: str) -> None:
    """Drops and adds those entries, and leaves every other line as it is."""
    try:
        _update(path.resolve(), dropped, added, comment)
    except OSError as error:
        raise UnusableFileError(
            f"the tuning file {path} cannot be written: {error.strerror}"
        ) from error


def _update(path: Path, dropped: Iterable[str], added: Entries, comment: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    draft = path.with_name(f".{path.name}.new")
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        replaced = {*dropped, *added}
        lines = [line for line in _content(path).split(b"\n") if _key_of(line) not in replaced]
        end = [_key_of(line) for line in lines].index("end")
        ending = "\r" if lines[0].endswith(b"\r") else ""
        lines[end:end] = [
            f"{_line(key, knobs)}  # {comment}{ending}".encode() for key, knobs in added.items()
        ]
        with draft.open("wb") as file:
            file.write(b"\n".join(lines))
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        os.close(folder)

"""Caches the folders that builds make. Builds may run at the same time, or be killed.

Each folder has a listing of its files beside it. A folder that no longer matches it is made again.
"""

import fcntl
import hashlib
import json
import os
import shutil
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path


def root() -> Path:
    if chosen := os.environ.get("JUMAR_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "jumar"


def path_of(name: str, key: Mapping[str, object]) -> Path:
    """Returns the folder for this key, which exists only once its build is complete."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return root() / f"{name}-{digest[:16]}"


def _fingerprint(path: Path) -> str:
    if path.is_symlink():
        return f"link to {path.readlink()}"
    if not path.is_file():
        return "folder" if path.is_dir() else "missing"
    content, is_program = path.read_bytes(), bool(path.stat().st_mode & 0o100)
    return f"{'program' if is_program else 'file'} {len(content)} {zlib.crc32(content):08x}"


def _listing_of(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.files")


def is_whole(folder: Path) -> bool:
    """Compares the folder with its listing. It ignores added files, such as Python's bytecode."""
    try:
        listed = json.loads(_listing_of(folder).read_bytes())
        return (
            folder.is_dir()
            and isinstance(listed, dict)
            and all(_fingerprint(folder / name) == known for name, known in listed.items())
        )
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return False
    except (json.JSONDecodeError, UnicodeDecodeError):
        return False


def _partial_name(folder: Path) -> Path:
    """Returns a new name each time, because a killed build's compilers may still be writing."""
    return folder.with_name(f"{folder.name}.{os.urandom(4).hex()}.partial")


def _discard(folder: Path) -> None:
    """Renames the folder first, so that it is gone even if some of it cannot be deleted."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    with suppress(FileNotFoundError):
        folder.rename(_partial_name(folder))
    for abandoned in folder.parent.glob(f"{folder.name}.*.partial"):
        shutil.rmtree(abandoned, ignore_errors=True)


def ensure(folder: Path, make: Callable[[Path], None]) -> Path:
    """Unless `folder` is whole, has `make` fill a new one, and then gives that its name."""
    if is_whole(folder):
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = folder.with_name(f"{folder.name}.lock").open("w")
    except OSError as error:
        raise OSError(
            f"Jumar cannot write to its cache, {folder.parent} ({error.strerror}). "
            "Cure: set JUMAR_CACHE_DIR to a folder that you can write to."
        ) from error
    with lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The system releases it if we are killed.
        if is_whole(folder):
            return folder
        _discard(folder)
        partial = _partial_name(folder)
        partial.mkdir()
        try:
            make(partial)
            files = {str(p.relative_to(partial)): _fingerprint(p) for p in partial.rglob("*")}
            _listing_of(folder).write_text(json.dumps(files, indent=1))
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder

"""Folders that are made once and then kept, safely against concurrent and killed makers."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path


def root() -> Path:
    if chosen := os.environ.get("JUMAR_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "jumar"


def path_of(name: str, key: Mapping[str, object]) -> Path:
    """The folder exists only once it is complete."""
    digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
    return root() / f"{name}-{digest[:16]}"


def ensure(folder: Path, make: Callable[[Path], None]) -> Path:
    """Unless `folder` exists, has `make` fill a new one, and then gives that its name."""
    if folder.is_dir():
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
        fcntl.flock(lock, fcntl.LOCK_EX)  # the system releases it if we are killed
        if folder.is_dir():
            return folder
        for abandoned in folder.parent.glob(f"{folder.name}.*.partial"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A name of its own, because a killed maker's compilers may still be writing to theirs.
        partial = folder.with_name(f"{folder.name}.{os.urandom(4).hex()}.partial")
        partial.mkdir()
        try:
            make(partial)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    return folder

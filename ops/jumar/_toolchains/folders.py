"""Writes a folder that the user has named, wholly or not at all, and never over anything."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def require_free(folder: Path) -> None:
    if os.path.lexists(folder) and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} is in the way. Cure: give a new or empty folder.")


@contextmanager
def creating(folder: Path) -> Iterator[Path]:
    """Gives a path to write to, which becomes `folder` if the block ends without an error."""
    require_free(folder)
    folder = folder.resolve()
    partial = folder.with_name(f".{folder.name}.{os.getpid()}.partial")
    try:
        yield partial
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)

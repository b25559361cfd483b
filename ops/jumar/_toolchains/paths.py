"""Gives plain names to paths that other tools would split or expand.

The loader splits its search path at ':' and ';' and expands '$', MindSpore splits a library's name
at ':', and CMake and make give a meaning to most other punctuation.
"""

import hashlib
import os
import re
import stat
import tempfile
from contextlib import suppress
from pathlib import Path

_SPECIAL = re.compile(r"""[\x00-\x1f!"#$%&'()*,:;<=>?\[\\\]^`{|}]""")


def plain_temporary_root() -> Path:
    """Returns a temporary folder without punctuation or spaces, which CANN's scripts split at."""
    chosen = tempfile.gettempdir()
    return Path("/tmp" if _SPECIAL.search(chosen) or " " in chosen else chosen)


def _folder_of_links(target: Path) -> Path:
    """Returns a folder that no other user can write to, because libraries load through it."""
    folder = plain_temporary_root() / f"jumar-links-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise OSError(
            f"{target} cannot go in a search path, and {folder}, where Jumar would link to it, is "
            "not private. Cure: remove that, or set JUMAR_CACHE_DIR to a path with no punctuation."
        )
    return folder


def plain(folder: Path) -> Path:
    """Gives the absolute path `folder` itself if it has no special character, or else a link."""
    if not _SPECIAL.search(str(folder)):
        return folder
    link = _folder_of_links(folder) / hashlib.sha256(bytes(folder)).hexdigest()[:16]
    with suppress(FileExistsError):
        link.symlink_to(folder)
    return link

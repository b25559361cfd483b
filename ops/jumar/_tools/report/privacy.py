"""Takes the names of people and machines out of a report."""

import os
import platform
import pwd
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from jumar._runtime import build_cache
from jumar._toolchains import sources

_NAME_VARIABLES = ("USER", "LOGNAME", "USERNAME", "SUDO_USER", "HOSTNAME")
# A shorter name is replaced only where it is a whole word, or "test" would spoil "latest".
_DISTINCTIVE_LENGTH = 6
# Nobody names what is in these after a person.
_SYSTEM_FOLDERS = (
    *("/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/sbin", "/sys"),
    *("/usr/bin", "/usr/include", "/usr/lib", "/usr/lib64", "/usr/sbin", "/usr/share"),
    *("/usr/local/Ascend", "/usr/local/bin", "/usr/local/cuda", "/usr/local/lib"),
)
# A path may follow a compiler's option without a space, or CMake's folder for a target.
_PATH_START = r"(?:(?<![\w>./~-])(?!//<)|(?<=-[ILo])|(?<=-isystem)|(?<=\.dir)|(?=/home/))"
_PATH_CHARACTER = r"""[^\s:;,'"`()\[\]<>=‘’]"""  # noqa: RUF001 (GCC quotes with the last two)
# A word after a space still belongs to the path if another folder follows it, and it is no option.
_PATH = re.compile(
    rf"{_PATH_START}(?:~\w*|\.\.?)?/{_PATH_CHARACTER}+"
    rf"(?: (?![-/~.]){_PATH_CHARACTER}+/{_PATH_CHARACTER}*)*"
)
_FILE_NAME = re.compile(
    r".+\.(?:py|h|hpp|cpp|cc|asc|cu|o|a|so[.\d]*|cmake|make|txt|json|ini|sh|log)"
)
_ADDRESSES = re.compile(
    r"(?<=://)[^\s/]+"
    r"|\b[\w.-]+@[A-Za-z][\w.-]*"
    r"|(?<![\w.])(?:10\.\d+|172\.(?:1[6-9]|2\d|3[01])|192\.168)\.\d+\.\d+\b"
)


def _local_names() -> set[str]:
    names = {platform.node(), *(os.environ.get(variable, "") for variable in _NAME_VARIABLES)}
    names |= {name.split(".")[0] for name in names}
    with suppress(KeyError):  # A container's user may have no entry.
        user = pwd.getpwuid(os.getuid())
        names |= {user.pw_name, user.pw_gecos.split(",")[0]}
    return (names | {Path(os.environ.get("HOME", "")).name}) - {""}


def _pattern_of(name: str) -> str:
    if len(name) >= _DISTINCTIVE_LENGTH:
        return re.escape(name)
    edge = "[a-z]" if name.isalpha() else "[a-z0-9]"
    return f"(?<!{edge}){re.escape(name)}(?!{edge})"


def _shortened(found: re.Match[str]) -> str:
    """Any folder may be named after someone, even where the user is root, so none is kept."""
    path = found[0]
    if any(Path(os.path.normpath(path)).is_relative_to(folder) for folder in _SYSTEM_FOLDERS):
        return path
    if "/site-packages/" in path:
        return f"<packages>/{path.rpartition('/site-packages/')[2]}"
    name = path.rpartition("/")[2]
    return f"<path>/{name}" if _FILE_NAME.fullmatch(name) else "<path>"


class Anonymiser:
    def __init__(self, folders: Mapping[str, Iterable[str | Path]]) -> None:
        """Each of `folders` is replaced by its label, and what follows it in a path is kept."""
        ours: dict[str, Iterable[str | Path]] = {
            "cache": [build_cache.root()],
            "jumar": [sources.PACKAGE],
            "python": {sys.prefix, sys.base_prefix} - {"/", "/usr", "/usr/local"},
        }
        self._labels = {
            spelling: f"<{label}>"
            for label, paths in {**ours, **folders}.items()
            for path in paths
            for spelling in (str(path), str(Path(path).resolve()))
        }
        longest_first = sorted(self._labels, key=len, reverse=True)
        self._folders = re.compile(
            rf"{_PATH_START}(?:{'|'.join(map(re.escape, longest_first))})(?![\w.-])"
        )
        names = sorted(_local_names(), key=len, reverse=True)
        self._names = re.compile("|".join(map(_pattern_of, names)) or "(?!)", re.IGNORECASE)

    def __call__(self, value: Any) -> Any:
        """Anonymises anything that JSON can hold. The keys of a dict are ours, and so stay."""
        if isinstance(value, dict):
            return {key: self(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self, value))
        if not isinstance(value, str):
            return value
        text = self._folders.sub(lambda found: self._labels[found[0]], value)
        text = _PATH.sub(_shortened, _ADDRESSES.sub("<address>", text))
        return self._names.sub("<name>", text)

"""Finds the CANN installation, and asks it for the machine's chip."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from jumar._toolchains.ascend import AscendError, chips

SUPPORTED_RELEASES = "8.5 to 9.2"
_OLDEST, _NEWEST = (8, 5), (9, 2)

_USUAL_HOMES = (
    *("/usr/local/Ascend/cann", "~/Ascend/cann"),
    *("/usr/local/Ascend/ascend-toolkit/latest", "~/Ascend/ascend-toolkit/latest"),
)
_ASK_FOR_CHIP = """
import ctypes
name = ctypes.CDLL("libascendcl.so").aclrtGetSocName
name.restype = ctypes.c_char_p
print("chip", (name() or b"").decode())
"""


@dataclass(frozen=True)
class Cann:
    home: Path
    version: str
    simulator: str | None  # The simulated CANN has a digest of its headers and tools here.

    @property
    def simulated(self) -> bool:
        return self.simulator is not None

    @property
    def is_sourced(self) -> bool:
        sourced = os.environ.get("ASCEND_HOME_PATH")
        return sourced is not None and Path(sourced).resolve() == self.home

    @property
    def release(self) -> str:
        return ".".join(self.version.split(".")[:2])

    @property
    def _numbers(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"\d+", self.release)))

    @property
    def is_newer_than_supported(self) -> bool:
        return self._numbers > _NEWEST

    def require_supported(self) -> None:
        """A later release of the same series may try, because its build is checked anyway."""
        if self._numbers < _OLDEST or self._numbers[0] > _NEWEST[0]:
            raise AscendError(
                f"CANN {self.version} at {self.home} is not supported. "
                f"Cure: install CANN {SUPPORTED_RELEASES}."
            )

    def chip(self, name: str) -> chips.Chip:
        """Raises unless this CANN describes the chip, and our kernels can run on it."""
        return chips.named(name, chips.described_in(self.home))

    def require_sourced(self) -> None:
        if not self.is_sourced:
            raise AscendError(
                f"CANN {self.version} is installed, but its environment is not set up. "
                f"Cure: source {self.home}/set_env.sh"
            )

    def environment(self) -> Mapping[str, str]:
        """Returns this process's environment, as it would be after sourcing set_env.sh."""
        if self.is_sourced:
            return os.environ
        script = self.home / "set_env.sh"
        command = ["bash", "-c", 'source "$0" >/dev/null && env -0', str(script)]
        result = subprocess.run(command, capture_output=True, check=False)
        if result.returncode != 0:
            raise AscendError(f"{script} failed: {result.stderr.decode(errors='replace').strip()}")
        entries = os.fsdecode(result.stdout).split("\0")
        return dict(entry.split("=", 1) for entry in entries if "=" in entry)


def _describe(home: Path) -> Cann | None:
    # Up to CANN 8.3, the second file has an internal number in place of the release's.
    for name in (
        f"{platform.machine()}-linux/ascend_toolkit_install.info",
        "compiler/version.info",
    ):
        try:
            text = (home / name).read_text(errors="replace")
        except OSError:
            continue
        if version := re.search(r"^version=(\S+)", text, re.MULTILINE | re.IGNORECASE):
            simulator = re.search(r"^jumar_simulator=(\w+)", text, re.MULTILINE)
            return Cann(home.resolve(), version[1], simulator and simulator[1])
    return None


def find_cann(home: Path | None = None) -> Cann:
    """Looks at `home`, or else where the environment says, or else in the usual places."""
    named = home or os.environ.get("ASCEND_HOME_PATH")
    for candidate in [named] if named else _USUAL_HOMES:
        if cann := _describe(Path(candidate).expanduser()):
            return cann
    if named:
        raise AscendError(
            f"There is no CANN toolkit at {named}. Cure: give the folder that holds its "
            "set_env.sh, such as /usr/local/Ascend/cann."
        )
    raise AscendError(
        "CANN was not found: ASCEND_HOME_PATH is not set, and it is not in /usr/local/Ascend or "
        f"~/Ascend. Cure: install CANN {SUPPORTED_RELEASES} and source its set_env.sh, or use a "
        "simulated device: jumar sim -- COMMAND."
    )


def installed_chip(cann: Cann) -> str | None:
    """Asks CANN in a separate process, which may have another environment, and may crash."""
    command = [sys.executable, "-I", "-c", _ASK_FOR_CHIP]
    result = subprocess.run(
        command,
        env=cann.environment(),
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    answer = re.search(r"^chip (\S+)", result.stdout, re.MULTILINE)
    return answer[1] if answer else None

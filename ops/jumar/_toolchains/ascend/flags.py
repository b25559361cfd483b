"""Reads the options that a user adds for the device's compiler."""

import os
import re
import shlex

from jumar._toolchains.ascend import AscendError

VARIABLE = "JUMAR_ASCEND_FLAGS"
# CMake, make and CANN's scripts each give a meaning to some of the other characters.
_UNSAFE = re.compile(r"[^\w +=./:@-]")


def chosen() -> list[str]:
    """Splits the options as a shell would, so quotes keep a space inside one."""
    try:
        flags = shlex.split(os.environ.get(VARIABLE, ""))
    except ValueError as error:
        raise AscendError(f"{VARIABLE} cannot be split: {error}. Cure: correct it.") from error
    for flag in flags:
        if unsafe := _UNSAFE.search(flag):
            raise AscendError(
                f"{VARIABLE} has {unsafe[0]!r} in {flag!r}, which CANN's build would misread. "
                "Cure: put such a definition in a header, and give -include with its full path."
            )
    return [flag for flag in flags if flag]

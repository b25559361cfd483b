"""Finds the operators that a command's OP names.

A bare name always means a built-in operator. A custom one is named by the file that declares it.
"""

import re
import runpy
import sys
from functools import cache
from pathlib import Path

from jumar._operators import OPERATORS, Operator
from jumar._operators.registry import BUILT_IN
from jumar._runtime.errors import place_in
from jumar._tools import linear_loss
from jumar._tools.output import CommandError

KNOWN = f"{', '.join(BUILT_IN)}, {linear_loss.NAME}, or your own as FILE.py or FILE.py:NAME"
# Python says these of a file that was saved as UTF-16 or GBK.
_UNDECODABLE = re.compile("null bytes|codec can't decode")


@cache
def _declared_in(file: Path) -> dict[str, Operator]:
    sys.path.insert(0, str(file.parent))  # `python FILE` does the same.
    try:
        variables = runpy.run_path(str(file), run_name=file.stem)
    except Exception as error:
        place = place_in(str(file), error)
        cure = ". Cure: save it as UTF-8." if not place and _UNDECODABLE.search(str(error)) else ""
        raise CommandError(f"{place or file}: {type(error).__name__}: {error}{cure}") from error
    found = (getattr(value, "_declaration", None) for value in variables.values())
    return {each.name: each for each in found if isinstance(each, Operator)}


def custom_named(text: str) -> list[Operator]:
    path, ending, name = text.rpartition(".py")
    if not ending or name[:1] not in ("", ":"):
        raise CommandError(f"there is no operator {text!r}. Cure: give one of {KNOWN}.")
    if not (file := Path(path + ending)).is_file():
        raise CommandError(f"there is no file {file}")
    declared = _declared_in(file.resolve())
    if found := [each for each in declared.values() if name[1:] in ("", each.name)]:
        return found
    raise CommandError(f"{file} declares no operator{name.replace(':', ' ')} with jumar.operator")


def named(text: str | None, with_arithmetic: bool) -> list[Operator]:
    if text is None:
        return list((BUILT_IN if with_arithmetic else OPERATORS).values())
    if text == linear_loss.NAME:
        raise CommandError(f"{text} has no kernel of its own. Cure: give cross_entropy.")
    return [BUILT_IN[text]] if text in BUILT_IN else custom_named(text)


def one_named(text: str) -> Operator:
    first, *others = named(text, True)
    if others:
        raise CommandError(f"{text} declares several. Cure: name one, as in {text}:{first.name}.")
    return first

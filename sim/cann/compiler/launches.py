"""Rewrites kernel<<<blocks, 0, stream>>>(arguments) as C++, and keeps every line where it was.

As a program it takes a source file, and the file to write.
"""

import re
import sys
from pathlib import Path

# The first two alternatives skip the literals and comments that might hold the brackets.
_TOKEN = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//[^\n]*"""
    r"|(?<!operator)<<<(?P<configuration>[^;]*?)>>>(?=\s*\()"
)
_NAME = re.compile(r"(?:::)?\w+(?:::\w+)*$")


def _before_brackets(text: str, at: int) -> int:
    """Returns where the brackets open that close just before `at`."""
    depth = 0
    while at > 0:
        at -= 1
        depth += (text[at] in ">)]") - (text[at] in "<([")
        if depth == 0:
            break
    return at


def _start_of_kernel(text: str, end: int) -> int:
    """Returns the start of the kernel that ends at `end`, with scopes and template arguments."""
    at = len(text[:end].rstrip())
    if text[at - 1] == ")":
        return _before_brackets(text, at)
    while text[at - 1] in ">]":
        at = len(text[: _before_brackets(text, at)].rstrip())
    name = _NAME.search(text, text.rfind("\n", 0, at) + 1, at)
    return name.start() if name else at


def rewrite(text: str) -> str:
    pieces, done = [], 0
    for token in _TOKEN.finditer(text) if "<<<" in text else ():
        if token["configuration"] is None:
            continue
        start = _start_of_kernel(text, token.start())
        kernel = text[start : token.start()]
        pieces += [
            text[done:start],
            f"::jumar::sim::Chevrons({token['configuration']})",
            f".Of([=](auto... jumar_sim_arguments) {{ {kernel}(jumar_sim_arguments...); }})",
        ]
        done = token.end()
    return "".join([*pieces, text[done:]])


if __name__ == "__main__":
    source, output = sys.argv[1:]
    Path(output).write_text(f'#line 1 "{source}"\n{rewrite(Path(source).read_text())}')

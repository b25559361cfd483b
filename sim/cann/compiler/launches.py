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


def _start_of_kernel(text: str, end: int) -> int:
    """Returns where the name begins that ends at `end`, with its scopes and template arguments."""
    at, depth = len(text[:end].rstrip()), 0
    while at > 0:
        letter = text[at - 1]
        depth += (letter in ">)]") - (letter in "<([")
        if depth < 0 or (depth == 0 and not (letter.isalnum() or letter in "_:<([")):
            break
        at -= 1
        if depth == 0 and letter == "<":
            at = len(text[:at].rstrip())
        elif depth == 0 and letter == "(":
            break
    # A single colon ends a label, as in `case 1:kernel<<<`.
    label = re.match(r".*(?<!:):(?!:)", re.split(r"[<(\[]", text[at:end])[0], re.DOTALL)
    return at + (label.end() if label else 0)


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

"""The graph compiler takes a bprop only with one named parameter for each input."""

import linecache
from collections.abc import Callable
from functools import cache
from typing import Any

from jumar._operators import Tensors

Rule = Callable[..., Tensors]

_SOURCE = """def wrap(rule):
    def bprop({inputs} out, dout):
        return rule(({inputs}), out, dout)

    return bprop
"""


@cache
def _wrapper(count: int) -> Callable[[Rule], Rule]:
    file = f"{__file__}.{count}.py"
    source = _SOURCE.format(inputs=" ".join(f"x{k}," for k in range(count)))
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, file, "exec"), names)
    wrap: Callable[[Rule], Rule] = names["wrap"]
    return wrap


def with_arity(count: int, rule: Rule) -> Rule:
    """`rule` takes a tuple of the inputs, then `out` and `dout`."""
    return _wrapper(count)(rule)

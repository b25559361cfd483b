"""The graph compiler takes a bprop only with one named parameter for each input."""

import linecache
from collections.abc import Callable
from functools import cache
from typing import Any

from mindspore import Tensor, nn

from jumar._operators import Tensors

# A rule takes a tuple of the inputs, then `out` and `dout`, and returns the inputs' gradients.
Rule = Callable[..., Tensors]

_SOURCE = """def wrap(rule):
    def bprop({inputs} out, dout):
        return rule(({inputs}), out, dout)

    return bprop


class WithBprop(Cell):
    def bprop(self, {inputs} out, dout):
        return self.rule(({inputs}), out, dout)
"""


class _Cell(nn.Cell):
    """MindSpore logs errors about a `construct` that is in no file, so this one is real source."""

    def construct(self, *inputs: Tensor) -> Any:
        return self.forward(inputs)


@cache
def _definitions(count: int) -> dict[str, Any]:
    file = f"{__file__}.{count}.py"
    source = _SOURCE.format(inputs=" ".join(f"x{k}," for k in range(count)))
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    names: dict[str, Any] = {"__name__": __name__, "Cell": _Cell}
    exec(compile(source, file, "exec"), names)
    return names


def with_arity(count: int, rule: Rule) -> Rule:
    bprop: Rule = _definitions(count)["wrap"](rule)
    return bprop


def cell_with_arity(count: int, forward: Callable[[Tensors], Any], rule: Rule) -> nn.Cell:
    cell = _definitions(count)["WithBprop"](auto_prefix=False)
    cell.forward, cell.rule = forward, rule
    return cell

"""Defines what a file of peers provides for each of its operators."""

from collections.abc import Callable
from typing import Any, NamedTuple

from jumar._verify.cases import Case

# An expression takes only the tensors of a case. It holds the other arguments as constants,
# because unpacking them at each call would show in the time of a tiny one.
Expression = Callable[..., Any]


class Sample(NamedTuple):
    """These lines of a case are checked, since float64 would take too long over them all."""

    case: Case  # It has the attributes for those lines alone.
    # This indexes the tensors of the first one's shape, and the results. The others are whole.
    lines: tuple[Any, ...]
    others: dict[str, tuple[Any, ...]] = {}  # noqa: RUF012 (These are exceptions, by name.)


class Peers(NamedTuple):
    # This takes all the arguments of Jumar's function, and computes in torch. Checks use it.
    baseline: Callable[..., Any]
    # The rest are for `jumar bench`, and need to cover only the variants that it times.
    # This is given the function in jumar.torch, and must pass its arguments as `torch` does.
    ours: Callable[[Case, Callable[..., Any]], Expression]
    torch: Callable[[Case], Expression]
    # This is given onnx.helper.make_node. Tensors and results have their declared names.
    onnx: Callable[[Case, Callable[..., Any]], list[Any]]
    # This is given mindspore.ops. It is None if MindSpore has no such kernel for the CPU.
    mindspore: Callable[[Case, Any], Expression] | None
    # This gives the first tensor, in torch, the layout that it has in a model.
    arrange: Callable[[Any], Any] = lambda x: x
    # This picks the lines that are checked, if whole samples are too large for that.
    sample: Callable[[Case], Sample] | None = None

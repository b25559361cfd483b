"""Finds out whether a function is a rotary embedding, and of which dialect.

The function runs on small integers, for which its arithmetic is exact in every dtype. So a dialect
counts only if it gives the very same values and gradients.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple

import torch
from torch import Tensor

from jumar._operators import Spec
from jumar._operators.call import prepare
from jumar._operators.rotary import ROTARY
from jumar._swap.assumptions import Assumptions, Guard
from jumar._swap.refusal import RefusalError
from jumar.torch import _arrays, _compat
from jumar.torch._swap.probe_mode import VIEWS, ProbeMode
from jumar.torch._swap.probing import SWITCHES, autocast_names
from jumar.torch._tensors import specs_of

_OPERATIONS = VIEWS | frozenset(
    """
    add radd iadd addcmul sub rsub isub mul rmul imul neg
    cat concat concatenate stack chunk split unbind repeat_interleave
    """.split()  # noqa: SIM905
)
# Each of these makes a table that has every angle twice from the function's own.
_TABLES: dict[str, Callable[[Tensor], Tensor]] = {
    "as given": lambda table: table,
    "twice": lambda table: torch.cat((table, table), -1),
    "each twice": lambda table: table.repeat_interleave(2, -1),
    "first half, twice": lambda t: torch.cat([t[..., : t.shape[-1] // 2]] * 2, -1),
    "first half, each twice": lambda t: t[..., : t.shape[-1] // 2].repeat_interleave(2, -1),
}
# An argument is a tensor's Spec, or else a constant. It has a name if it is given by keyword.
Arguments = tuple[tuple[str | None, Any], ...]


class Dialect(NamedTuple):
    inputs: tuple[int, ...]  # These are the places, among the arguments, of the tensors to turn.
    tables: tuple[int, ...]  # These are those of cos and sin.
    expansion: str
    new_axis: int | None  # The tables get an axis of size 1 here.
    interleaved: bool
    # DeepSeek reads pairs of neighbours, and writes them as halves.
    separates_pairs: bool

    def operands(self, values: Sequence[Any]) -> tuple[list[Tensor], Tensor, Tensor]:
        cos, sin = [_TABLES[self.expansion](values[place]) for place in self.tables]
        if self.new_axis is not None:
            cos, sin = cos.unsqueeze(self.new_axis), sin.unsqueeze(self.new_axis)
        inputs = [values[place] for place in self.inputs]
        if self.separates_pairs:
            inputs = [torch.cat((x[..., ::2], x[..., 1::2]), -1) for x in inputs]
        return inputs, cos, sin


class Rotation(NamedTuple):
    dialect: Dialect
    container: type | None  # The results are in a tuple or a list, unless there is one.
    dtypes: tuple[torch.dtype, ...]
    are_contiguous: tuple[bool, ...]  # Otherwise a result is laid out as its input is.
    guard: Guard


class _Mode(ProbeMode):
    operations, subject = _OPERATIONS, "a rotary embedding"
    dtypes: set[torch.dtype]

    def _call(self, name: str, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        # A slice such as the first 100 tokens would hold all of a probe's.
        index = args[1] if name == "getitem" else ()
        index = index if isinstance(index, tuple) else (index,)
        reaches_last = ... in index or len(index) == getattr(args[0], "ndim", None)
        if any(
            item not in (None, ..., slice(None)) for item in index[: -1 if reaches_last else None]
        ):
            raise RefusalError("turns only some positions")
        result = super()._call(name, func, args, kwargs)
        # Small integers would not show this rounding.
        if isinstance(result, Tensor) and result.dtype not in self.dtypes:
            raise RefusalError(f"rounds to {result.dtype}")
        return result


def _integers(spec: Spec, generator: torch.Generator) -> Tensor:
    """They are laid out with all axes but the last in reverse, to show the result's layout."""
    order = (*reversed(range(len(spec.shape) - 1)), -1)
    values = torch.randint(-7, 8, [spec.shape[axis] for axis in order], generator=generator)
    return values.to(getattr(torch, spec.dtype)).permute(order)


def _dialects(places: list[int], rank: int) -> Iterator[Dialect]:
    inputs, (first, second) = tuple(places[:-2]), places[-2:]
    pairings = (False, False), (True, False), (False, True)
    for tables, expansion, axis, pairing in itertools.product(
        ((first, second), (second, first)), _TABLES, (None, *range(rank)), pairings
    ):
        yield Dialect(inputs, tables, expansion, axis, *pairing)


def _predict(dialect: Dialect, values: list[Any]) -> list[Tensor] | None:
    inputs, cos, sin = dialect.operands(values)
    try:
        calls = [prepare(ROTARY, specs_of((x, cos, sin)), (dialect.interleaved,)) for x in inputs]
    except (TypeError, ValueError):
        return None
    pairs = zip(calls, inputs, strict=True)
    return [call.formula("float32")(_arrays, (x, cos, sin))[0] for call, x in pairs]


def _are_equal(found: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    return all(torch.equal(a.float(), b.float()) for a, b in zip(found, expected, strict=True))


def recognise_rotation(
    function: Any, arguments: Arguments, device: torch.device, assumptions: Assumptions
) -> Rotation:
    assumptions.follow(function.__name__, function)
    assumptions.refuse_names(SWITCHES | autocast_names(assumptions) | {"is_grad_enabled"})
    names: list[str | None] = list(signature(function).parameters)
    places = [k for k, (_, value) in enumerate(arguments) if isinstance(value, Spec)]
    places.sort(key=lambda k: names.index(arguments[k][0]) if arguments[k][0] in names else k)
    if len(places) < 3 or assumptions.optional_attributes():
        raise RefusalError("does not take tensors and their cosines and sines")
    generator = torch.Generator().manual_seed(0)
    values = [_integers(v, generator) if isinstance(v, Spec) else v for _, v in arguments]
    inputs = [values[place].requires_grad_() for place in places[:-2]]
    named = [(name, value) for (name, _), value in zip(arguments, values, strict=True)]
    mode = _Mode(device, tuple(values[place].shape[-1] for place in places))
    mode.dtypes = {torch.float32, torch.float64, *(values[place].dtype for place in places)}
    with mode:
        returned = function(*[v for n, v in named if not n], **{n: v for n, v in named if n})
    if mode.refusal:
        raise mode.refusal
    container = type(returned) if type(returned) in (tuple, list) else None
    results = list(returned) if container else [returned]
    if any(_compat.was_changed_in_place(values[place]) for place in places):
        raise RefusalError("changes its inputs in place")
    if [getattr(y, "shape", None) for y in results] != [x.shape for x in inputs]:
        raise RefusalError("does not return a tensor like each that it turns")
    dys = [_integers(Spec(tuple(y.shape), "float32"), generator) for y in results]
    gradients = torch.autograd.grad(results, inputs, dys)
    for dialect in _dialects(places, values[places[-1]].ndim):
        if (expected := _predict(dialect, values)) and _are_equal(results, expected):
            if not _are_equal(gradients, torch.autograd.grad(expected, inputs, dys)):
                raise RefusalError("has other gradients than rotary")
            layouts = tuple(
                y.is_contiguous() and not x.is_contiguous()
                for x, y in zip(inputs, results, strict=True)
            )
            dtypes = tuple(y.dtype for y in results)
            return Rotation(dialect, container, dtypes, layouts, assumptions.guard())
    raise RefusalError("computes no rotary embedding that Jumar knows")

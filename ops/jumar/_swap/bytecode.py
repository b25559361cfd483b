"""Reads from a function's bytecode which names it uses, and whether it may have effects."""

import dis
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise
from types import CodeType
from typing import NamedTuple

# Probing must not run code that has effects or draws random numbers.
_EFFECTS = re.compile(
    r"print|open|input|exec|eval|.*seed|.*rng_state|rand.*|(standard_)?normal|uniform.*|dropout.*"
    r"|bernoulli.*|multinomial|shuffle"
)


class Names(NamedTuple):
    globals: frozenset[str]
    imports: frozenset[str]
    attributes: frozenset[str]  # These include strings, which `getattr` may be given.
    assigns_outside: bool
    effect: str | None
    compares_sizes: bool


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


@lru_cache(maxsize=1024)
def names_in(code: CodeType) -> Names:
    steps = [step for part in _nested(code) for step in dis.get_instructions(part)]

    def operands(*operations: str) -> frozenset[str]:
        values = (step.argval for step in steps if step.opname in operations)
        return frozenset(value for value in values if isinstance(value, str))

    attributes = operands("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
    assigned = operands("STORE_GLOBAL") | operands("STORE_DEREF") & set(code.co_freevars)
    # Only the attributes of a local object, such as autograd's context, may be assigned.
    stores_elsewhere = any(
        step.opname == "STORE_ATTR" and "LOAD_FAST" not in before.opname
        for before, step in pairwise(steps)
    )
    return Names(
        operands("LOAD_GLOBAL"),
        operands("IMPORT_NAME"),
        attributes | {text for text in operands("LOAD_CONST") if text.isidentifier()},
        bool(assigned) or stores_elsewhere,
        min(filter(_EFFECTS.fullmatch, attributes | operands("LOAD_GLOBAL")), default=None),
        bool(attributes & {"shape", "size", "numel"} and operands("COMPARE_OP")),
    )

"""Finds the kernels in preprocessed source."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# With these, the preprocessor leaves the marks of a kernel in its output.
MARK_OPTIONS = tuple(f"-D{mark}={mark}" for mark in ("__global__", "__vector__", "__mix__"))

_TOKEN = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|namespace\s+(?P<namespace>[\w:]+)[^;{}=]*\{|(?P<brace>[{}])"
    r"|(?P<before>(?:__vector__\s+)?)__global__(?P<head>[^;{}]*?)\bvoid\b(?P<after>[^;{}(]*?)"
    r"(?P<name>\w+)\s*\((?P<parameters>[^;{}]*)\)(?=\s*\{)"
)
_LINE_MARK = re.compile(r"^#.*$", re.MULTILINE)


class Kernel(NamedTuple):
    name: str  # It has its namespaces.
    parameters: tuple[str, ...]
    is_vector_only: bool


def _parameter_names(parameters: str) -> tuple[str, ...]:
    while (flat := re.sub(r"<[^<>]*>|\([^()]*\)", "", parameters)) != parameters:
        parameters = flat
    declarations = [it.partition("=")[0].strip() for it in parameters.split(",")]
    named = [re.search(r"[\s*&](\w+)$", it) for it in declarations if it not in ("", "void")]
    return tuple(name[1] if name else f"argument {k}" for k, name in enumerate(named))


def kernels_in(preprocessed: str) -> Iterator[Kernel]:
    scopes: list[str] = []
    for token in _TOKEN.finditer(_LINE_MARK.sub("", preprocessed)):
        if token["namespace"] or token["brace"] == "{":
            scopes.append(token["namespace"] or "")
        elif token["brace"]:
            del scopes[-1:]
        elif token["name"]:
            marks = token["before"] + token["head"] + token["after"]
            name = "::".join([*filter(None, scopes), token["name"]])
            yield Kernel(name, _parameter_names(token["parameters"]), "__vector__" in marks)


def choose(preprocessed: str, file: str, wanted: str | None) -> Kernel:
    """Returns the kernel, with the template arguments that `wanted` has after its name."""
    kernels = {kernel.name: kernel for kernel in kernels_in(preprocessed)}
    if not kernels:
        raise ValueError(
            f"{file} defines no __global__ function. Cure: give a file that does, saved as UTF-8."
        )
    name, bracket, rest = (wanted or "").partition("<")
    matching = [it for it in kernels if not wanted or f"::{it}".endswith(f"::{name.strip()}")]
    if len(matching) != 1:
        given = f", got {wanted!r}" if wanted else ""
        raise ValueError(f"kernel must be one of {', '.join(kernels)} in {file}{given}")
    return kernels[matching[0]]._replace(name=matching[0] + bracket + rest)

"""Lists everything that a user's program may name, a line each.

python -m tests.package.public_surface > tests/released/surface.txt
"""

import dataclasses
import inspect

import torch

import jumar
import jumar.mindspore
import jumar.numpy
import jumar.reference
import jumar.sim
import jumar.torch
from jumar._operators import OPERATORS
from jumar._runtime.record import Launch
from jumar._swap.report import Report
from jumar._tools.cli import new_parser
from jumar._tools.estimate.report import Cost, Estimate

MODULES = jumar, jumar.torch, jumar.mindspore, jumar.numpy, jumar.reference, jumar.sim
MODULES += (jumar.numpy.random,)


def signature(function):
    found = inspect.signature(function)
    parameters = [p.replace(annotation=p.empty) for p in found.parameters.values()]
    return str(inspect.Signature(parameters))


def members(path, cls):
    yield f"class {path}({', '.join(base.__name__ for base in cls.__bases__)})"
    for name, value in sorted(({"__init__": cls.__init__} | dict(vars(cls))).items()):
        if name.startswith("_") and not name.endswith("__"):
            continue
        if isinstance(value, property):
            yield f"{path}.{name}"
        elif inspect.isfunction(value) and value.__name__ != "refuse":
            yield f"{path}.{name}{signature(value)}"


def names():
    for module in MODULES:
        for name, value in sorted(vars(module).items()):
            path = f"{module.__name__}.{name}"
            if name.startswith("_"):
                continue
            if inspect.isclass(value) and value.__module__ == "numpy":
                yield path
            elif inspect.isclass(value):
                yield from members(path, value)
            else:
                yield path + (signature(value) if callable(value) else "")
    for cls in (Launch, Report, Estimate, Cost):
        fields = [field.name for field in dataclasses.fields(cls)]
        fields += [name for name, value in vars(cls).items() if isinstance(value, property)]
        yield from (f"{cls.__name__}.{name}" for name in fields if not name.startswith("_"))
    yield from (str(getattr(torch.ops.jumar, name).default._schema) for name in OPERATORS)


def commands():
    (by_name,) = (a.choices for a in new_parser()._actions if a.dest == "command")
    for name, parser in by_name.items():
        for action in parser._actions[1:]:
            words = ["jumar", name, *(action.option_strings or [action.dest.upper()])]
            if action.nargs != 0:
                words.append(f"<{action.nargs or 1}>")
            yield " ".join([*words, *map(str, action.choices or ())])


def surface():
    return [*names(), *commands()]


if __name__ == "__main__":
    print(*surface(), sep="\n")

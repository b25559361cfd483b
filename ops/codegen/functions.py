"""Writes the front ends' functions, because type checkers and MindSpore need real source."""

from dataclasses import replace

from codegen.model import type_of
from jumar._operators import OPERATORS, Operator
from jumar._operators.arguments import Attribute, Tensor

_NUMPY = "from numpy.typing import DTypeLike\n\nfrom jumar.{} import Array"
# Each front end has its types of a tensor and of a dtype, their imports, and the module of `run`.
_FRONT_ENDS = {
    "torch": ("Tensor", "torch.dtype", "import torch\nfrom torch import Tensor\n", "_dispatch"),
    "mindspore": ("Tensor", "Type", "from mindspore import Tensor, Type\n", "_dispatch"),
    "numpy": ("Array", "DTypeLike", _NUMPY.format("numpy._array"), "_dispatch"),
    "reference": ("Array", "DTypeLike", _NUMPY.format("reference._arrays"), "_oracle"),
}


def _function(operator: Operator, tensor_type: str, dtype_type: str) -> str:
    def parameter(argument: Tensor | Attribute) -> str:
        if isinstance(argument, Tensor):
            annotation, default = tensor_type, None if argument.optional else ...
        else:
            annotation = type_of(argument).annotation.replace("DTYPE", dtype_type)
            default = argument.default
        text = f"{argument.name}: {annotation}{' | None' * (default is None)}"
        return text if default is ... else f"{text} = {default!r}"

    def tuple_of(items: tuple[Tensor | Attribute, ...]) -> str:
        values = [
            repr(item.default)
            if isinstance(item, Attribute) and item.name in operator.internal
            else item.name
            for item in items
        ]
        return f"({', '.join(values)}{',' * (len(items) == 1)})"

    parameters = [parameter(a) for a in operator.public_arguments if not a.keyword_only]
    tensors_last: tuple[Tensor | Attribute, ...] = (*operator.attributes, *operator.tensors)
    if keywords := [a for a in tensors_last if a.keyword_only and a in operator.public_arguments]:
        parameters += ["*", *map(parameter, keywords)]
    branches, known = "", {argument.name for argument in operator.arguments}
    options = [other for other in OPERATORS.values() if other.option_of == operator.name]
    # An option's own tensors lead to its operator.
    tensors = [[t.name for t in option.tensors if t.name not in known] for option in options]
    tests = [" or ".join(f"{name} is not None" for name in names) for names in tensors]
    for index, option in enumerate(options):
        extras = [a for a in option.arguments if a.name not in known]
        parameters += [
            parameter(replace(a, optional=True) if isinstance(a, Tensor) else a) for a in extras
        ]
        branches += f"    if {tests[index]}:\n"
        for test, names in zip(tests[index + 1 :], tensors[index + 1 :], strict=True):
            clash = f"{operator.name}: {tensors[index][0]} cannot go with {' or '.join(names)}"
            branches += f'        if {test}:\n            raise ValueError("{clash}")\n'
        branches += f"""        x = x if residual is None else x + residual
        return run("{option.name}", {tuple_of(option.tensors)}, {tuple_of(option.attributes)})
"""
    results = ", ".join([tensor_type] * operator.returned)
    returns = f"tuple[{results}]" if operator.returned > 1 else results
    arguments = f"{tuple_of(operator.tensors)}, {tuple_of(operator.attributes)}"
    return f'''def {operator.name}({", ".join(parameters)}) -> {returns}:
    """{operator.summary}"""
{branches}    return run("{operator.name}", {arguments})'''


def files() -> dict[str, str]:
    operators = {name: o for name, o in OPERATORS.items() if not (o.unreduced_by or o.option_of)}
    return {
        f"ops/jumar/{package}/_functions.py": "\n\n".join(
            [
                "from collections.abc import Sequence",
                f"{imports}\nfrom jumar.{package}.{module} import run",
                f"__all__ = {sorted(operators)}",
                *(_function(operator, tensor, dtype) for operator in operators.values()),
            ]
        )
        for package, (tensor, dtype, imports, module) in _FRONT_ENDS.items()
    }

"""`jumar.operator`, which makes the same kind of declaration as a built-in operator has."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jumar import _core
from jumar._custom.calling import function_of
from jumar._operators import Arrays, Operator, Spec, Specs, registry
from jumar._operators.arguments import Attribute, Flag, Integer, Number, Tensor
from jumar._operators.custom import MANY, CustomOperator, parse_rule
from jumar._operators.declaration import Backward, Definition, Examples

Function = Callable[..., Any]

NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
# MindSpore passes an aclnn operator at most 12 arguments.
_MOST_TENSORS, _MOST_ATTRIBUTES, _MOST_RESULTS = 5, 5, 2
_KINDS: dict[type, type[Attribute]] = {bool: Flag, int: Integer, float: Number}
# The torch operators have these beside the declared ones.
_RESERVED = ("backend", "wanted")


def _arguments(formula: Function) -> tuple[tuple[Tensor, ...], tuple[Attribute, ...]]:
    tensors, attributes = [], []
    for parameter in list(inspect.signature(formula).parameters.values())[1:]:
        name, default = parameter.name, parameter.default
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError(f"the formula must have only plain parameters, got {parameter}")
        if name in _RESERVED or not name.isascii():
            raise ValueError(f"a parameter cannot be called {name}")
        if default is parameter.empty:
            tensors.append(Tensor(name))
        elif type(default) in _KINDS:
            attributes.append(_KINDS[type(default)](name, default))
        else:
            raise TypeError(f"{name} must default to a bool, an int or a float, got {default!r}")
    if not 1 <= len(tensors) <= _MOST_TENSORS or len(attributes) > _MOST_ATTRIBUTES:
        raise TypeError(
            f"the formula must take `arrays`, 1 to {_MOST_TENSORS} tensors, and at most "
            f"{_MOST_ATTRIBUTES} numbers that have defaults"
        )
    return tuple(tensors), tuple(attributes)


def _read(formula: Function, folder: str | Path, shapes: str | None) -> CustomOperator:
    name = formula.__name__
    if not NAME.fullmatch(name):
        raise ValueError("its name must be up to 40 lower-case letters, digits and underscores")
    tensors, attributes = _arguments(formula)
    try:
        inputs, outputs = parse_rule(shapes or f"{', '.join([MANY] * len(tensors))} -> {MANY}")
    except ValueError as error:
        raise ValueError(f"shapes {error}") from None
    if len(inputs) != len(tensors) or len(outputs) > _MOST_RESULTS:
        raise ValueError(
            f"shapes must have {len(tensors)} inputs, and 1 or 2 results, got {shapes!r}"
        )
    file = Path(formula.__code__.co_filename)
    in_notebook = "__file__" not in formula.__globals__
    path = ((Path.cwd() if in_notebook else file.parent) / folder).resolve()
    for ending in ("kernel.h", "tiling.h", "tiling.cpp"):
        if not (path / f"{name}_{ending}").is_file():
            raise FileNotFoundError(f"there is no {path / f'{name}_{ending}'}")
    return CustomOperator(name, path, tensors, attributes, inputs, outputs)


def declare(
    custom: CustomOperator, formula: Function, gradient: Function | None = None
) -> Operator:
    def infer(**arguments: Any) -> Specs:
        shapes = tuple([arguments[tensor.name].shape for tensor in custom.tensors])
        dtypes = tuple([arguments[tensor.name].dtype for tensor in custom.tensors])
        return tuple([Spec(shape, dtypes[0]) for shape in custom.result_shapes(shapes, dtypes)])

    # A user's gradient may give its parameters any names. MindSpore's graph compiler reads this.
    def gradient_by_position(arrays: Arrays, *values: Any) -> Any:
        if gradient is None:
            raise NotImplementedError(no_gradient)
        return gradient(arrays, *values)

    def load_kernel() -> None:
        # `import jumar` would be slow if it imported the toolchains.
        from jumar._toolchains.sim.custom_kernel import load_for_simulator

        load_for_simulator(custom)

    no_gradient = f"{custom.name} has no gradient. Cure: pass one to jumar.operator."
    declared = Operator(
        name=custom.name,
        arguments=(*custom.tensors, *custom.attributes),
        definition=Definition(formula, gradient_by_position, infer),
        outputs=(Tensor("y"), Tensor("second"))[: len(custom.outputs)],
        backward=Backward.FORMULA,
        examples=Examples(shapes=custom.example_shapes),
        custom=custom,
        load_kernel=load_kernel,
    )
    declared.parse(tuple(a.default for a in custom.attributes), str)
    registry.add(declared)
    _core.declare(custom.text)
    return declared


def operator(
    folder: str | Path, *, shapes: str | None = None, gradient: Function | None = None
) -> Callable[[Function], Function]:
    """Declare your own operator, by decorating its formula: `(arrays, *tensors, *numbers)`.

    `folder`, from the formula's file, has NAME_kernel.h, NAME_tiling.h and NAME_tiling.cpp.
    `shapes` is a rule such as "... n, n -> ... n"; by default every tensor has the same shape.
    `gradient` takes `(arrays, *the results' gradients, *tensors, *numbers)`.

    The result is called without `arrays`, on tensors of torch, MindSpore, jumar.numpy or NumPy.
    """
    if not isinstance(folder, (str, Path)):
        raise TypeError('jumar.operator needs its folder, as in @jumar.operator("ascend")')
    if not isinstance(shapes, (str, type(None))) or not (gradient is None or callable(gradient)):
        raise TypeError("jumar.operator: shapes must be a string, and gradient a function")

    def decorate(formula: Function) -> Function:
        if not inspect.isfunction(formula):
            raise TypeError(f"jumar.operator decorates a function, got {type(formula).__name__}")
        try:
            custom = _read(formula, folder, shapes)
        except (TypeError, ValueError, FileNotFoundError) as error:
            raise type(error)(f"{formula.__name__}: {error}") from None
        return function_of(declare(custom, formula, gradient), formula)

    return decorate

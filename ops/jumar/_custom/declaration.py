"""`jumar.operator`, which makes the same kind of declaration as a built-in operator has."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jumar import _core
from jumar._custom.calling import function_of
from jumar._operators import Arrays, Operator, Spec, Specs, registry
from jumar._operators.arguments import ANY_DTYPE, Attribute, Flag, Integer, Number, Role, Tensor
from jumar._operators.custom import MANY, CustomOperator, T, is_integer, parse_dtypes, parse_rule
from jumar._operators.declaration import Backward, Definition, Examples

Function = Callable[..., Any]

NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")
# A Call of op_host/call.h holds this many.
_MOST_TENSORS = _MOST_RESULTS = 16
_MOST_ATTRIBUTES = _MOST_LAUNCHES = 16
_KINDS: dict[type, type[Attribute]] = {bool: Flag, int: Integer, float: Number}
# The torch operators have these beside the declared ones.
_RESERVED = ("backend", "wanted")


def _arguments(formula: Function) -> tuple[tuple[str, ...], tuple[Attribute, ...]]:
    tensors, attributes = [], []
    for parameter in list(inspect.signature(formula).parameters.values())[1:]:
        name, default = parameter.name, parameter.default
        if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD:
            raise TypeError(f"the formula must have only plain parameters, got {parameter}")
        if name in _RESERVED or not name.isascii():
            raise ValueError(f"a parameter cannot be called {name}")
        if default is parameter.empty:
            tensors.append(name)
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


def _tensor(name: str, dtype: str) -> Tensor:
    role = Role.INTEGER if is_integer(dtype) else Role.ACTIVATION
    return Tensor(name, role, dtypes=None if dtype == T else ANY_DTYPE)


def _rules(count: int, shapes: str | None, dtypes: str | None) -> tuple[Any, Any, Any, Any]:
    """Returns the patterns of the inputs and of the results, and then their dtypes."""
    rules = {}
    for name, text, parse in (("shapes", shapes, parse_rule), ("dtypes", dtypes, parse_dtypes)):
        try:
            if text:
                rules[name] = inputs, outputs = parse(text)
                if len(inputs) != count or len(outputs) > _MOST_RESULTS:
                    raise ValueError(
                        f"must have {count} inputs, and 1 to {_MOST_RESULTS} results, got {text!r}"
                    )
        except ValueError as error:
            raise ValueError(f"{name} {error}") from None
    results, *others = {len(outputs) for _, outputs in rules.values()} or {1}
    if others:
        raise ValueError("shapes and dtypes must have the same number of results")
    patterns = rules.get("shapes", (((MANY,),) * count, ((MANY,),) * results))
    return *patterns, *rules.get("dtypes", ((T,) * count, (T,) * results))


def _read(
    formula: Function,
    folder: str | Path,
    shapes: str | None,
    dtypes: str | None,
    launches: int,
    workspace: bool,
) -> CustomOperator:
    name = formula.__name__
    if not NAME.fullmatch(name):
        raise ValueError("its name must be up to 40 lower-case letters, digits and underscores")
    if type(launches) is not int or not 1 <= launches <= _MOST_LAUNCHES:
        raise ValueError(f"launches must be an int from 1 to {_MOST_LAUNCHES}, got {launches!r}")
    if not isinstance(workspace, bool):
        raise TypeError(
            f"workspace must be True or False, got {workspace!r}. The tiling gives its size."
        )
    names, attributes = _arguments(formula)
    rules = _rules(len(names), shapes, dtypes)
    tensors = tuple(map(_tensor, names, rules[2]))
    file = Path(formula.__code__.co_filename)
    in_notebook = "__file__" not in formula.__globals__
    path = ((Path.cwd() if in_notebook else file.parent) / folder).resolve()
    for ending in ("kernel.h", "tiling.h", "tiling.cpp"):
        if not (path / f"{name}_{ending}").is_file():
            raise FileNotFoundError(f"there is no {path / f'{name}_{ending}'}")
    return CustomOperator(name, path, tensors, attributes, *rules, launches, workspace)


def declare(
    custom: CustomOperator,
    formula: Function,
    gradient: Function | None = None,
    adapt_inputs: Function | None = None,
) -> Operator:
    def infer(**arguments: Any) -> Specs:
        shapes = tuple([arguments[tensor.name].shape for tensor in custom.tensors])
        dtypes = tuple([arguments[tensor.name].dtype for tensor in custom.tensors])
        results = zip(custom.result_dtypes(dtypes), custom.result_shapes(shapes), strict=True)
        return tuple([Spec(shape, dtype) for dtype, shape in results])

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
    result_names = ["y", "second", *(f"result{k}" for k in range(3, _MOST_RESULTS + 1))]
    declared = Operator(
        name=custom.name,
        arguments=(*custom.tensors, *custom.attributes),
        definition=Definition(formula, gradient_by_position, infer),
        outputs=tuple(map(_tensor, result_names, custom.output_dtypes)),
        backward=Backward.FORMULA,
        examples=Examples(shapes=custom.example_shapes, adapt_inputs=adapt_inputs),
        custom=custom,
        load_kernel=load_kernel,
    )
    declared.parse(tuple(a.default for a in custom.attributes), str)
    registry.add(declared)
    _core.declare(custom.text)
    return declared


def operator(
    folder: str | Path,
    *,
    shapes: str | None = None,
    gradient: Function | None = None,
    dtypes: str | None = None,
    launches: int = 1,
    workspace: bool = False,
    adapt_inputs: Function | None = None,
) -> Callable[[Function], Function]:
    """Declare your own operator, by decorating its formula: `(arrays, *tensors, *numbers)`.

    `folder`, from the formula's file, has NAME_kernel.h, NAME_tiling.h and NAME_tiling.cpp.
    `shapes` is a rule such as "... n, n -> ... n"; by default every tensor has the same shape.
    `dtypes` is a rule such as "T, float32 -> int8"; by default every tensor has the floating T.
    `gradient` takes `(arrays, *the floating results' gradients, *tensors, *numbers)`.
    The kernel runs `launches` times in a call, and with `workspace` it gets scratch memory.
    `adapt_inputs` takes the NumPy arrays that a check has drawn, and returns valid ones.

    The result is called without `arrays`, on tensors of torch, MindSpore, jumar.numpy or NumPy.
    """
    if not isinstance(folder, (str, Path)):
        raise TypeError('jumar.operator needs its folder, as in @jumar.operator("ascend")')
    if not all(rule is None or isinstance(rule, str) for rule in (shapes, dtypes)):
        raise TypeError("jumar.operator: shapes and dtypes must be strings")
    if not all(function is None or callable(function) for function in (gradient, adapt_inputs)):
        raise TypeError("jumar.operator: gradient and adapt_inputs must be functions")

    def decorate(formula: Function) -> Function:
        if not inspect.isfunction(formula):
            raise TypeError(f"jumar.operator decorates a function, got {type(formula).__name__}")
        try:
            custom = _read(formula, folder, shapes, dtypes, launches, workspace)
        except (TypeError, ValueError, FileNotFoundError) as error:
            raise type(error)(f"{formula.__name__}: {error}") from None
        return function_of(declare(custom, formula, gradient, adapt_inputs), formula)

    return decorate

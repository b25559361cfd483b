"""The function that a user's declaration becomes. It takes the tensors of any framework."""

import inspect
from collections.abc import Callable
from operator import index
from typing import Any

import jumar
from jumar._operators import Operator, Tensors
from jumar._operators.dtypes import KERNEL_DTYPES


def _package_for(tensor: Any) -> str:
    """It asks no framework, because they may not be installed."""
    if hasattr(tensor, "gather_nd"):  # Its graphs know this method, and not `asnumpy`.
        return "mindspore"
    if hasattr(tensor, "__torch_function__"):
        return "torch"
    return "numpy" if hasattr(tensor, "_device") else "reference"


def function_of(operator: Operator, formula: Callable[..., Any]) -> Callable[..., Any]:
    key, count = operator.key, len(operator.tensors)
    names = tuple(argument.name for argument in operator.arguments)
    defaults = (None,) * count + tuple(attribute.default for attribute in operator.attributes)
    usage = f"{operator.name} takes {', '.join(names)}, each once"

    # This stays within the Python that torch.compile and MindSpore's graph compiler read.
    def call(*args: Any, **kwargs: Any) -> Any:
        rest = range(len(args), len(names))
        if len(args) > len(names) or len([k for k in rest if names[k] in kwargs]) != len(kwargs):
            raise TypeError(usage)
        values = args + tuple([kwargs.get(names[k], defaults[k]) for k in rest])
        run = getattr(jumar, _package_for(values[0]))._functions.run
        return run(key, values[:count], values[count:])

    def example_inputs(shape: tuple[int, ...], dtype: str = "float32") -> Tensors:
        """Returns a NumPy array for each tensor, as `jumar check` draws for this shape and T."""
        # `import jumar` would be slow if it imported the checks.
        from jumar._verify.cases import Case

        sizes = tuple(map(index, shape))
        if not sizes or min(sizes) < 1:
            raise ValueError(f"example_inputs: shape must have positive sizes, got {shape!r}")
        if dtype not in KERNEL_DTYPES:
            raise TypeError(
                f"example_inputs: dtype must be one of {', '.join(KERNEL_DTYPES)}, got {dtype!r}"
            )
        return Case(operator, sizes, dtype).inputs()[0]

    parameters = list(inspect.signature(formula).parameters.values())[1:]
    vars(call).update(
        __signature__=inspect.Signature(parameters),
        _declaration=operator,
        example_inputs=example_inputs,
    )
    for name in ("__name__", "__qualname__", "__doc__"):
        setattr(call, name, getattr(formula, name))
    return call

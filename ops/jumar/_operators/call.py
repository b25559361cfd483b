"""Prepares a call for any front end, and evaluates its formula on any framework's arrays.

torch.compile traces all of this. MindSpore's graph compiler reads a `Formula` and what it calls.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jumar._operators.arguments import Role, check_dtype
from jumar._operators.declaration import (
    Arrays,
    Attributes,
    Operator,
    Parameters,
    Spec,
    Specs,
    Tensors,
)
from jumar._operators.dtypes import KERNEL_DTYPES

# Each tensor is cast to its entry, unless that is None.
Casts = tuple[str | None, ...]
# A formula that is ready to evaluate returns a tuple of values, still in its working dtype.
Formula = Callable[[Arrays, Tensors], Tensors]


@dataclass
class Call:
    """A call that has passed its checks."""

    operator: Operator
    attributes: Attributes
    # The front end first converts the first tensor to this dtype, and `inputs` are as after that.
    conversion: str | None
    inputs: Specs
    outputs: Specs

    @property
    def result_dtypes(self) -> Casts:
        """The public function returns results of these dtypes."""
        return tuple([spec and spec.dtype for spec in self.outputs[: self.operator.returned]])

    def has_kernel_dtypes(self) -> bool:
        declared = (*self.operator.tensors, *self.operator.outputs)
        pairs = zip(declared, (*self.inputs, *self.outputs), strict=True)
        return all(spec is None or spec.dtype in t.role.kernel_dtypes for t, spec in pairs)

    def uses_kernel(self, backend: str, device: str) -> bool:
        """Chooses between a kernel and the formula, on a device that has our kernels."""
        if backend == "reference" or not self.has_kernel_dtypes():
            return False
        if self.operator.custom is None:
            has_kernel = self.operator.definition.has_kernel
            pairs = zip(self.operator.tensors, self.inputs, strict=True)
            specs = {tensor.name: spec for tensor, spec in pairs}
            return has_kernel is None or has_kernel(**specs, **self.operator.named(self.attributes))
        reaches_ascend = device == "npu" or (device, backend) == ("cpu", "sim")
        # A size that a MindSpore graph does not know equals any number, and is below none.
        return reaches_ascend and not any(size < 1 for s in self.inputs if s for size in s.shape)

    def is_aligned(self) -> bool:
        """Says whether the tensors can be permuted or sharded together with the first one."""
        shapes = [
            spec.shape
            for tensor, spec in zip(self.operator.tensors, self.inputs, strict=True)
            if spec and not tensor.role.is_shared and tensor.role is not Role.TABLE
        ]
        return all(shape == shapes[0] for shape in shapes[1:])

    def working_dtype(self) -> str:
        """Returns float32, unless a result or the first tensor has a dtype that no kernel has."""
        if self.operator.custom:
            return "float32" if self.has_kernel_dtypes() else "float64"
        declared = (*self.operator.outputs, self.operator.tensors[0])
        for tensor, spec in zip(declared, (*self.outputs, self.inputs[0]), strict=True):
            if spec and spec.dtype not in tensor.role.kernel_dtypes:
                return spec.dtype
        return "float32"

    def formula(self, working_dtype: str | None) -> Formula:
        """Returns the formula on the tensors. With no working dtype, they keep their own."""
        operator = self.operator
        casts = {t.name: working_dtype if t.role.is_floating else None for t in operator.tensors}
        return _bind(
            operator.definition.formula,
            operator.formula_parameters,
            tuple(casts.items()),
            self._options(),
        )

    def rounding_formula(self, working_dtype: str) -> Formula:
        """Returns the formula, with a user's integer results rounded as a kernel's are."""
        formula, outputs = self.formula(working_dtype), self.operator.outputs
        results = enumerate(self.result_dtypes)
        dtypes = tuple([dtype if outputs[k].role is Role.INTEGER else None for k, dtype in results])
        if not any(dtypes):
            return formula

        def evaluate(arrays: Arrays, tensors: Tensors) -> Tensors:
            found = formula(arrays, tensors)
            return tuple([_rounded(arrays, found[k], dtypes[k]) for k in range(len(dtypes))])

        return evaluate

    def evaluate(self, arrays: Arrays, tensors: Tensors, with_optional: bool = False) -> Tensors:
        """Computes the results by the formula, from tensors that have had their conversion."""
        count = len(self.operator.results) if with_optional else self.operator.returned
        exact = self.rounding_formula(self.working_dtype())(arrays, tensors)
        return cast_each(arrays, exact, tuple([s and s.dtype for s in self.outputs[:count]]))

    def gradient(self, working_dtype: str | None) -> Formula:
        return gradient_formula(self.operator, self._options(), working_dtype)

    def _options(self) -> dict[str, Any]:
        operator = self.operator
        attributes = operator.named(self.attributes)
        if operator.definition.options is None:
            return attributes
        pairs = zip(
            (*operator.tensors, *operator.outputs), (*self.inputs, *self.outputs), strict=True
        )
        specs = {tensor.name: spec for tensor, spec in pairs}
        return {**attributes, **operator.definition.options(**specs, **attributes)}


def prepare(operator: Operator, specs: Specs, attributes: Attributes) -> Call:
    """Checks the tensors against their roles and the parsed attributes, and infers the outputs."""
    arguments = {}
    try:
        for tensor, spec in zip(operator.tensors, specs, strict=True):
            arguments[tensor.name] = spec
            if spec is not None:
                check_dtype(tensor.name, spec.dtype, tensor.accepted_dtypes)
        arguments.update(operator.named(attributes))
        outputs = operator.definition.infer(**arguments)
    except (TypeError, ValueError, IndexError) as error:
        raise type(error)(f"{operator.function_name}: {error}") from None

    x = specs[0]
    assert x is not None
    dtype: Any = operator.converting_attribute and arguments[operator.converting_attribute]
    # The kernels widen to float32 as they read, so that takes no conversion.
    if dtype is None or dtype == x.dtype or (dtype == "float32" and x.dtype in KERNEL_DTYPES):
        return Call(operator, attributes, None, specs, outputs)
    return Call(operator, attributes, dtype, (Spec(x.shape, dtype), *specs[1:]), outputs)


def gradient_formula(
    operator: Operator, options: dict[str, Any], working_dtype: str | None = None
) -> Formula:
    """Returns the gradient's formula, on one for each floating result and then the saved inputs."""
    casts = [(f"d{operator.results[k]}", working_dtype) for k in operator.floating_results]
    for name, saved in zip(operator.saved_names, operator.saved_inputs, strict=True):
        is_cast = operator.tensors[saved[1]].role.is_floating and not operator.gradient_is_view
        casts.append((name, working_dtype if is_cast else None))
    return _bind(operator.definition.gradient, operator.gradient_parameters, tuple(casts), options)


def _bind(
    function: Callable[..., Any],
    parameters: Parameters | None,
    casts: tuple[tuple[str, str | None], ...],
    options: dict[str, Any],
) -> Formula:
    names, dtypes = [name for name, _ in casts], tuple([dtype for _, dtype in casts])
    if parameters is None:
        constants, places = tuple(options.values()), tuple(range(len(names) + len(options)))
    else:
        others = [(name, is_required) for name, is_required in parameters if name not in names]
        constants = tuple(
            [options[n] if is_required else options.get(n) for n, is_required in others]
        )
        names += [name for name, _ in others]
        places = tuple([names.index(name) for name, _ in parameters])

    # MindSpore's graphs take this as a constant, which they cannot do if a function has defaults.
    def evaluate(arrays: Arrays, tensors: Tensors) -> Tensors:
        values = cast_each(arrays, tensors, dtypes) + constants
        found = function(arrays, *[values[place] for place in places])
        return found if isinstance(found, tuple) else (found,)

    return evaluate


def _cast(arrays: Arrays, tensor: Any, dtype: str | None) -> Any:
    return tensor if tensor is None or dtype is None else arrays.cast(tensor, dtype)


def _rounded(arrays: Arrays, tensor: Any, dtype: str | None) -> Any:
    return tensor if dtype is None else arrays.as_integers(tensor, dtype)


def cast_each(arrays: Arrays, tensors: Tensors, casts: Casts) -> Tensors:
    """Returns one tensor for each cast, and drops any others."""
    return tuple([_cast(arrays, tensors[k], casts[k]) for k in range(len(casts))])


def converted(arrays: Arrays, tensors: Tensors, conversion: str | None) -> Tensors:
    return (_cast(arrays, tensors[0], conversion),) + tensors[1:]  # noqa: RUF005

"""An operator's kernels as torch operators, for whatever watches the dispatcher.

`jumar::_<name>_forward` returns the result and what the backward kernel needs. These operators are
private: torch.compile's graphs call them, and torch.export's do not.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from jumar import _core
from jumar._native import ALL_OUTPUTS, Bound, bind, bit_mask
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.arguments import DType
from jumar.torch import _arrays, _npu, _reference
from jumar.torch._tensors import TENSORS, specs_of

LIBRARY = torch.library.Library("jumar", "DEF")
_PLAIN_TYPES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)


def is_transformed() -> bool:
    """Whether vmap, torch.func or forward-mode AD is at work. They take the formula."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_plain(tensor: Tensor) -> bool:
    return (
        type(tensor) in _PLAIN_TYPES
        and tensor.device.type in ("cpu", "npu", "meta")
        and (
            torch.compiler.is_compiling() or not torch._C._functorch.is_legacy_batchedtensor(tensor)
        )
    )


def frozen(values: Sequence[Any]) -> Attributes:
    return tuple([tuple(value) if isinstance(value, list) else value for value in values])


def _run(bound: Bound, backward: bool, inputs: Tensors, wanted: int, backend: str) -> Any:
    if inputs[0].device.type == "npu":
        return _packed(_npu.run(bound, backward, inputs, wanted))
    kernel = bound.backward if backward else bound.forward
    assert kernel is not None
    outputs = kernel.run(TENSORS, inputs, wanted, backend == "sim")
    if outputs is None:
        raise TypeError("Jumar's kernels take host tensors of float32, float16 or bfloat16")
    return _packed(outputs)


# torch returns one result bare, and several as a tuple.
def _packed(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _unpacked(results: Any) -> Tensors:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def _define(schema: str, run: Any, fake: Any, save: Any, differentiate: Any) -> Any:
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    for key in ("CPU", "PrivateUse1"):
        LIBRARY.impl(name, run, key)
    op = getattr(torch.ops.jumar, name).default
    torch.library.register_fake(op, fake, lib=LIBRARY)
    torch.library.register_autograd(op, differentiate, setup_context=save, lib=LIBRARY)
    return op


class KernelOps:
    """Forward: (*tensors, *attributes, backend) -> (result, *saved).

    Backward: (dy, *tensors, *saved, *attributes, backend, wanted) -> a gradient for each tensor,
    or None if its bit in `wanted` is clear.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._count = len(operator.tensors)
        self._kept_count = self._count + len(operator.saved)
        tensors = [f"Tensor{'?' * t.optional} {t.name}" for t in operator.tensors]
        saved = [f"Tensor {name}" for name in operator.saved]
        # A dtype has been parsed to its name by now.
        attributes = [
            f"{'str?' if isinstance(a, DType) else a.schema_type} {a.name}"
            for a in operator.attributes
        ]
        inputs = ", ".join([*tensors, *attributes, "str backend"])
        self._forward_op = _define(
            f"_{operator.name}_forward({inputs}) -> ({', '.join(['Tensor y', *saved])})",
            self._run_forward,
            self._fake_forward,
            self._save_forward,
            self._differentiate_forward,
        )
        if operator.backward_kernel:
            inputs = ", ".join(["Tensor dy", *tensors, *saved, *attributes, "str backend"])
            outputs = ", ".join(["Tensor?"] * self._count)
            self._backward_op = _define(
                f"_{operator.backward_name}({inputs}, int wanted) -> ({outputs})",
                self._run_backward,
                self._fake_backward,
                self._save_backward,
                self._differentiate_backward,
            )

    def forward(self, tensors: Tensors, attributes: Attributes, backend: str) -> Tensor:
        y: Tensor = _unpacked(self._forward_op(*tensors, *attributes, backend))[0]
        return y

    def gradients(
        self, dy: Tensor, kept: Tensors, attributes: Attributes, backend: str, wanted: int
    ) -> Tensors:
        """`kept` is (*tensors, *saved), or without a backward kernel the tensors' specs."""
        operator = self.operator
        if not operator.backward_kernel:
            return operator.gradient(_arrays, dy, kept, attributes)
        if torch.compiler.is_compiling() or (is_plain(dy) and not is_transformed()):
            return _unpacked(self._backward_op(dy, *kept, *attributes, backend, wanted))
        _core.log_reference(operator.backward_name)
        return _reference.gradients(operator, dy, kept[: self._count], attributes)

    def _run_forward(self, *args: Any) -> Any:
        bound = bind(self.operator, frozen(args[self._count : -1]))
        return _run(bound, False, args[: self._count], ALL_OUTPUTS, args[-1])

    def _fake_forward(self, *args: Any) -> Any:
        specs = self.operator.outputs(specs_of(args[: self._count]), frozen(args[self._count : -1]))
        return _packed([args[0].new_empty(s.shape, dtype=getattr(torch, s.dtype)) for s in specs])

    def _save_forward(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        saved = _unpacked(output)[1:]
        ctx.mark_non_differentiable(*saved)
        ctx.attributes, ctx.backend = frozen(inputs[self._count : -1]), inputs[-1]
        if self.operator.backward_kernel:
            ctx.save_for_backward(*inputs[: self._count], *saved)
        else:
            ctx.specs = specs_of(inputs[: self._count])

    def _differentiate_forward(self, ctx: Any, dy: Tensor, *_: Tensor) -> Tensors:
        kept, wanted = ctx.saved_tensors or ctx.specs, bit_mask(ctx.needs_input_grad)
        gradients = self.gradients(dy, kept, ctx.attributes, ctx.backend, wanted)
        return (*gradients, *[None] * (len(ctx.attributes) + 1))

    def _run_backward(self, *args: Any) -> Any:
        inputs, attributes = args[: 1 + self._kept_count], frozen(args[1 + self._kept_count : -2])
        return _run(bind(self.operator, attributes), True, inputs, args[-1], args[-2])

    def _fake_backward(self, dy: Tensor, *args: Any) -> Any:
        return _packed(
            [
                tensor.new_empty(tensor.shape) if args[-1] >> index & 1 else None
                for index, tensor in enumerate(args[: self._count])
            ]
        )

    def _save_backward(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.attributes = frozen(inputs[1 + self._kept_count : -2])
        ctx.save_for_backward(*inputs[: 1 + self._count])

    def _differentiate_backward(self, ctx: Any, *grads: Tensor | None) -> Tensors:
        """Second derivatives come from the gradient's formula, which recomputes what was saved."""
        present = {index: t for index, t in enumerate(ctx.saved_tensors) if t is not None}
        cotangents = {index: grad for index, grad in enumerate(grads) if grad is not None}

        def first_derivatives(inputs: dict[int, Tensor]) -> dict[int, Tensor]:
            tensors = tuple(inputs.get(1 + index) for index in range(self._count))
            results = _reference.gradients(self.operator, inputs[0], tensors, ctx.attributes)
            return {index: results[index] for index in cotangents}

        (results,) = torch.func.vjp(first_derivatives, present)[1](cotangents)
        return tuple(results.get(index) for index in range(len(ctx.needs_input_grad)))

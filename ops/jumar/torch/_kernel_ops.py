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
from jumar._native import ALL_OUTPUTS, bind, bit_mask
from jumar._operators import Attributes, Operator, Tensors
from jumar._operators.arguments import DType
from jumar.torch import _arrays, _reference
from jumar.torch._tensors import TENSORS, specs_of

LIBRARY = torch.library.Library("jumar", "DEF")
_PLAIN_TYPES = (Tensor, torch.nn.Parameter, FakeTensor, FunctionalTensor)


def is_transformed() -> bool:
    """Whether vmap, torch.func or forward-mode AD is at work. They take the formula."""
    return torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0


def is_plain(tensor: Tensor) -> bool:
    return (
        type(tensor) in _PLAIN_TYPES
        and tensor.device.type in ("cpu", "meta")
        and not torch._C._functorch.is_legacy_batchedtensor(tensor)
    )


def _frozen(values: Sequence[Any]) -> Attributes:
    return tuple([tuple(value) if isinstance(value, list) else value for value in values])


def _run(kernel: _core.Kernel | None, inputs: Tensors, wanted: int, backend: str) -> list[Tensor]:
    outputs = kernel and kernel.run(TENSORS, inputs, wanted, backend == "sim")
    if outputs is None:
        raise TypeError("Jumar's kernels take host tensors of float32, float16 or bfloat16")
    return [output for output in outputs if output is not None]


def _scatter(values: Sequence[Any], flags: Sequence[bool]) -> Tensors:
    remaining = iter(values)
    return tuple([next(remaining) if flag else None for flag in flags])


class KernelOps:
    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._count = len(operator.tensors)
        tensors = [f"Tensor{'?' * t.optional} {t.name}" for t in operator.tensors]
        # A dtype has been parsed to its name by now.
        attributes = [
            f"{'str?' if isinstance(a, DType) else a.schema_type} {a.name}"
            for a in operator.attributes
        ]
        inputs = ", ".join([*tensors, *attributes, "str backend"])
        self.forward = self._define(
            f"_{operator.name}_forward({inputs}) -> Tensor[]",
            (self._forward, self._fake_forward, self._save_forward, self._differentiate_forward),
        )
        if operator.backward_kernel:
            self.backward = self._define(
                f"_{operator.backward_name}(Tensor dy, {inputs}, Tensor[] saved, bool[] needed)"
                " -> Tensor[]",
                (
                    self._backward,
                    self._fake_backward,
                    self._save_backward,
                    self._differentiate_backward,
                ),
            )

    @staticmethod
    def _define(schema: str, functions: tuple[Any, Any, Any, Any]) -> Any:
        run, fake, save, differentiate = functions
        name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
        LIBRARY.impl(name, run, "CPU")
        op = getattr(torch.ops.jumar, name).default
        torch.library.register_fake(op, fake, lib=LIBRARY)
        torch.library.register_autograd(op, differentiate, setup_context=save, lib=LIBRARY)
        return op

    def _split(self, args: Sequence[Any]) -> tuple[Tensors, Attributes, str]:
        return tuple(args[: self._count]), _frozen(args[self._count : -1]), args[-1]

    def _forward(self, *args: Any) -> list[Tensor]:
        tensors, attributes, backend = self._split(args)
        return _run(bind(self.operator, attributes).forward, tensors, ALL_OUTPUTS, backend)

    def _fake_forward(self, *args: Any) -> list[Tensor]:
        tensors, attributes, _ = self._split(args)
        specs = self.operator.outputs(specs_of(tensors), attributes)
        return [tensors[0].new_empty(s.shape, dtype=getattr(torch, s.dtype)) for s in specs]

    def _save_forward(self, ctx: Any, inputs: Sequence[Any], output: list[Tensor]) -> None:
        tensors, attributes, backend = self._split(inputs)
        ctx.mark_non_differentiable(*output[1:])
        self.save(ctx, tensors, attributes, backend, output[1:])

    def _differentiate_forward(self, ctx: Any, grads: list[Tensor]) -> Tensors:
        gradients = self.gradients(ctx, grads[0], ctx.needs_input_grad[: self._count])
        return (*gradients, *[None] * (len(ctx.attributes) + 1))

    def save(
        self,
        ctx: Any,
        tensors: Tensors,
        attributes: Attributes,
        backend: str,
        saved: Sequence[Tensor],
    ) -> None:
        """Prepares an autograd context for `gradients`."""
        ctx.attributes, ctx.backend = attributes, backend
        if self.operator.backward_kernel:
            ctx.save_for_backward(*tensors, *saved)
        else:
            ctx.specs = specs_of(tensors)

    def gradients(
        self, ctx: Any, dy: Tensor, needed: Sequence[bool], kept: Tensors | None = None
    ) -> Tensors:
        """`kept` is ctx.saved_tensors, if they have been unpacked already."""
        operator, attributes = self.operator, ctx.attributes
        if not operator.backward_kernel:
            return operator.gradient(_arrays, dy, ctx.specs, attributes)
        kept = kept or ctx.saved_tensors
        tensors, saved = kept[: self._count], kept[self._count :]
        if torch.compiler.is_compiling() or (is_plain(dy) and not is_transformed()):
            results = self.backward(dy, *tensors, *attributes, ctx.backend, saved, needed)
            return _scatter(results, needed)
        _core.log_reference(operator.backward_name)
        return _reference.gradients(operator, dy, tensors, attributes)

    def _backward(self, dy: Tensor, *args: Any) -> list[Tensor]:
        (tensors, attributes, backend), (saved, needed) = self._split(args[:-2]), args[-2:]
        kernel = bind(self.operator, attributes).backward
        return _run(kernel, (dy, *tensors, *saved), bit_mask(needed), backend)

    def _fake_backward(self, dy: Tensor, *args: Any) -> list[Tensor]:
        wanted = zip(args[: self._count], args[-1], strict=True)
        return [tensor.new_empty(tensor.shape) for tensor, needed in wanted if needed]

    def _save_backward(self, ctx: Any, inputs: Sequence[Any], output: list[Tensor]) -> None:
        tensors, ctx.attributes, _ = self._split(inputs[1:-2])
        ctx.saved_count, ctx.needed = len(inputs[-2]), inputs[-1]
        ctx.save_for_backward(inputs[0], *tensors)

    def _differentiate_backward(self, ctx: Any, grads: list[Tensor]) -> Tensors:
        """Second derivatives come from the gradient's formula, which recomputes what was saved."""
        inputs = ctx.saved_tensors
        present = [tensor is not None for tensor in inputs]

        def first_derivatives(*tensors: Tensor) -> list[Tensor]:
            dy, *rest = _scatter(tensors, present)
            results = _reference.gradients(self.operator, dy, tuple(rest), ctx.attributes)
            return [result for result, needed in zip(results, ctx.needed, strict=True) if needed]

        pull_back = torch.func.vjp(first_derivatives, *[t for t in inputs if t is not None])[1]
        others = [None] * (len(ctx.attributes) + 1)
        return (*_scatter(pull_back(list(grads)), present), *others, [None] * ctx.saved_count, None)

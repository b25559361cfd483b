"""An operator's kernels as torch operators, for whatever watches the dispatcher.

`jumar::_<name>_forward` returns the results and what the backward kernel needs. These operators are
private: torch.compile's graphs call them, and torch.export's do not.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from jumar import _core
from jumar._operators import Attributes, Operator, Specs, Tensors
from jumar._operators.arguments import DType
from jumar._operators.call import gradient_formula, prepare
from jumar._runtime.backend import backend as chosen_backend
from jumar._runtime.native import ALL_OUTPUTS, bind, bit_mask
from jumar.torch import _arrays, _devices, _reference
from jumar.torch._compat import is_transformed
from jumar.torch._compile.direct import offer_to_inductor
from jumar.torch._devices import is_plain
from jumar.torch._tensors import specs_of

LIBRARY = torch.library.Library("jumar", "DEF")


def frozen(values: Sequence[Any]) -> Attributes:
    return tuple([tuple(value) if isinstance(value, list) else value for value in values])


# torch returns one result bare, and several as a tuple.
def _packed(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


def _unpacked(results: Any) -> Tensors:
    return tuple(results) if isinstance(results, (tuple, list)) else (results,)


def _fake(like: Tensor, specs: Specs, wanted: int) -> Any:
    return _packed(
        [
            like.new_empty(spec.shape, dtype=getattr(torch, spec.dtype))
            if spec and wanted >> index & 1
            else None
            for index, spec in enumerate(specs)
        ]
    )


def _define(schema: str, run: Any, fake: Any, save: Any, differentiate: Any) -> Any:
    name = LIBRARY.define(schema, tags=(torch.Tag.pt2_compliant_tag,))
    for key in ("CPU", "CUDA", "PrivateUse1"):
        LIBRARY.impl(name, run, key)
    op = getattr(torch.ops.jumar, name).default
    register = offer_to_inductor(op, run)

    def trace(*args: Any) -> Any:
        register()
        return fake(*args)

    torch.library.register_fake(op, trace, lib=LIBRARY)
    torch.library.register_autograd(op, differentiate, setup_context=save, lib=LIBRARY)
    return op


class KernelOps:
    """The kernels, with the inputs and outputs that Operator describes.

    After its tensors, each takes the attributes, the back end, and `wanted`. An output is None if
    its bit in that is clear.
    """

    def __init__(self, operator: Operator) -> None:
        self.operator = operator
        self._count, self._results = len(operator.tensors), len(operator.results)
        # The backward kernel's saved inputs end here, and its statistics follow them.
        self._saved_end = self._results + len(operator.saved_inputs)
        self._backward_count = self._saved_end + len(operator.statistics)
        # A dtype has been parsed to its name by now.
        attributes = [
            f"{'str?' if isinstance(a, DType) else a.schema_type} {a.name}"
            for a in operator.attributes
        ]

        def schema(name: str, inputs: Sequence[str], output_count: int) -> str:
            tensors = [f"Tensor{'?' * (k > 0)} {input}" for k, input in enumerate(inputs)]
            arguments = ", ".join([*tensors, *attributes, "str backend", "int wanted"])
            return f"_{name}({arguments}) -> ({', '.join(['Tensor?'] * output_count)})"

        names = [tensor.name for tensor in operator.tensors]
        self._forward_op = _define(
            schema(f"{operator.key}_forward", names, len(operator.outputs)),
            self._run_forward,
            self._fake_forward,
            self._save_forward,
            self._differentiate_forward,
        )
        if operator.backward_kernel:
            inputs = [f"d{name}" for name in operator.results]
            inputs += [f"saved_{names[tensor]}" for _, tensor in operator.saved_inputs]
            inputs += operator.statistics
            self._backward_op = _define(
                schema(operator.backward_name, inputs, len(operator.gradient_targets)),
                self._run_backward,
                self._fake_backward,
                self._save_backward,
                self._differentiate_backward,
            )

    def forward(self, tensors: Tensors, attributes: Attributes, backend: str) -> Tensors:
        returned, wanted = self.operator.returned, ALL_OUTPUTS
        if not (
            torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)
        ):
            wanted -= 2**self._results - 2**returned
        return _unpacked(self._forward_op(*tensors, *attributes, backend, wanted))[:returned]

    def gradients(
        self,
        dys: Tensors,
        saved: Tensors,
        attributes: Attributes,
        backend: str,
        needed: Sequence[bool],
    ) -> Tensors:
        """Returns one for each tensor, which autograd converts to that tensor's dtype.

        `saved` has the saved inputs and the statistics, or Specs if the gradient is a view.
        """
        operator = self.operator
        if not operator.backward_kernel:
            formula = gradient_formula(operator, operator.named(attributes))
            if operator.gradient_is_view:
                return formula(_arrays, (*dys, *saved))
            with chosen_backend(backend):  # A user's gradient may call operators too.
                return formula(_arrays, (*[dys[k] for k in operator.floating_results], *saved))
        dys = (*dys, None)[: self._results]
        needs = list(zip(operator.gradient_places, needed, strict=False))
        plain = all(gradient is None or is_plain(gradient) for gradient in dys)
        if dys[0] is None:
            # Only a later result was used, and that is itself one of the saved inputs.
            results = tuple(dys[k] if k >= 0 else None for k, _ in operator.gradient_targets)
        elif torch.compiler.is_compiling() or (plain and not is_transformed()):
            wanted = bit_mask((k, True) in needs for k in range(len(operator.gradient_targets)))
            results = _unpacked(self._backward_op(*dys, *saved, *attributes, backend, wanted))
        else:
            _core.log_reference(operator.backward_name)
            results = _reference.gradients(operator, dys, saved, attributes)
        return tuple(results[place] if is_needed else None for place, is_needed in needs)

    def _run_forward(self, *args: Any) -> Any:
        bound = bind(self.operator, frozen(args[self._count : -2]))
        return _packed(_devices.run(bound, False, args[: self._count], args[-1], args[-2]))

    def _fake_forward(self, *args: Any) -> Any:
        call = prepare(self.operator, specs_of(args[: self._count]), frozen(args[self._count : -2]))
        return _fake(args[0], call.outputs, args[-1])

    def _save_forward(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        operator, tensors, outputs = self.operator, inputs[: self._count], _unpacked(output)
        ctx.attributes, ctx.backend = frozen(inputs[self._count : -2]), inputs[-2]
        if operator.gradient_is_view:
            ctx.specs = specs_of(tensors)
            return
        specs = prepare(operator, specs_of(tensors), ctx.attributes).outputs
        if any(spec and tensor is None for spec, tensor in zip(specs, outputs, strict=True)):
            raise RuntimeError(
                f"{operator.name}: this graph was traced without gradients, and keeps too little "
                "for them. Cure: trace it again with inputs that require them."
            )
        ctx.mark_non_differentiable(*outputs[self._results :])
        ctx.set_materialize_grads(not operator.backward_kernel)
        ctx.save_for_backward(*operator.inputs_to_save(tensors, outputs), *outputs[self._results :])

    def _differentiate_forward(self, ctx: Any, *grads: Tensor | None) -> Tensors:
        saved, dys = ctx.saved_tensors or ctx.specs, grads[: self._results]
        gradients = self.gradients(dys, saved, ctx.attributes, ctx.backend, ctx.needs_input_grad)
        return (*gradients, *[None] * (len(ctx.attributes) + 2))

    def _run_backward(self, *args: Any) -> Any:
        bound = bind(self.operator, frozen(args[self._backward_count : -2]))
        return _packed(_devices.run(bound, True, args[: self._backward_count], args[-1], args[-2]))

    def _fake_backward(self, *args: Any) -> Any:
        like = self.operator.like_gradients(args, args[self._results : self._saved_end])
        return _fake(args[0], specs_of(like), args[-1])

    def _save_backward(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.attributes = frozen(inputs[self._backward_count : -2])
        ctx.save_for_backward(*inputs[: self._saved_end])

    def _differentiate_backward(self, ctx: Any, *grads: Tensor | None) -> Tensors:
        """Second derivatives come from the gradient's formula, which needs no statistics."""
        given = dict(enumerate(ctx.saved_tensors))
        present = {k: t for k, t in given.items() if t is not None and t.is_floating_point()}
        cotangents = {index: grad for index, grad in enumerate(grads) if grad is not None}

        def first_derivatives(inputs: dict[int, Tensor]) -> dict[int, Tensor]:
            tensors = tuple((given | inputs).values())
            dys, saved = tensors[: self._results], tensors[self._results :]
            results = _reference.gradients(self.operator, dys, saved, ctx.attributes)
            return {index: results[index] for index in cotangents}

        (results,) = torch.func.vjp(first_derivatives, present)[1](cotangents)
        return tuple(results.get(index) for index in range(len(ctx.needs_input_grad)))

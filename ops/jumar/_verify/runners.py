"""Runners for the checks that call the kernels directly, and so need no framework."""

from collections.abc import Callable

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._runtime.host_arrays import ARRAYS
from jumar._runtime.native import ALL_OUTPUTS, bind
from jumar._toolchains.custom_kernels import load_for_simulator
from jumar._verify.cases import Case
from jumar._verify.checks import Runner

# (operator, one of its kernels, inputs) -> all the outputs
Launch = Callable[[Operator, _core.Kernel, Tensors], Tensors]


def runner_of(launch: Launch) -> Runner:
    def run(case: Case, present: Tensors, dys: Tensors) -> Tensors:
        operator, tensors = case.operator, case.placed(present)
        bound = bind(operator, case.attributes)
        outputs = launch(operator, bound.forward, tensors)
        if bound.backward is None:
            return outputs[: operator.returned]
        inputs = operator.backward_inputs(dys, tensors, outputs)
        gradients = launch(operator, bound.backward, inputs)
        return outputs[: operator.returned] + tuple(
            gradients[slot].astype(tensor.dtype)
            for tensor, slot in zip(tensors, operator.slots, strict=True)
            if tensor is not None
        )

    return run


def host_runner(simulate: bool) -> Runner:
    def launch(operator: Operator, kernel: _core.Kernel, inputs: Tensors) -> Tensors:
        if operator.custom:
            load_for_simulator(operator.custom)
        outputs = kernel.run(ARRAYS, inputs, ALL_OUTPUTS, simulate)
        assert outputs is not None
        return outputs

    return runner_of(launch)

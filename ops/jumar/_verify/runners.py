"""Runners for the checks that call the kernels directly, and so need no framework."""

from collections.abc import Callable

from jumar import _core
from jumar._operators import Operator, Tensors
from jumar._runtime.host_arrays import ARRAYS
from jumar._runtime.native import ALL_OUTPUTS, bind, run_on_host
from jumar._verify.cases import Case
from jumar._verify.checks import Runner

# A launch takes an operator, one of its kernels and the inputs, and returns all the outputs.
Launch = Callable[[Operator, _core.Kernel, Tensors], Tensors]


def runner_of(launch: Launch) -> Runner:
    def run(case: Case, present: Tensors, dys: Tensors) -> Tensors:
        operator, tensors = case.operator, case.placed(present)
        bound = bind(operator, case.attributes)
        outputs = launch(operator, bound.forward, tensors)
        if bound.backward is None or not dys:
            return outputs[: operator.returned]
        inputs = operator.backward_inputs(dys, tensors, outputs)
        gradients = launch(operator, bound.backward, inputs)
        return outputs[: operator.returned] + tuple(
            gradients[place].astype(tensor.dtype)
            for tensor, place in zip(tensors, operator.gradient_places, strict=True)
            if tensor is not None and gradients[place] is not None
        )

    return run


def host_launcher(simulate: bool) -> Launch:
    def launch(operator: Operator, kernel: _core.Kernel, inputs: Tensors) -> Tensors:
        return run_on_host(operator, kernel, ARRAYS, inputs, ALL_OUTPUTS, simulate)

    return launch


def host_runner(simulate: bool) -> Runner:
    return runner_of(host_launcher(simulate))

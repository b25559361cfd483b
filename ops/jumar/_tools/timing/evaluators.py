"""Times and checks a tiling, either in the model and the simulator, or on a device."""

import statistics
from collections.abc import Callable
from typing import Any, Protocol

from jumar import _core
from jumar._runtime.native import ALL_OUTPUTS, bind
from jumar._tools.tensors import to_torch
from jumar._tools.timing.chips import figures_of
from jumar._tools.timing.model import plan_of, time_us
from jumar._tools.timing.search import Timer
from jumar._tools.timing.tuning_file import MEASURED, MODELLED
from jumar._tools.trial import torch_runner
from jumar._verify.cases import Case
from jumar._verify.checks import Runner, check
from jumar._verify.runners import host_runner

# IsCaptureSupported, in torch_npu's AclInterface.cpp, leaves this chip out.
NO_GRAPHS_ON_310P = "calls are timed in a captured graph, which torch_npu does not offer there"


class Evaluator(Protocol):
    basis: str
    chip: str
    cores: int
    margin: float  # A smaller gain than this may be noise, or is not worth an entry.

    def timer(self, case: Case, backward: bool) -> Timer: ...

    def faults(self, case: Case, tuning: str) -> list[str]:
        """Returns what is wrong with the results and gradients under this tuning file's text."""


def _faults(case: Case, backend: str, runner: Runner) -> list[str]:
    row = next(check(case, [(backend, runner)]))
    return [row.refusal] if row.refusal else row.faults


class ModelEvaluator:
    basis, margin = MODELLED, 0.005

    def __init__(self, chip: str) -> None:
        self.chip, self._figures = chip, figures_of(chip)
        self.cores = int(self._figures["cores"])

    def timer(self, case: Case, backward: bool) -> Timer:
        return lambda tuning: time_us(
            plan_of(case, backward, self.cores, tuning, chip=self.chip), self._figures
        )

    def faults(self, case: Case, tuning: str) -> list[str]:
        _core.set_simulated_chip(self.cores, _core.simulated_chip()[1], self.chip)
        _core.activate_tuning(tuning)
        return _faults(case, "sim", host_runner(simulate=True))


class DeviceEvaluator:
    """Times and checks on the current NPU, through torch_npu."""

    basis, margin = MEASURED, 0.03
    _CALLS, _ROUNDS = 20, 7

    def __init__(self, chip: str) -> None:
        import torch
        import torch_npu  # noqa: F401 (torch may have been told not to load it)

        from jumar.torch import _npu

        self._npu: Any = torch.get_device_module("npu")
        self._index = self._npu.current_device()
        _npu.load(torch.device("npu", self._index))
        self._activate = torch.ops.jumar_npu.activate_tuning
        self.chip, self.cores = chip, int(torch.ops.jumar_npu.vector_cores(self._index))

    def _call(self, case: Case, backward: bool) -> Callable[[], Any]:
        from jumar.torch import _npu

        operator, bound = case.operator, bind(case.operator, case.attributes)
        present, dys = (
            tuple(to_torch(array, f"npu:{self._index}") for array in arrays)
            for arrays in case.inputs()
        )
        tensors = case.placed(present)
        if not backward:
            return lambda: _npu.run(bound, False, tensors, (1 << operator.returned) - 1)
        outputs = tuple(_npu.run(bound, False, tensors, ALL_OUTPUTS))
        inputs = operator.backward_inputs(dys, tensors, outputs)
        return lambda: _npu.run(bound, True, inputs, ALL_OUTPUTS)

    def timer(self, case: Case, backward: bool) -> Timer:
        """Times a graph of several calls, because most kernels take less than their launch."""
        call = self._call(case, backward)

        def time_with(tuning: str) -> float:
            self._activate(tuning)
            graph = self._npu.NPUGraph()
            with self._npu.graph(graph):
                for _ in range(self._CALLS):
                    call()
            marks = [self._npu.Event(enable_timing=True) for _ in range(self._ROUNDS + 1)]
            for mark in marks:
                graph.replay()
                mark.record()
            self._npu.synchronize()
            milliseconds = [marks[k].elapsed_time(marks[k + 1]) for k in range(self._ROUNDS)]
            return float(statistics.median(milliseconds)) * 1e3 / self._CALLS

        return time_with

    def faults(self, case: Case, tuning: str) -> list[str]:
        self._activate(tuning)
        return _faults(case, "ascend", torch_runner(self._index, ours=True))

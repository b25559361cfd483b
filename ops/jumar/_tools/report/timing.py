"""Times calls on the NPU by one route, and sets the model's times beside them."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from jumar import _core
from jumar._runtime.native import ALL_OUTPUTS, bind
from jumar._toolchains.ascend.chips import CHIPS, Chip
from jumar._toolchains.ascend.npu import Npu
from jumar._tools import trial
from jumar._tools.tensors import to_mindspore
from jumar._tools.timing.chips import chip_names, figures_of
from jumar._tools.timing.evaluators import DeviceEvaluator
from jumar._tools.timing.model import COLD, plan_of, time_us
from jumar._tools.timing.tuning_file import text_of
from jumar._verify.cases import Case

_CALLS, _ROUNDS = 20, 5
_QUEUED = f"the host's clock around {_CALLS} queued calls, so at least the time to launch one"
_WARM = _core.Conditions(warm=True, write_back=False, code_is_cached=True)


class Timer(NamedTuple):
    method: str
    microseconds: Callable[[Case, bool], float]  # It times a case, backward if the flag is set.
    has_backward: bool = True
    tuning: str | None = None  # The calls run under this text, or else under the tuning file.


def _queued(call: Callable[[], Any], wait: Callable[[], Any]) -> float:
    call()
    samples = []
    for _ in range(_ROUNDS):
        wait()
        start = time.perf_counter()
        for _ in range(_CALLS):
            call()
        wait()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples) * 1e6 / _CALLS


def _acl_timer(_: Chip) -> Timer:
    npu = Npu(0)

    def microseconds(case: Case, backward: bool) -> float:
        operator, bound = case.operator, bind(case.operator, case.attributes)
        present, dys = (tuple(map(npu.upload, arrays)) for arrays in case.inputs())
        kernel, inputs, wanted = bound.forward, case.placed(present), (1 << operator.returned) - 1
        if backward:
            assert bound.backward is not None
            outputs = npu.run(operator, kernel, inputs, ALL_OUTPUTS, None)
            inputs = operator.backward_inputs(dys, inputs, outputs)
            kernel, wanted = bound.backward, ALL_OUTPUTS
        return _queued(lambda: npu.run(operator, kernel, inputs, wanted, None), npu.synchronize)

    return Timer(_QUEUED, microseconds)


def _torch_timer(chip: Chip) -> Timer:
    evaluator, defaults = DeviceEvaluator(chip.name), text_of({})
    return Timer(
        "the device's events around replays of a graph of calls",
        lambda case, backward: evaluator.timer(case, backward)(defaults),
        tuning=defaults,
    )


def _mindspore_timer(_: Chip) -> Timer:
    import mindspore

    trial.start_mindspore(0)

    def microseconds(case: Case, _: bool) -> float:
        forward = trial.mindspore_function(case)
        tensors = list(map(to_mindspore, case.inputs()[0]))
        return _queued(lambda: forward(*tensors), mindspore.runtime.synchronize)

    # MindSpore's gradient cannot be called without the forward pass.
    return Timer(_QUEUED, microseconds, has_backward=False)


TIMERS = {"acl": _acl_timer, "torch_npu": _torch_timer, "aclnn": _mindspore_timer}


def modelled_as(chip: Chip) -> str | None:
    """A chip that the model lacks takes the nearest of its architecture, by cores and by clock."""

    def distance(other: Chip) -> tuple[bool, int, int]:
        cores, clock = abs(other.cores - chip.cores), abs(other.clock_mhz - chip.clock_mhz)
        return other.name != chip.name, cores, clock

    alike = [c for c in CHIPS if c.name in chip_names() and c.npu_arch == chip.npu_arch]
    return min(alike, key=distance).name if alike else None


def row(timer: Timer, chip: Chip, case: Case, backward: bool, simulated: bool) -> dict[str, Any]:
    """The calls repeat, so a small one finds its data in L2 and a large one does not."""
    plan = plan_of(case, backward, chip.cores, timer.tuning, chip=chip.name)
    model = modelled_as(chip)
    return {
        "call": str(case),
        "backward": backward,
        "variant": plan.variant,
        "simulated_us" if simulated else "measured_us": timer.microseconds(case, backward),
        "modelled_warm_us": time_us(plan, figures_of(model), _WARM) if model else None,
        "modelled_cold_us": time_us(plan, figures_of(model), COLD) if model else None,
    }

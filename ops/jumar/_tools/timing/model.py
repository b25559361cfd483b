"""Plans a call's launches, and gives their time in the model."""

from jumar import _core
from jumar._operators.dtypes import ABSENT, CODES
from jumar._runtime.native import ALL_OUTPUTS, bind
from jumar._tools.timing.chips import Figures
from jumar._verify.cases import Case

# L2 holds nothing of use, and every byte that is written is paid for in HBM time.
COLD = _core.Conditions()
_MOST_BYTES = 8 << 30


def plan_of(
    case: Case,
    backward: bool,
    cores: int,
    tuning: str | None = None,
    *,
    saves: bool = False,
    chip: str = "",
) -> _core.Plan:
    """Plans the backward pass with every gradient, or the forward one, for training if `saves`."""
    operator, call = case.operator, case.call
    operator.load_kernel()
    bound, inputs = bind(operator, call.attributes), call.inputs
    kernel, wanted = bound.forward, ALL_OUTPUTS if saves else (1 << operator.returned) - 1
    if backward:
        assert bound.backward is not None
        inputs = operator.backward_inputs(case.results, inputs, call.outputs)
        kernel, wanted = bound.backward, ALL_OUTPUTS
    specs = [(spec.shape, CODES[spec.dtype]) if spec else ((), ABSENT) for spec in inputs]
    plan = _core.Plan(kernel, specs, cores, wanted, tuning, chip)
    if sum(plan.traffic) > _MOST_BYTES:
        raise ValueError(
            f"{case} moves over {_MOST_BYTES >> 30} GiB, which is more than the model holds. "
            "Cure: take fewer rows; at this size the time is proportional to them."
        )
    return plan


def time_us(plan: _core.Plan, chip: Figures, conditions: _core.Conditions = COLD) -> float:
    return float(plan.replay(chip, conditions)["time_ns"]) / 1e3


def roofline_us(plan: _core.Plan, chip: Figures, conditions: _core.Conditions = COLD) -> float:
    """Returns the time of a plain copy that reads each input once and writes each output once."""
    return _core.copy_time_us(*plan.traffic, chip, conditions)

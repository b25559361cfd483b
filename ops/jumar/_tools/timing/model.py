"""Plans a call's launches, and gives their time in the model."""

from jumar import _core
from jumar._operators import Attributes, Operator, Specs
from jumar._operators.dtypes import ABSENT, CODES
from jumar._runtime.native import ALL_OUTPUTS, bind
from jumar._tools.timing.chips import Figures
from jumar._verify.cases import Case

# No cache holds anything of use, and every byte that is written is paid for in HBM time.
COLD = _core.Conditions()
_MOST_BYTES = 8 << 30
_REPLAYED_COPY_BYTES = 32 << 20


def plan_kernel(
    operator: Operator,
    attributes: Attributes,
    backward: bool,
    inputs: Specs,
    wanted: int,
    cores: int,
    tuning: str | None = None,
    chip: str = "",
) -> _core.Plan:
    """Plans one of an operator's two kernels, for the outputs that have a bit in `wanted`."""
    operator.load_kernel()
    bound = bind(operator, attributes)
    kernel = bound.backward if backward else bound.forward
    assert kernel is not None
    specs = [(spec.shape, CODES[spec.dtype]) if spec else ((), ABSENT) for spec in inputs]
    plan = _core.Plan(kernel, specs, cores, wanted, tuning, chip)
    if sum(plan.traffic) > _MOST_BYTES:
        raise ValueError(
            f"this call of {operator.name} moves over {_MOST_BYTES >> 30} GiB, which is more than "
            "the model holds. Cure: take fewer rows; at this size the time is proportional to them."
        )
    return plan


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
    inputs, wanted = call.inputs, ALL_OUTPUTS if saves else (1 << operator.returned) - 1
    if backward:
        inputs, wanted = operator.backward_inputs(case.results, inputs, call.outputs), ALL_OUTPUTS
    return plan_kernel(operator, call.attributes, backward, inputs, wanted, cores, tuning, chip)


def time_us(plan: _core.Plan, chip: Figures, conditions: _core.Conditions = COLD) -> float:
    return float(plan.replay(chip, conditions)["time_ns"]) / 1e3


def copy_us(loaded_bytes: int, stored_bytes: int, chip: Figures) -> float:
    """Returns the time of a plain copy. Past the part that is replayed, it moves at HBM's speed."""
    total = loaded_bytes + stored_bytes
    share = min(1, _REPLAYED_COPY_BYTES / max(total, 1))
    replayed_us = _core.copy_time_us(
        int(loaded_bytes * share), int(stored_bytes * share), chip, COLD
    )
    return replayed_us + total * (1 - share) / chip["hbm_gb_per_s"] / 1e3


def roofline_us(plan: _core.Plan, chip: Figures, conditions: _core.Conditions = COLD) -> float:
    """Returns the time of a plain copy that reads each input once and writes each output once."""
    return _core.copy_time_us(*plan.traffic, chip, conditions)

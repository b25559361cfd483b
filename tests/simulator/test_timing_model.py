"""The timing model: what must hold of any kernel's time, and its error against published times."""

import itertools

import pytest

import validation
from jumar import _core
from jumar._tools.timing.chips import chip_names, figures_of, model_error
from jumar._tools.timing.model import plan_of, roofline_us, time_us
from jumar._tools.timing.profile import profile
from tests.support import native_build
from tests.support.strategy_cases import map_case, norm_case, sum_case

B1 = figures_of("Ascend910B1")
HALF = ("float16", "float16")
CASES = [
    norm_case("layer_norm", (300, 1000), HALF),
    norm_case("add rms", (3, 70001), ("float32", "float32")),
    map_case("softmax", (2, 300, 77), "bfloat16", dim=1),
    sum_case((900, 2048), -1, "float16"),
]


@pytest.fixture(scope="module")
def program():
    return native_build.build("replicas")


@pytest.fixture(scope="module")
def predicted(program):
    rows = {row["id"]: row for row in validation.published("calibration")}
    return lambda name: validation.predict(program, rows[name])


@pytest.mark.parametrize(
    ("name", "what"),
    [
        ("bank_1", "an instruction's start-up and rate"),
        ("bank_2", "two reads in one bank group"),
        ("bank_5", "a read and a write in one bank"),
        ("bank_7", "a broadcast operand"),
        ("empty_40", "the launch"),
        ("add_hp_1", "one core's copies"),
        ("add_hp_5", "a bypass of L2"),
        ("copy_4", "misaligned bursts"),
        ("copy_6", "hits in L2"),
        ("tq_add_b64", "queues"),
        ("rowsum_b1", "cores that store into one line"),
    ],
)
def test_each_effect_reproduces_its_calibration_row(predicted, name, what):
    assert abs(predicted(name).error) < 0.11, what


def test_the_error_that_the_commands_quote_is_the_model_s(program):
    held_out = [validation.predict(program, row) for row in validation.from_production("held_out")]
    assert validation.quoted_error(held_out) == pytest.approx(model_error(), abs=0.005)


def test_no_family_is_both_fitted_to_and_judged_on():
    fitted, judged = (
        {row["family"] for row in validation.published(use)} for use in ("calibration", "held_out")
    )
    assert not fitted & judged
    assert "empty" in fitted
    assert "vendor_rms_norm" in judged


@pytest.mark.parametrize("chip", chip_names())
@pytest.mark.parametrize("case", CASES, ids=str)
def test_nothing_beats_the_copy_nor_the_copy_the_memory(case, chip):
    figures = figures_of(chip)
    plan = plan_of(case, False, int(figures["cores"]))
    at_peak_us = sum(plan.traffic) / figures["hbm_gb_per_s"] / 1e3
    assert at_peak_us < roofline_us(plan, figures) < time_us(plan, figures)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_harsher_conditions_take_longer(case):
    plan = plan_of(case, False, 48)
    warm, cold, serial = (
        time_us(plan, B1, _core.Conditions(code_is_cached=True, **conditions))
        for conditions in ({"warm": True}, {}, {"overlap": False})
    )
    assert warm < cold < serial
    assert cold < time_us(plan, B1)


def test_code_is_fetched_once_unless_it_overflows_the_instruction_cache():
    def setup_ns(rows, chip=B1, **conditions):
        plan = plan_of(norm_case("layer_norm", (rows, 4096), HALF), False, 1)
        return plan.replay(chip, _core.Conditions(**conditions))["launches"][0]["setup_ns"]

    assert setup_ns(80, code_is_cached=True) < setup_ns(81) == pytest.approx(setup_ns(162))
    small_cache = B1 | {"cached_calls": 16}
    assert setup_ns(160, small_cache) > 1.5 * setup_ns(80, small_cache)


def test_write_back_is_charged_unless_the_output_may_stay_in_l2():
    plan = plan_of(norm_case("rms", (1024, 4096), ("float32", "float32")), False, 48)
    for write_back, charged in ((True, sum(plan.traffic)), (False, plan.traffic[0])):
        (launch,) = plan.replay(B1, _core.Conditions(write_back=write_back))["launches"]
        assert launch["hbm_busy_ns"] * B1["hbm_gb_per_s"] == pytest.approx(charged, rel=1e-3)
    # An L2 that cannot hold it has to write nearly all of it back.
    (launch,) = plan.replay(B1 | {"l2_mib": 1}, _core.Conditions(write_back=False))["launches"]
    assert launch["hbm_busy_ns"] * B1["hbm_gb_per_s"] > 0.96 * sum(plan.traffic)


def test_blocks_beyond_the_cores_run_in_further_waves():
    plan = plan_of(map_case("gelu", (1 << 21,), "float16"), False, 48)
    few, many = (
        time_us(plan, B1 | {"cores": cores}, _core.Conditions(code_is_cached=True))
        for cores in (12, 48)
    )
    assert 3.2 < few / many < 4


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_pipe_does_one_thing_at_a_time_and_waits_for_its_data(case):
    result = profile(case, False, B1, timeline=True)
    spans = sorted(result.timeline, key=lambda span: (span.core, span.pipe, span.start_ns))
    for _, group in itertools.groupby(spans, lambda span: (span.core, span.pipe)):
        assert all(a.end_ns <= b.start_ns for a, b in itertools.pairwise(group))
    first = {
        name: min(span for span in spans if span.core == 0 and span.pipe == pipe)
        for name, pipe in (("load", 2), ("store", 3))
    }
    between = [
        span
        for span in spans
        if (span.launch, span.core, span.pipe) == (0, 0, 1) and span.name != "Duplicate"
    ]
    assert first["load"].end_ns <= between[0].start_ns < first["store"].start_ns
    assert max(span.end_ns for span in spans) <= result.time_us * 1e3 + 1e-6


def test_a_chip_needs_every_figure():
    plan = plan_of(CASES[0], False, 48)
    for figures in ({k: v for k, v in B1.items() if k != "l2_mib"}, B1 | {"l2_mib": 0}):
        with pytest.raises(ValueError, match="positive figure for l2_mib"):
            time_us(plan, figures)

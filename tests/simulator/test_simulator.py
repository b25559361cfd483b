"""The simulator's checks, through the broken kernels in tests/native."""

import re

import pytest

from tests.simulator.kernels import comments, run
from tests.support import ROOT

BROKEN = {
    it.kernel: (f"{it.file}:{it.line + 1}", it.match[1] or "0", it.match[2])
    for it in comments(r"Stops(?: on core (\d))?: (.*)")
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_kernel_is_stopped_at_its_mistake(name):
    place, core, check = BROKEN[name]
    result = run(name, "broken")
    assert result.returncode == 1
    assert re.fullmatch(rf"{place}: core {core}: {check}: .+\. Cure: .+\.\n", result.stdout)


@pytest.mark.parametrize("name", BROKEN)
def test_the_mended_kernel_raises_no_alarm(name):
    result = run(name)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    ("name", "forgiven"),
    [
        ("no_barrier_before_a_read", True),
        ("scalar_read_of_a_vector_result", True),
        ("vector_read_of_a_scalar_write", True),
        ("padding_left_undefined", True),
        ("use_after_free", True),
        ("no_flag_after_a_load", False),
        ("buffer_reused_during_a_store", False),
        ("two_loads_to_one_place", False),
        ("count_past_the_buffer", False),
        ("read_past_the_buffer", True),
        ("load_past_the_tensor", True),
        ("load_a_block_past_the_tensor", False),
        ("store_past_the_tensor_cores", False),
        ("mask_wider_than_a_repeat", True),
        ("repeats_wrapped_to_zero", True),
        ("too_many_repeats", False),
        ("tensor_never_freed", True),
        ("flag_never_awaited", False),
        ("nine_buffers_at_one_position", True),
        ("equal_values_from_two_cores", True),
        ("tail_rounded_into_the_neighbour_cores", False),
        ("float_sums_in_any_order_cores", True),
        ("atomic_add_before_the_zeros_cores", False),
        ("one_line_for_two_cores", True),
        ("sync_all_in_a_vector_only_kernel_cores", True),
        ("sync_all_that_one_skips_cores", False),
    ],
)
def test_as_compiled_it_forgives_only_what_the_compiler_mends_or_does_no_harm(name, forgiven):
    result = run(name, "as-compiled")
    assert (result.returncode == 0) == forgiven, result.stdout


def test_every_check_has_a_broken_kernel():
    source = (ROOT / "sim/src/fault.h").read_text()
    names = re.search(r"struct Check \{(.*?)\}", source, re.DOTALL)[1]
    # Only another chip can fail the last one, so test_other_chips.py has its kernels.
    covered = {check for _, _, check in BROKEN.values()} | {"unsupported"}
    assert set(re.findall(r'"(.*?)"', names)) == covered


def test_a_missing_sync_names_the_other_instruction_and_the_event():
    file, line = BROKEN["no_flag_after_a_load"][0].split(":")
    message = run("no_flag_after_a_load", "broken").stdout
    assert f"DataCopy at {file}:{int(line) - 3}" in message
    assert "HardEvent::MTE2_V" in message


def test_an_output_must_be_written_completely():
    assert run("approximations", "output").returncode == 0
    assert "no core wrote byte 36 of y" in run("copy_within_ub", "output").stdout


@pytest.mark.parametrize(
    "name", ["one_line_for_two_cores", "sync_all_in_a_vector_only_kernel_cores"]
)
def test_anyone_can_ask_for_the_checks_between_cores(name):
    assert f": {BROKEN[name][2]}: " in run(name, "multicore").stdout


def test_sync_all_hangs_with_more_blocks_than_cores():
    assert run("sync_all_that_one_skips_cores", blocks=48).returncode == 0
    message = run("sync_all_that_one_skips_cores", blocks=49).stdout
    assert "the launch has 49 blocks, and only 48 can run at once" in message


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("float_straight_to_int8", "cast to half, and then to int8_t"),
        ("int8_straight_to_bfloat16", "cast to half, then to float, and then to bfloat16_t"),
        ("half_straight_to_bfloat16", "cast to float, and then to bfloat16_t"),
    ],
)
def test_a_missing_cast_names_the_way_round(name, cure):
    assert run(name, "broken").stdout.endswith(f"Cure: {cure}.\n")

"""The simulator's checks and its instructions, through the kernels in tests/native."""

import re
import subprocess
from math import inf, nan

import numpy as np
import pytest

from tests.support import ROOT, native_build

SOURCE = "tests/native/broken_kernels.cpp"


def _broken_kernels():
    kernels = {}
    for number, line in enumerate((ROOT / SOURCE).read_text().splitlines(), 1):
        if found := re.match(r"KERNEL\((\w+)\)", line):
            name = found[1]
            kernels[name] = None
        elif found := re.match(r"\s*// Stops(?: on core (\d))?: (.*)", line):
            kernels[name] = number + 1, found[1] or "0", found[2]
    return kernels


BROKEN = _broken_kernels()


@pytest.fixture(scope="module")
def run():
    program = native_build.build("sim_kernels")

    def run_kernel(name, *mode):
        blocks = "2" if name.endswith("_cores") else "1"
        return subprocess.run([program, name, blocks, *mode], capture_output=True, text=True)

    return run_kernel


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_kernel_is_stopped_at_its_mistake(run, name):
    line, core, check = BROKEN[name]
    result = run(name, "broken")
    assert result.returncode == 1
    assert re.fullmatch(rf"{SOURCE}:{line}: core {core}: {check}: .+\. Cure: .+\.\n", result.stdout)


@pytest.mark.parametrize("name", BROKEN)
def test_the_mended_kernel_raises_no_alarm(run, name):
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
    ],
)
def test_as_compiled_it_forgives_only_what_the_compiler_mends_or_does_no_harm(run, name, forgiven):
    result = run(name, "as-compiled")
    assert (result.returncode == 0) == forgiven, result.stdout


def test_every_check_has_a_broken_kernel():
    source = (ROOT / "sim/src/fault.h").read_text()
    names = re.search(r"struct Check \{(.*?)\}", source, re.DOTALL)[1]
    assert set(re.findall(r'"(.*?)"', names)) == {check for _, _, check in BROKEN.values()}


def test_a_missing_sync_names_the_other_instruction_and_the_event(run):
    line = BROKEN["no_flag_after_a_load"][0]
    message = run("no_flag_after_a_load", "broken").stdout
    assert f"DataCopy at {SOURCE}:{line - 3}" in message
    assert "HardEvent::MTE2_V" in message


def test_an_output_must_be_written_completely(run):
    assert run("approximations", "output").returncode == 0
    assert "no core wrote byte 36 of y" in run("copy_within_ub", "output").stdout


# In the order RINT, ROUND, FLOOR, CEIL, TRUNC.
RESULTS = {
    "round_to_half": [
        *(2048, -2048, 2052, inf),
        *(2050, -2050, 2052, inf),
        *(2048, -2050, 2050, 65504),
        *(2050, -2048, 2052, inf),
        *(2048, -2048, 2050, 65504),
        *(2050, -2050, 2050),  # ODD
    ],
    "round_to_bfloat16": [
        *(256, -256, 260, 258, -258, 260, 256, -258, 258, 258, -256, 260, 256, -256, 258)
    ],
    "round_to_integer": [
        *(2, -2, 4, 3, -3, 4, 2, -3, 3, 3, -2, 4, 2, -2, 3),
        *(2, -2, 4),  # float to float rounds as well
        *(2**24 + step for step in (0, 2, 0, 2, 0)),
    ],
    "gather_counts_bytes": [19, 9, -1],
    "shifts_fill_with_zeros": [6, 2],
    "nan_propagates": [nan] * 5,
    "multiply_adds": [3 * 5 - 1, 3 * 14 + 5, 47 + 10 * 3],
    "unary_functions": [0, 1, 0, nan, 0, -inf],
    "half_arithmetic_rounds_and_overflows": [2064, inf],
    "integers_wrap": [-(2**31)],
    "masks_and_strides": [
        *(*range(1, 9), *[-1] * 8, 1, 2, *[-1] * 6),
        *(*range(33, 41), *[-1] * 8, 33, 34, *[-1] * 6),
    ],
    "reductions": [*(6, -1, 198), *(36, 19, 198, *[-1] * 5, 548, 147, -1), *(8, 10)],
    "sums_are_pairwise": [2**24 + 2],
    "padding": [*(3, 4, 5, *[3] * 5), *(7, 8, 9, *[7] * 5), *(9, 1, 2, *[9] * 5)],
    "copy_within_ub": [*range(9, 17), -1],
    "strided_copies": [
        *(*range(1, 9), *range(33, 41), 1, 2, *[-1] * 6, 33, 34, *[0] * 6),
        *(*range(1, 9), *[0] * 8, *range(33, 41)),
    ],
    "reductions_of_a_count": [200 * 201 // 2, 131, -1],
    "tensors_at_given_addresses": [*range(9, 17)],
}


def _output(result):
    assert result.returncode == 0, result.stdout
    return np.array(result.stdout.split(), np.float32)


@pytest.mark.parametrize(("name", "expected"), RESULTS.items())
def test_instructions_compute_what_the_documents_say(run, name, expected):
    np.testing.assert_array_equal(_output(run(name)), expected + [0] * (256 - len(expected)))


def test_rsqrt_and_reciprocal_are_as_coarse_as_documented(run):
    x = np.arange(1, 129)
    for result, exact in zip(
        np.split(_output(run("approximations")), 2), (x**-0.5, 1 / x), strict=True
    ):
        assert 1e-3 < np.abs(result / exact - 1).max() < 4e-3


@pytest.mark.parametrize(
    "statement", ["AscendC::SyncAll();", "global.GetValue(0);", "float f = bfloat16_t{};"]
)
def test_what_is_not_simulated_does_not_compile(statement):
    def compiles(body):
        function = f"void f(AscendC::GlobalTensor<float> global) {{ {body} }}"
        source = f'#include "kernel_operator.h"\n{function}'
        command = ["c++", "-std=c++17", "-fsyntax-only", f"-I{ROOT}/sim/include", "-xc++", "-"]
        return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0

    assert compiles("global[0];")
    assert not compiles(statement)

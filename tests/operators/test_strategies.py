"""Every strategy, SIMD level and dtype, forward and backward, against float64."""

from dataclasses import replace

import pytest
import torch

import jumar
from jumar import _core
from jumar._operators import OPERATORS
from jumar._verify.cases import Case, checked_options
from tests.support.calls import DTYPES, check_case, ran
from tests.support.families import NORM_NAMES, elementwise_cases, label
from tests.support.strategy_cases import (
    CPU_COLUMNS,
    CPU_NORMS,
    CPU_SOFTMAX,
    CPU_SUMS,
    FAMILY,
    NORM_DTYPES,
    SIM_COLUMNS,
    SIM_NORMS,
    SIM_SOFTMAX,
    SIM_SUMS,
    SMALL_CHIP,
    map_case,
    norm_case,
    sum_case,
)

# The CPU kernels take a second pass over rows whose mean is not small.
MEANS = (0.125, 3.0)
SOFTMAX_DTYPES = [*((dtype, None) for dtype in DTYPES), ("bfloat16", "float32")]
sampled_on_older_processors = pytest.mark.sampled(simd_level=_core.simd_level())


def both(case, backend, variant):
    return [(op, backend, variant) for op in (case.operator.name, case.operator.backward_name)]


def test_every_norm_is_taken_through_the_strategies():
    assert {name for name, _ in FAMILY.values()} == set(NORM_NAMES)


@sampled_on_older_processors
@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@pytest.mark.parametrize("shape", CPU_NORMS, ids=str)
def test_cpu_norms(simd_level, shape, dtypes, flavour):
    torch.set_num_threads(2)
    case, (forward, backward) = norm_case(flavour, shape, dtypes), CPU_NORMS[shape]
    for mean in MEANS:
        assert ran(check_case(case, mean=mean)) == [
            (case.operator.name, "cpu", f"{forward}/{simd_level}"),
            (case.operator.backward_name, "cpu", f"{backward}/{simd_level}"),
        ]


@sampled_on_older_processors
@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES[:4], ids="+".join)
@pytest.mark.parametrize("shape", CPU_COLUMNS, ids=str)
def test_cpu_channels_first_norms(simd_level, shape, dtypes, flavour):
    torch.set_num_threads(2)
    case = norm_case(flavour, shape, dtypes, begin_dim=1)
    assert ran(check_case(case, mean=3.0)) == both(
        case, "cpu", f"{CPU_COLUMNS[shape]}/{simd_level}"
    )


@pytest.mark.parametrize("dtypes", SOFTMAX_DTYPES, ids=str)
@pytest.mark.parametrize(("shape", "dim"), CPU_SOFTMAX, ids=str)
def test_cpu_softmax(simd_level, shape, dim, dtypes):
    torch.set_num_threads(2)
    launches = check_case(map_case("softmax", shape, dtypes[0], dim=dim, dtype=dtypes[1]))
    assert ran(launches) == [
        (op, "cpu", f"{strategy}/{simd_level}")
        for op, strategy in zip(
            ("softmax", "softmax_backward"), CPU_SOFTMAX[shape, dim], strict=True
        )
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", elementwise_cases(), ids=label)
@pytest.mark.parametrize("shape", [(43,), (7, 9001)], ids=str)
def test_elementwise_operators(backend, simd_level, shape, case, dtype):
    _core.set_simulated_chip(*SMALL_CHIP)
    case = replace(case, shape=shape, dtype=dtype)
    variant = f"elementwise/{simd_level}" if backend == "cpu" else "elementwise"
    assert ran(check_case(case)) == both(case, backend, variant)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "dim"), CPU_SUMS, ids=str)
def test_cpu_sums(simd_level, shape, dim, dtype):
    launches = check_case(sum_case(shape, dim, dtype))
    assert ran(launches) == [("reduce_sum", "cpu", f"{CPU_SUMS[shape, dim]}/{simd_level}")]


@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@pytest.mark.parametrize("shape", SIM_NORMS, ids=str)
def test_ascend_norms(shape, dtypes, flavour):
    _core.set_simulated_chip(*SMALL_CHIP)
    case = norm_case(flavour, shape, dtypes)
    with jumar.backend("sim"):
        assert ran(check_case(case)) == [
            (case.operator.name, "sim", SIM_NORMS[shape]),
            (case.operator.backward_name, "sim", SIM_NORMS[shape]),
        ]


@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@pytest.mark.parametrize("shape", SIM_COLUMNS, ids=str)
def test_ascend_channels_first_norms(shape, dtypes, flavour):
    _core.set_simulated_chip(*SMALL_CHIP)
    case = norm_case(flavour, shape, dtypes, begin_dim=-2)
    with jumar.backend("sim"):
        assert ran(check_case(case, mean=3.0)) == both(case, "sim", SIM_COLUMNS[shape])


@pytest.mark.parametrize("dtypes", SOFTMAX_DTYPES, ids=str)
@pytest.mark.parametrize(("shape", "dim"), SIM_SOFTMAX, ids=str)
def test_ascend_softmax(shape, dim, dtypes):
    _core.set_simulated_chip(*SMALL_CHIP)
    case = map_case("softmax", shape, dtypes[0], dim=dim, dtype=dtypes[1])
    with jumar.backend("sim"):
        assert ran(check_case(case)) == both(case, "sim", SIM_SOFTMAX[shape, dim])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("shape", "dim"), SIM_SUMS, ids=str)
def test_ascend_sums(shape, dim, dtype):
    _core.set_simulated_chip(*SMALL_CHIP)
    with jumar.backend("sim"):
        launches = check_case(sum_case(shape, dim, dtype))
    assert ran(launches) == [("reduce_sum", "sim", SIM_SUMS[shape, dim])]


@pytest.mark.parametrize(
    ("cores", "shape", "dtype", "forward", "backward"),
    [
        (48, (500, 768), "bfloat16", "multi_row", "multi_row"),
        (40, (40, 4608), "float32", "single_row", "single_row"),
        (48, (3, 8192), "float16", "single_row", "split_row"),
        (40, (80, 16385), "bfloat16", "long_row", "long_row"),
        (48, (5, 70001), "float32", "split_row", "split_row"),
    ],
)
def test_ascend_norms_on_the_real_chips(cores, shape, dtype, forward, backward):
    _core.set_simulated_chip(cores, 188160)
    with jumar.backend("sim"):
        launches = check_case(norm_case("erf", shape, (dtype, dtype)))
    assert [(launch.backend, launch.variant) for launch in launches] == [
        ("sim", forward),
        ("sim", backward),
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_row_of_more_tiles_than_one_merge_takes(dtype):
    _core.set_simulated_chip(1, 65536)
    with jumar.backend("sim"):
        launches = check_case(norm_case("layer_norm", (2, 200_003), (dtype, dtype)), mean=3.0)
    assert {(launch.backend, launch.variant) for launch in launches} == {("sim", "long_row")}


@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
def test_the_reference_back_end(dtypes, flavour):
    case = norm_case(flavour, (33, 200), dtypes)
    with jumar.backend("reference"):
        assert ran(check_case(case)) == [
            (case.operator.name, "reference", "formula"),
            (case.operator.backward_name, "reference", "formula"),
        ]


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_the_reference_back_end_with_each_option(operator):
    for options in checked_options(operator):
        with jumar.backend("reference"):
            launches = check_case(Case(operator, (33, 200), "float32", options))
        assert {launch.backend for launch in launches} == {"reference"}

"""Every CUDA strategy and dtype, aligned and not, forward and backward, against float64."""

from dataclasses import replace

import pytest
import torch

import jumar
from jumar.torch import layer_norm
from tests.device.cuda.detour import MULTIPROCESSORS
from tests.support.calls import DTYPES, case_in_torch, check_case, ours
from tests.support.families import elementwise_cases, label
from tests.support.strategy_cases import (
    FAMILY,
    NORM_DTYPES,
    image_cases,
    language_cases,
    map_case,
    norm_case,
    sum_case,
)

pytestmark = pytest.mark.usefixtures("backend")

# With this many lines or panels, none is split.
MANY = 2 * MULTIPROCESSORS + 1
# Shape and axis: strategy. An odd run is unaligned.
LINES = {
    ((301, 8), -1): "registers",
    ((70, 43), -1): "registers",
    ((21, 768), -1): "registers",
    ((5, 4104), -1): "registers",
    ((3, 8191), -1): "registers",
    ((MANY, 32776), -1): "long_row",
    ((MANY, 32777), -1): "long_row",
    ((1, 40000), -1): "split_row",
    ((2, 33003), -1): "split_row",
    ((3, 5, 1104), 1): "columns",
    ((MANY, 101, 72), 1): "columns",
    ((MANY, 43, 3), 1): "columns",
    ((1, 4, 301), 1): "columns",
    ((1, 1101, 40), 1): "split_columns",
    ((2, 601, 77), 1): "split_columns",
}
every_strategy = pytest.mark.parametrize(("shape", "axis"), LINES, ids=str)


def assert_reaches_its_strategy(case, axis, **input_options):
    expected = LINES[case.shape, axis] + "/unaligned" * (case.shape[-1] % 2)
    assert {launch.variant for launch in check_case(case, **input_options)} == {expected}


@pytest.mark.sampled
@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize("dtypes", NORM_DTYPES, ids="+".join)
@every_strategy
def test_norms(shape, axis, dtypes, flavour):
    case = norm_case(flavour, shape, dtypes, begin_dim=axis)
    assert_reaches_its_strategy(case, axis)
    if LINES[shape, axis] == "registers":  # which measure again if the mean is not small
        assert_reaches_its_strategy(case, axis, mean=3.0)


@pytest.mark.parametrize("dtype", DTYPES)
@every_strategy
def test_the_fullest_norm_softmax_and_sum(shape, axis, dtype):
    assert_reaches_its_strategy(norm_case("residual", shape, (dtype, dtype), begin_dim=axis), axis)
    assert_reaches_its_strategy(map_case("softmax", shape, dtype, dim=axis), axis)
    if shape[-1] != 3:  # such narrow rows are joined first
        assert_reaches_its_strategy(sum_case(shape, axis, dtype), axis)


@pytest.mark.parametrize("width", [16384, 24576])
def test_the_widest_rows_that_registers_hold(width):
    case = norm_case("add" if width == 16384 else "layer_norm", (2, width), ("float16", "float16"))
    assert check_case(case, mean=3.0)[0].variant == "registers"


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", elementwise_cases(), ids=label)
@pytest.mark.parametrize(("count", "variant"), [(20_008, ""), (20_001, "/unaligned")])
def test_elementwise_operators(count, variant, case, dtype):
    launches = check_case(replace(case, shape=(count,), dtype=dtype))
    assert [launch.variant for launch in launches] == [f"elementwise{variant}"] * 2


@pytest.mark.parametrize("shape", [(300, 256), (2, 33000)], ids=str)
@pytest.mark.parametrize("needed", range(3), ids=["x", "weight", "bias"])
def test_one_gradient_alone(shape, needed):
    tensors, dys = case_in_torch(norm_case("layer_norm", shape, ("float32", "float32")))
    expected = ours("layer_norm", tensors, dys, normalized_shape=shape[1])[1 + needed]
    x, *parameters = leaves = list(tensors.values())
    leaves[needed].requires_grad_()
    layer_norm(x, shape[1], *parameters).backward(dys[0])
    assert torch.equal(leaves[needed].grad, expected)


def test_a_held_row_does_not_depend_on_its_batch():
    x = torch.randn(300, 96)
    x[::7] += 100
    with jumar.record() as launches:
        assert torch.equal(layer_norm(x, 96)[5:9], layer_norm(x[5:9], 96))
    assert [launch.variant for launch in launches] == ["registers"] * 2


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", [*language_cases(), *image_cases()], ids=str)
def test_language_operators(case, dtype):
    launches = check_case(replace(case, dtype=dtype))
    assert [launch.op for launch in launches] == [case.operator.name, case.operator.backward_name]

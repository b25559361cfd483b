"""The gated activations. The tests of elementwise operators cover their shapes and dtypes."""

import math

import pytest
import torch

import jumar
from jumar.torch import swiglu
from tests.support.calls import TORCH_DTYPES, assert_all_equal, check_call, with_gradients

INF = math.inf


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
def test_swiglu_is_right_in_the_tails_and_at_the_infinities(backend, simd_level, dtype):
    gate = torch.tensor([-INF, -1e4, -200, 0, 200, 1e4, INF], dtype=dtype)
    up = torch.full_like(gate, 2)
    y, dgate, dup = with_gradients(swiglu, (gate, up), torch.ones_like(gate))
    assert_all_equal((y, dup), (2 * gate.relu(), gate.relu()))
    assert dgate.tolist() == [0, 0, 0, 1, 2, 2, 2]


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
def test_swiglu_is_accurate_over_the_range_of_its_gate(backend, simd_level, dtype):
    gate = torch.linspace(-30, 30, 1001).to(dtype)
    check_call("swiglu", (gate, torch.randn(1001).to(dtype)), torch.randn(1001).to(dtype))


def test_a_nan_stays_in_its_element(backend, simd_level):
    gate, up = torch.tensor([math.nan, 1, 1]), torch.tensor([1, math.nan, 1])
    y, dgate, dup = with_gradients(swiglu, (gate, up), torch.ones(3))
    assert y.isnan().tolist() == dgate.isnan().tolist() == [True, True, False]
    assert dup.isnan().tolist() == [True, False, False]


@pytest.mark.parametrize("width", [1, 16, 100, 1000])
def test_the_halves_of_a_packed_tensor_give_the_same_bits_as_copies(backend, width):
    halves, dy = torch.randn(3, 7, 2 * width).bfloat16().chunk(2, -1), torch.randn(3, 7, width)
    copies = [half.contiguous() for half in halves]
    assert_all_equal(*(with_gradients(swiglu, pair, dy.bfloat16()) for pair in (halves, copies)))


def test_the_halves_of_a_packed_tensor_are_not_copied():
    gate, up = torch.randn(64, 256).chunk(2, -1)
    with jumar.record() as launches, torch.profiler.profile() as profile:
        swiglu(gate, up)
    assert [launch.backend for launch in launches] == ["cpu"]
    assert not {"aten::copy_", "aten::clone"} & {event.name for event in profile.events()}


def test_the_inputs_must_agree():
    x = torch.ones(2, 4)
    with pytest.raises(ValueError, match=r"swiglu: up must have the shape of gate, \(2, 4\), got"):
        swiglu(x, x[0])
    with pytest.raises(TypeError, match="swiglu: up must be float32, as gate is, got float16"):
        swiglu(x, x.half())

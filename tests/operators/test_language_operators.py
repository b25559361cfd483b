"""The strategies, layouts and special values of `rotary`, the gated norm and `cross_entropy`."""

import math
from dataclasses import replace

import pytest
import torch

import jumar
from jumar import _core
from jumar.torch import cross_entropy, rms_norm, rotary
from tests.support.calls import DTYPES, TORCH_DTYPES, check_call, check_case, ours, ran
from tests.support.strategy_cases import (
    GATED_NORMS,
    LOSSES,
    ROTATIONS,
    SMALL_CHIP,
    language_cases,
    map_case,
)


@pytest.mark.sampled(simd_level=_core.simd_level())
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", language_cases(), ids=str)
def test_cpu_strategies(simd_level, case, dtype):
    torch.set_num_threads(2)
    launches = check_case(replace(case, dtype=dtype))
    assert [(op, backend) for op, backend, _ in ran(launches)] == [
        (case.operator.name, "cpu"),
        (case.operator.backward_name, "cpu"),
    ]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", language_cases(), ids=str)
def test_ascend_strategies(case, dtype):
    _core.set_simulated_chip(*SMALL_CHIP)
    name, options = case.operator.name, dict(case.options)
    table = {"rotary": ROTATIONS, "cross_entropy": LOSSES, "gated_rms_norm": GATED_NORMS}[name]
    interleaved = ("gather" if dtype == "float32" else "neighbours",) * 2
    expected = interleaved if options.get("interleaved") else table[case.shape]
    with jumar.backend("sim"):
        launches = check_case(replace(case, dtype=dtype))
    assert [(launch.backend, launch.variant) for launch in launches] == [
        ("sim", strategy) for strategy in expected
    ]


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("table_dtype", [torch.bfloat16, torch.float32])
@pytest.mark.parametrize(
    "table", [(2, 1, 7, 32), (1, 1, 7, 16), (7, 6), (3, 1, 32), (32,)], ids=str
)
def test_rotary_keeps_the_layout_of_attention(backend, table, table_dtype, interleaved):
    x, dy = (torch.randn(2, 7, 3, 32).bfloat16().transpose(1, 2) for _ in range(2))
    cos, sin = torch.randn(2, *table, dtype=table_dtype)
    launches = check_call("rotary", (x, cos, sin), dy, interleaved=interleaved)
    assert {launch.backend for launch in launches} == {backend}
    y, dx = ours("rotary", (x, cos, sin), (dy,), interleaved=interleaved)
    assert y.stride() == dx.stride() == x.stride()


def test_tables_that_need_a_gradient_get_it():
    x, cos, sin = (torch.randn(5, 4, requires_grad=True) for _ in range(3))
    rotary(x, cos, sin).sum().backward()
    assert torch.equal(cos.grad, x)
    assert torch.equal(sin.grad, torch.cat([-x[:, 2:], x[:, :2]], -1))


@pytest.mark.parametrize(("x", "table"), [((3, 1026), (3, 1026)), ((2, 3, 2, 3, 4), (3, 1, 3, 4))])
def test_a_rotation_past_the_limits_of_the_kernels_takes_the_formula(x, table):
    tensors = torch.randn(x), torch.randn(table), torch.randn(table)
    assert check_call("rotary", tensors, torch.randn(x))[0].backend == "reference"


@pytest.mark.parametrize("gate_first", [False, True])
@pytest.mark.parametrize("weight_dtype", [None, torch.float32])
def test_a_gate_that_is_a_slice_of_a_projection(backend, weight_dtype, gate_first):
    x, gate, dy = torch.randn(9, 3 * 72).bfloat16().chunk(3, -1)
    tensors = {"x": x, "gate": gate, "weight": weight_dtype and torch.randn(72)}
    launches = check_call(
        "gated_rms_norm", tensors, dy, normalized_shape=(72,), gate_first=gate_first
    )
    assert {launch.backend for launch in launches} == {backend}


@pytest.mark.parametrize(("shape", "begin_dim"), [((2, 8193), None), ((6, 6), 0)])
def test_a_gated_norm_past_the_limits_of_the_kernels_takes_the_formula(shape, begin_dim):
    x, gate = torch.randn(2, *shape)
    with jumar.record() as launches:
        y = rms_norm(x, shape[-1], gate=gate, begin_dim=begin_dim)
    assert ran(launches) == [("gated_rms_norm", "reference", "formula")]
    expected = rms_norm(x, shape[-1], begin_dim=begin_dim) * torch.nn.functional.silu(gate)
    torch.testing.assert_close(y, expected)


@pytest.mark.parametrize("classes", [50_257, 151_936, 262_144])
def test_real_vocabularies(backend, classes):
    launches = check_case(map_case("cross_entropy", (3, classes), "bfloat16"))
    assert {launch.backend for launch in launches} == {backend}


@pytest.mark.parametrize("dtype", TORCH_DTYPES)
@pytest.mark.parametrize("classes", [5, 40_000])
def test_masked_logits_and_ignored_rows(backend, classes, dtype):
    logits = torch.full((4, classes), -math.inf, dtype=dtype)
    logits[:2, -2:], logits[2], logits[3, 0] = 60_000, math.nan, math.inf
    labels = torch.tensor([classes - 1, 0, -100, -100])
    losses, dlogits = ours("cross_entropy", (logits, labels), (torch.ones(4),))
    torch.testing.assert_close(losses, torch.tensor([math.log(2), math.inf, 0, 0]))
    expected = torch.zeros_like(logits)
    expected[:2, -2:], expected[0, -1], expected[1, 0] = 0.5, -0.5, -1
    torch.testing.assert_close(dlogits, expected)


def test_the_loss_saves_no_second_array_of_the_size_of_the_logits(backend):
    logits, saved = torch.randn(6, 500, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        cross_entropy(logits, torch.arange(6))
    assert [t.data_ptr() for t in saved if t.numel() > 12] == [logits.data_ptr()]

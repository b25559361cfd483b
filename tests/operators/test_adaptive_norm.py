"""The strategies, layouts and special values of the norms with a scale or shift."""

import math
import re
from dataclasses import replace

import pytest
import torch

import jumar
from jumar import _core
from jumar.torch import layer_norm, rms_norm
from tests.support.calls import DTYPES, assert_all_equal, check_call, check_case, ours, ran
from tests.support.families import IMAGE_NAMES
from tests.support.strategy_cases import ADAPTIVE_NORMS, SMALL_CHIP, image_cases

CASES = [case for case in image_cases() if case.name != "group_norm"]
both_norms = pytest.mark.parametrize("name", IMAGE_NAMES[:2])


def tensors_of(shape, modulation, dtype=torch.float32):
    x, dy = torch.randn(2, *shape, dtype=dtype)
    scale, shift = torch.randn(2, *modulation, dtype=dtype)
    return {"x": x, "scale": scale, "shift": shift}, dy


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_cpu_strategies(simd_level, case, dtype):
    torch.set_num_threads(2)
    assert ran(check_case(replace(case, dtype=dtype))) == [
        (case.name, "cpu", f"rows/{simd_level}"),
        (case.operator.backward_name, "cpu", f"rows/{simd_level}"),
    ]


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_ascend_strategies(case, dtype):
    _core.set_simulated_chip(*SMALL_CHIP)
    with jumar.backend("sim"):
        launches = check_case(replace(case, dtype=dtype))
    assert [launch.backend for launch in launches] == ["sim", "sim"]
    # A case's options change how much fits UB, and so move the border between two strategies.
    assert {launch.variant for launch in launches} <= set(ADAPTIVE_NORMS[case.shape])


@both_norms
@pytest.mark.parametrize("tokens", [1, 9], ids=["per sample", "per token"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_chunks_of_one_projection(backend, name, dtype, tokens):
    """The model is in bfloat16, and Wan computes its modulation in float32."""
    x, dy = torch.randn(2, 3, 9, 72).bfloat16()
    shift, scale, _ = torch.randn(3, tokens, 3 * 72, dtype=dtype).chunk(3, -1)
    check_call(name, {"x": x, "scale": scale, "shift": shift}, dy, normalized_shape=(72,))


def test_chunks_are_read_in_place():
    shift, scale = torch.randn(3, 1, 32).chunk(2, -1)
    with torch.profiler.profile() as profile:
        layer_norm(torch.randn(3, 9, 16), 16, scale=scale, shift=shift)
    assert {"aten::copy_", "aten::clone"}.isdisjoint(event.name for event in profile.events())


@both_norms
@pytest.mark.parametrize("modulation", [(24,), (1, 1, 24), (2, 1, 1, 24), (2, 3, 1, 24)], ids=str)
@pytest.mark.parametrize("absent", ["scale", "shift", None])
def test_each_form_that_has_a_kernel(backend, name, modulation, absent):
    tensors, dy = tensors_of((2, 3, 5, 24), modulation)
    tensors.pop(absent, None)
    check_call(name, tensors | {"weight": torch.randn(24)}, dy, normalized_shape=(24,))


@pytest.mark.parametrize(
    ("scale", "shift"),
    [((3, 4), (3, 4)), ((2, 3, 1), (2, 3, 1)), ((2, 1, 4), (4,)), ((), ())],
    ids=str,
)
def test_any_other_broadcast_takes_the_formula(scale, shift):
    tensors, dy = tensors_of((2, 3, 4), scale)
    tensors["shift"] = torch.randn(shift)
    launches = check_call("adaptive_layer_norm", tensors, dy, normalized_shape=(4,))
    assert {launch.backend for launch in launches} == {"reference"}


def test_a_bias_that_cancels_the_rounded_value_leaves_exactly_the_shift():
    x, scale, shift = (
        torch.tensor([[1.0, -1.0] * 32]),
        torch.randn(1, 64),
        torch.randn(1, 64) * 1e-6,
    )
    y = layer_norm(x, 64, None, -x[0], 0.0, scale=scale, shift=shift, round_before_weight=True)
    assert torch.equal(y, shift)


@pytest.mark.parametrize("wanted", ["x", "weight", "bias", "scale", "shift"])
@pytest.mark.parametrize("tokens", [1, 70], ids=["per sample", "per token"])
def test_one_gradient_alone_is_the_same(backend, tokens, wanted):
    tensors, dy = tensors_of((2, 70, 40), (2, tokens, 40))
    tensors["weight"], tensors["bias"] = torch.randn(2, 40)
    _, *expected = ours("adaptive_layer_norm", tensors, (dy,), normalized_shape=40)
    tensors[wanted].requires_grad_()
    layer_norm(**tensors, normalized_shape=40).backward(dy)
    torch.testing.assert_close(tensors[wanted].grad, expected[list(tensors).index(wanted)])


def test_the_other_options_apply_first(backend):
    tensors, _ = tensors_of((2, 5, 4, 8), (2, 1, 4, 8), torch.bfloat16)
    x, scale, shift = tensors.values()
    options = {"residual": torch.randn_like(x), "weight_offset": 1.0, "round_before_weight": True}
    options |= {"weight": torch.randn(4, 8), "out_dtype": torch.float32}
    expected = rms_norm(x, (4, 8), **options) * (1 + scale.float()) + shift
    torch.testing.assert_close(rms_norm(x, (4, 8), **options, scale=scale, shift=shift), expected)


def test_special_rows(backend):
    tensors, _ = tensors_of((2, 3, 16), (2, 1, 16))
    x, scale, shift = tensors.values()
    x[0, 0], x[0, 1, 3], x[1, 0] = 7.3, math.inf, torch.tensor([1e30, -1e30]).repeat(8)
    y = layer_norm(x, 16, scale=scale, shift=shift)
    assert torch.equal(y[0, 0], shift[0, 0])
    assert y.isnan().any(-1).tolist() == [[False, True, False], [False] * 3]
    torch.testing.assert_close(y[1, 0], x[1, 0].sign() * (1 + scale[1, 0]) + shift[1, 0])


@both_norms
@pytest.mark.parametrize("tokens", [1, 300], ids=["per sample", "per token"])
def test_the_thread_count_changes_nothing(name, tokens):
    tensors, dy = tensors_of((3, 300, 200), (3, tokens, 200))
    tensors["weight"], results = torch.randn(200), []
    for threads in (1, 4):
        torch.set_num_threads(threads)
        results.append(ours(name, tensors, (dy,), normalized_shape=200))
    assert_all_equal(*results)


def test_samples_without_tokens(backend):
    tensors, dy = tensors_of((2, 0, 8), (2, 1, 8))
    y, _, dscale, dshift = ours("adaptive_layer_norm", tensors, (dy,), normalized_shape=8)
    assert y.shape == (2, 0, 8)
    assert_all_equal((dscale, dshift), torch.zeros(2, 2, 1, 8))


def test_a_second_derivative():
    tensors, dy = tensors_of((2, 3, 8), (2, 1, 8))

    def curvature(norm):
        leaves = [tensor.clone().requires_grad_() for tensor in tensors.values()]
        (slope,) = torch.autograd.grad(norm(*leaves).pow(3).sum(), leaves[0], create_graph=True)
        return torch.autograd.grad(slope, leaves, dy)

    torch.testing.assert_close(
        curvature(lambda x, scale, shift: layer_norm(x, 8, scale=scale, shift=shift)),
        curvature(lambda x, scale, shift: torch.layer_norm(x, [8]) * (1 + scale) + shift),
        rtol=1e-4,
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"scale": torch.ones(3, 4)}, "scale must broadcast to the shape of x, (2, 4), got shape"),
        ({"shift": torch.ones(1, 2, 4)}, "shift must broadcast to the shape of x"),
        ({"shift": torch.ones(4), "gate": torch.ones(2, 4)}, "gate cannot go with scale or shift"),
    ],
)
def test_bad_input_is_named(keywords, message):
    with (
        jumar.record() as launches,
        pytest.raises(ValueError, match=re.escape(f"rms_norm: {message}")),
    ):
        rms_norm(torch.ones(2, 4), 4, **keywords)
    assert launches == []

"""The strategies, layouts and special values of `group_norm`, and its torch layer."""

import math
import re
from dataclasses import replace

import pytest
import torch
from torch.nn import functional

import jumar
from jumar import _core
from jumar.torch import GroupNorm, group_norm
from tests.support.calls import (
    DTYPES,
    TORCH_DTYPES,
    assert_all_equal,
    check_call,
    check_case,
    ours,
    ran,
    with_gradients,
)
from tests.support.environments import python
from tests.support.strategy_cases import GROUP_NORMS, SMALL_CHIP, group_case, image_cases

CASES = [case for case in image_cases() if case.name == "group_norm"]
both_layouts = pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])


def call_of(shape, layout=torch.contiguous_format, dtype=torch.float32):
    x, dy = (torch.randn(shape).to(dtype, memory_format=layout) for _ in range(2))
    return (x, *torch.randn(2, shape[1], dtype=dtype)), dy


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_cpu_strategies(simd_level, case, dtype):
    torch.set_num_threads(2)
    strategy = "channels_last" if "channels_last" in case.keywords else "groups"
    variant = f"{'split_' * (case.shape[0] == 1)}{strategy}/{simd_level}"
    assert ran(check_case(replace(case, dtype=dtype))) == [
        ("group_norm", "cpu", variant),
        ("group_norm_backward", "cpu", variant),
    ]


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", CASES, ids=str)
def test_ascend_strategies(case, dtype):
    _core.set_simulated_chip(*SMALL_CHIP)
    ending = "_channels_last" * ("channels_last" in case.keywords)
    with jumar.backend("sim"):
        launches = check_case(replace(case, dtype=dtype))
    assert [(launch.backend, launch.variant) for launch in launches] == [
        ("sim", strategy + ending)
        for strategy in GROUP_NORMS[case.shape, case.keywords["num_groups"]]
    ]


@pytest.mark.parametrize("is_last", [False, True])
def test_the_largest_group_runs_a_kernel(backend, is_last):
    case = group_case((2, 4096, 3), 2, "float32", activation="silu", channels_last=is_last)
    assert len(check_case(case)) == 2


def test_a_larger_group_takes_the_formula():
    launches = check_case(group_case((2, 2049, 3), 1, "float32"))
    assert {launch.backend for launch in launches} == {"reference"}


@pytest.mark.parametrize("shape", [(2, 12, 5, 3), (1, 12, 4, 5, 3), (2, 12, 7)], ids=str)
def test_channels_last_keeps_its_layout(backend, shape):
    (x, weight, bias), dy = call_of(shape)
    x, dy = (t.movedim(1, -1).contiguous().movedim(-1, 1) for t in (x, dy))
    check_call("group_norm", (x, weight, bias), dy, num_groups=4, activation="silu")
    y, dx, *_ = ours("group_norm", (x, weight, bias), (dy,), num_groups=4)
    assert y.stride()[1:] == dx.stride()[1:] == x.stride()[1:]


@both_layouts
def test_neither_layout_is_copied(layout):
    (x, weight, bias), dy = call_of((2, 8, 5, 3), layout)
    with torch.profiler.profile() as profile, jumar.record() as launches:
        ours("group_norm", (x, weight, bias), (dy,), num_groups=2)
    assert [launch.backend for launch in launches] == ["cpu", "cpu"]
    assert {"aten::copy_", "aten::clone"}.isdisjoint(event.name for event in profile.events())


@pytest.mark.parametrize(
    "view", [lambda t: t[:, :, ::2], lambda t: t.transpose(0, 2), lambda t: t.mT], ids="012"
)
def test_other_strides(backend, view):
    (x, weight, bias), dy = call_of((3, 6, 8, 5))
    check_call("group_norm", (view(x), weight, bias), view(dy), num_groups=3)


@pytest.mark.parametrize(
    "wanted", [(True, False, False), (False, True, False), (False, False, True)]
)
@pytest.mark.parametrize("shape", [(2, 6, 5), (1, 2, 30_011)], ids=str)
def test_one_gradient_alone_is_the_same(backend, shape, wanted):
    tensors, dy = call_of(shape)
    _, *expected = ours("group_norm", tensors, (dy,), num_groups=2, activation="silu")
    x, weight, bias = (t.requires_grad_(flag) for t, flag in zip(tensors, wanted, strict=True))
    group_norm(x, 2, weight, bias, activation="silu").backward(dy)
    assert torch.equal(tensors[wanted.index(True)].grad, expected[wanted.index(True)])


@both_layouts
@pytest.mark.parametrize(
    "shape", [(1, 64, 96, 96), pytest.param((1, 64, 1024, 1024), marks=pytest.mark.slow)], ids=str
)
def test_a_large_mean_costs_no_accuracy(backend, shape, layout):
    """The channels' means differ, and the first pixel stands out, as in a VAE's decoder."""
    x = (torch.randn(shape) + torch.randn(64, 1, 1) + 10_000).to(memory_format=layout)
    x[..., 0, 0] += 100
    y = group_norm(x, 32)
    for group in (0, 31):
        exact = x[:, 2 * group : 2 * group + 2].double()
        exact = (exact - exact.mean()) / (exact.var(unbiased=False) + 1e-5).sqrt()
        assert (y[:, 2 * group : 2 * group + 2] - exact).norm() / exact.norm() < 2e-7


@pytest.mark.parametrize("is_last", [False, True])
@pytest.mark.parametrize("backward", [False, True])
def test_one_large_image_uses_every_ascend_core(backward, is_last):
    from jumar._tools.timing.model import plan_of

    case = group_case(
        (1, 128, 1024, 1024), 32, "bfloat16", activation="silu", channels_last=is_last
    )
    assert [launch["cores"] for launch in plan_of(case, backward, 48).launches[:2]] == [48, 48]


@both_layouts
@pytest.mark.parametrize("dtype", TORCH_DTYPES)
@pytest.mark.parametrize("shape", [(2, 6, 7, 3), (1, 3, 173, 171)], ids=str)
def test_a_constant_group_gives_exactly_the_bias(backend, shape, dtype, layout):
    (x, weight, bias), _ = call_of(shape, layout, dtype)
    y = group_norm(x.fill_(1234.567), shape[1] // 3, weight, bias)
    assert torch.equal(y, bias[:, None, None].expand(shape))


@both_layouts
@pytest.mark.parametrize("value", [math.inf, math.nan])
def test_inf_and_nan_stay_in_their_group(backend, value, layout):
    (x, weight, bias), dy = call_of((2, 9, 4, 5), layout)
    expected = ours("group_norm", (x, weight, bias), (dy,), num_groups=3, activation="silu")
    x[1, 4, 2, 2] = value
    results = ours("group_norm", (x, weight, bias), (dy,), num_groups=3, activation="silu")
    for result, clean in zip(results[:2], expected, strict=False):
        clean = clean.detach().clone()
        clean[1, 3:6] = math.nan
        torch.testing.assert_close(result, clean, rtol=0, atol=0, equal_nan=True)


def test_silu_saturates_without_nan(backend):
    (x, weight, _), dy = call_of((2, 4, 9))
    bias = torch.tensor([-200.0, 200.0, -1e30, 1e30])
    y, dx, _, dbias = ours("group_norm", (x, weight, bias), (dy,), num_groups=2, activation="silu")
    assert not y[:, ::2].any()
    assert dx.isfinite().all()
    torch.testing.assert_close(dbias, dy.sum((0, 2)) * torch.tensor([0, 1, 0, 1]))


@both_layouts
@pytest.mark.parametrize("dtype", TORCH_DTYPES)
def test_a_sample_depends_on_neither_its_batch_nor_the_thread_count(layout, dtype):
    (x, weight, bias), dy = call_of((3, 8, 150, 101), layout, dtype)
    x[:, :4] += 50

    def results(samples, threads):
        torch.set_num_threads(threads)
        tensors = x[samples], weight, bias
        return ours("group_norm", tensors, (dy[samples],), num_groups=2, activation="silu")

    expected = results(slice(None), 1)
    assert_all_equal(results(slice(None), 4), expected)
    assert_all_equal(results(slice(1, 2), 3)[:2], [result[1:2] for result in expected[:2]])


@pytest.mark.parametrize("shape", [(0, 4, 3), (2, 4, 0)], ids=str)
def test_an_empty_input(backend, shape):
    tensors, dy = call_of(shape)
    y, dx, dweight, dbias = ours("group_norm", tensors, (dy,), num_groups=2)
    assert y.shape == dx.shape == shape
    assert dweight.tolist() == dbias.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"x": torch.ones(4)}, ValueError, "x must have a batch axis and a channel axis"),
        ({"num_groups": 3}, ValueError, "num_groups must be a positive divisor of the 4 channels"),
        ({"num_groups": 0}, ValueError, "num_groups must be a positive divisor"),
        ({"num_groups": 2.0}, TypeError, "num_groups must be an int"),
        ({"bias": torch.ones(4, 1)}, ValueError, "bias must have shape (4,), got shape (4, 1)"),
        ({"activation": "gelu"}, ValueError, "activation must be None or 'silu', got 'gelu'"),
    ],
)
def test_bad_input_is_named(arguments, error, message):
    with (
        jumar.record() as launches,
        pytest.raises(error, match=re.escape(f"group_norm: {message}")),
    ):
        group_norm(**{"x": torch.ones(2, 4, 3), "num_groups": 2} | arguments)
    assert launches == []


@both_layouts
def test_a_second_derivative(layout):
    (x, weight, bias), dy = call_of((2, 6, 3, 4), layout)

    def curvature(norm):
        def slope(x, weight, bias):
            return torch.autograd.grad(
                norm(x, 2, weight, bias).square().sum(), x, create_graph=True
            )

        return with_gradients(slope, (x, weight, bias), (dy,))

    torch.testing.assert_close(
        curvature(lambda *args: group_norm(*args, activation="silu")),
        curvature(lambda x, *args: functional.silu(functional.group_norm(x.contiguous(), *args))),
        rtol=1e-4,
        atol=1e-4,
    )


@pytest.mark.filterwarnings("ignore:`torch.jit")
@pytest.mark.parametrize("activation", [None, "silu"])
def test_the_layer_shares_checkpoints_with_torchs(activation):
    theirs, layer = torch.nn.GroupNorm(2, 6), GroupNorm(2, 6, activation=activation)
    torch.nn.init.normal_(theirs.weight)
    layer.load_state_dict(theirs.state_dict())
    x = torch.randn(2, 6, 5)
    expected = functional.silu(theirs(x)) if activation else theirs(x)
    exported = torch.export.export(layer, (x,)).module()
    with jumar.record() as launches:
        for each in (layer, exported, torch.jit.script(layer)):
            torch.testing.assert_close(each(x), expected)
    assert [launch.backend for launch in launches] == ["cpu", "cpu"]
    assert list(GroupNorm(2, 6, bias=False).state_dict()) == ["weight"]
    with pytest.raises(ValueError, match="GroupNorm: activation must be None or 'silu'"):
        GroupNorm(2, 6, activation="relu")


@pytest.mark.slow
def test_torchs_own_samples():
    """torch's test library changes global settings as it is imported, so it gets a process."""
    result = python("-m", "tests.operators.opinfo_group_norm")
    counts = re.findall(r"(\w+): (\d+) samples pass", result.stdout)
    assert [backend for backend, count in counts if int(count) >= 100] == ["cpu", "sim"], (
        result.stderr
    )

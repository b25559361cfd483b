"""The GroupNorms and the modulated norms that `backend="jumar"` finds."""

import pytest
import torch
from torch.nn.functional import conv2d, group_norm, layer_norm, silu

import jumar
from tests.torch.test_compile_backend import Fusing
from tests.torch.test_compile_patterns import WEIGHT, launched, pass_alone, rms, tensors_for

SHAPE = (2, 16, 3, 16)
BIAS = WEIGHT.flip(0)


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


def grouped(x):
    return group_norm(x, 4, WEIGHT.to(x.dtype), BIAS.to(x.dtype))


def norm(x):
    return layer_norm(x, x.shape[-1:])


def per_sample(tensor):
    return tensor[:, 0, 0][:, None, None]


def like_dit(x, s, t):
    return norm(x) * (1 + per_sample(s)) + per_sample(t)


def like_flux(x, s, t):
    return norm(x) * (1 + s[:, 0, 0])[:, None, None, :] + per_sample(t)


def like_wan(x, s, t):
    return (norm(x.float()) * (1 + s.float()) + t.float()).type_as(x)


GROUPS, LAYER, RMS = "group_norm", "adaptive_layer_norm", "adaptive_rms_norm"
FOUND = {
    "groups": (GROUPS, lambda x: grouped(x)),
    "silu": (GROUPS, lambda x: silu(grouped(x))),
    "silu in place": (GROUPS, lambda x: silu(grouped(x), inplace=True)),
    "in float32": (GROUPS, lambda x: silu(grouped(x.float()).type_as(x))),
    "a float32 result": (GROUPS, lambda x: silu(grouped(x.float()))),
    "channels last": (GROUPS, lambda x: silu(grouped(x.permute(0, 3, 1, 2)))),
    "transposed": (GROUPS, lambda x: silu(grouped(x.mT))),
    "dit": (LAYER, like_dit),
    "flux": (LAYER, like_flux),
    "wan": (LAYER, like_wan),
    "addcmul": (LAYER, lambda x, s, t: torch.addcmul(t, norm(x), s + 1)),
    "a scale alone": (RMS, lambda x, s: rms(x.float()).to(x.dtype) * (1 + per_sample(s))),
    "a weight": (RMS, lambda x, s, t: (rms(x.float()) * WEIGHT * (1 + s.float()) + t).to(x.dtype)),
}


@pytest.mark.parametrize("name", FOUND)
def test_a_pattern_is_found(name):
    op, function = FOUND[name]
    assert launched(function, *tensors_for(function, shape=SHAPE)) == [op]


@pytest.mark.parametrize("name", FOUND)
def test_a_pattern_in_bfloat16_keeps_its_dtype_and_loses_no_accuracy(name):
    op, function = FOUND[name]
    tensors = tensors_for(function, torch.bfloat16, SHAPE)
    with jumar.backend("sim"), jumar.record() as launches:
        found = torch.compile(function, backend=pass_alone, fullgraph=True)(*tensors)
    expected, exact = function(*tensors), function(*(tensor.float() for tensor in tensors))
    assert [launch.op for launch in launches] == [op]
    assert (found.dtype, found.stride()) == (expected.dtype, expected.stride())
    assert (found - exact).norm() <= 1.1 * (expected - exact).norm() + 1e-6 * exact.norm()


@pytest.mark.parametrize("name", ["silu", "flux"])
def test_with_dynamic_shapes(name):
    op, function = FOUND[name]
    tensors = tensors_for(function, shape=SHAPE)
    assert launched(function, *tensors, compiler=Fusing(), dynamic=True) == [op]


def scale_changed(x, s):
    factor = 1 + (own := s * 2)
    own.detach().add_(1)
    return norm(x) * factor


NEAR_MISSES = {
    "a norm with another reader": ([GROUPS], lambda x: (silu(y := grouped(x)), y)),
    "two plus the scale": (["layer_norm"], lambda x, s: norm(x) * (2 + s)),
    "a scale for each row": (["layer_norm"], lambda x, s: norm(x) * (1 + s[..., :1])),
    "a scale along a middle axis": (["layer_norm"], lambda x, s: norm(x) * (1 + s[:1])),
    "a scale that widens x": (["layer_norm"], lambda x, s: norm(x[:1]) * (1 + s)),
    "a scale changed in place": (["layer_norm"], scale_changed),
    "a shift of another shape": ([LAYER], lambda x, s, t: norm(x) * (1 + s) + t[:1]),
}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss_keeps_its_result(name):
    expected, function = NEAR_MISSES[name]
    assert launched(function, *tensors_for(function, shape=SHAPE)) == expected


LARGE = (2, 16, 32, 256)
FILTER = torch.eye(16)[..., None, None]
ON_THE_CPU = {
    "groups": ([GROUPS], LARGE, FOUND["silu"][1]),
    "small groups": ([], SHAPE, FOUND["silu"][1]),
    "after a convolution": ([], LARGE, lambda x: silu(group_norm(conv2d(x, FILTER), 4))),
    "a modulated norm": ([LAYER], LARGE, like_wan),
    "a small modulated norm": ([], SHAPE, like_wan),
}


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_the_cpu_leaves_to_inductor_what_it_does_as_fast(name):
    expected, shape, function = ON_THE_CPU[name]
    assert launched(function, *tensors_for(function, shape=shape), backend="auto") == expected

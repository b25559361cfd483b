"""A swapped GroupNorm gives what the layer's own code gives."""

import pickle

import pytest
import torch
from torch import nn
from torch.nn.functional import group_norm

import jumar
from tests.swap.sites import assert_agree, compare, kernels, leaf, swapped

BOTH_WAYS = {"group_norm": 1, "group_norm_backward": 1}


class InFloat32(nn.GroupNorm):
    def forward(self, x):
        parameters = self.weight.float(), self.bias.float()
        return group_norm(x.float(), self.num_groups, *parameters, self.eps).type(x.dtype)


class HandWrittenNorm(nn.Module):
    def __init__(self, groups, channels):
        super().__init__()
        self.groups = groups
        self.gamma, self.beta = (nn.Parameter(torch.ones(1, channels, 1, 1)) for _ in range(2))

    def forward(self, x):
        y = x.float().reshape(x.shape[0], self.groups, -1)
        y = (y - y.mean(-1, keepdim=True)) / (y.var(-1, correction=0, keepdim=True) + 1e-3).sqrt()
        return (y.reshape(x.shape) * self.gamma.float() + self.beta.float()).to(x.dtype)


class Doubled(nn.GroupNorm):
    def forward(self, x):
        return 2 * super().forward(x)


class Interleaved(nn.GroupNorm):
    def forward(self, x):
        order = torch.arange(self.num_channels).view(2, -1).T.flatten()
        return super().forward(x[:, order])[:, order.argsort()]


def randomised(model):
    for parameter in model.parameters():
        nn.init.normal_(parameter)
    return model


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
@pytest.mark.parametrize("cls", [nn.GroupNorm, InFloat32, HandWrittenNorm])
def test_a_group_norm_is_one_kernel(backend, cls, dtype):
    norm, x = randomised(cls(4, 12)).to(dtype), leaf(2, 12, 3, 5, dtype=dtype)
    assert compare(norm, swapped(norm), x) == BOTH_WAYS


@pytest.mark.parametrize("cls", [Doubled, Interleaved])
def test_an_impostor_is_left(cls):
    assert list(jumar.swap(cls(4, 12)).skipped) == [""]


LAYOUTS = {
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "channels last, sliced": lambda x: x.contiguous(memory_format=torch.channels_last)[..., ::2],
    "channels last but for the batch's stride": lambda x: x.as_strided(
        (1, 12, 3, 5), (12, 1, 60, 12)
    ),
    "transposed": lambda x: x.mT,
    "sliced": lambda x: x[..., ::2],
    "a transposed sequence": lambda x: x.flatten(2).mT.contiguous().mT,
    "no positions": lambda x: x[:, :, 0, 0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("cls", [nn.GroupNorm, InFloat32])
def test_the_result_keeps_torchs_strides(cls, layout):
    norm, x = randomised(cls(2, 12)), LAYOUTS[layout](leaf(2, 12, 3, 5))
    twin = swapped(norm)
    assert compare(norm, twin, x) == BOTH_WAYS
    assert twin(x).stride() == norm(x).stride()


@pytest.mark.parametrize("inplace", [False, True])
@pytest.mark.parametrize("cls", [nn.GroupNorm, InFloat32])
def test_a_silu_after_it_is_fused(backend, cls, inplace):
    model = randomised(nn.Sequential(cls(4, 12), nn.SiLU(inplace), nn.Conv2d(12, 2, 1)))
    twin, x = pickle.loads(pickle.dumps(swapped(model))), leaf(2, 12, 3, 5)
    with torch.profiler.profile() as profile:
        twin(x)
    assert not [event for event in profile.events() if "aten::silu" in event.name]
    assert compare(model, twin, x) == BOTH_WAYS
    assert "with the SiLU after it" in str(jumar.swap(model))


@pytest.mark.parametrize(
    "layers", [(nn.GroupNorm(4, 12), nn.GELU()), (nn.LayerNorm(5), nn.SiLU())], ids=["gelu", "silu"]
)
def test_the_other_pairs_stay_apart(layers):
    model = nn.Sequential(*layers)
    assert sum(compare(model, swapped(model), leaf(2, 12, 3, 5)).values()) == 2


@pytest.mark.parametrize("cls", [nn.GroupNorm, InFloat32])
def test_it_follows_its_settings(cls):
    norm = randomised(cls(4, 12))
    twin = swapped(norm)
    for name, value in (("eps", 0.5), ("num_groups", 3)):
        setattr(norm, name, value), setattr(twin, name, value)
        compare(norm, twin, leaf(2, 12, 5))


@pytest.mark.parametrize("cls", [nn.GroupNorm, InFloat32])
def test_under_autocast(cls):
    norm, x = randomised(cls(4, 12)), leaf(2, 12, 3, 5, dtype=torch.bfloat16)
    twin = swapped(norm)
    with torch.autocast("cpu"), jumar.record() as launches:
        assert_agree([twin(x)], [norm(x)])
    assert kernels(launches) == {"group_norm": 1}


def test_an_input_that_torch_refuses_is_still_refused():
    with pytest.raises(RuntimeError, match="Expected"):
        swapped(nn.GroupNorm(4, 12))(torch.ones(2, 8, 3))


def test_our_layer_stands_in_for_torchs(backend):
    theirs = randomised(nn.Sequential(nn.GroupNorm(4, 12, 1e-3), nn.SiLU()))
    ours = jumar.torch.GroupNorm(4, 12, 1e-3, activation="silu")
    ours.load_state_dict(theirs[0].state_dict())
    assert compare(theirs, ours, leaf(2, 12, 7)) == BOTH_WAYS

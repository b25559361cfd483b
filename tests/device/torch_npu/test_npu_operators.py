"""The simulated device runs torch_npu's norms, activations and rotary embeddings, or refuses."""

import pytest
import torch
import torch_npu
from torch.nn import functional

from tests.device.torch_npu.support import assert_matches

every_dtype = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])


def on_npu(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype).npu()


def rms_norm(x, gamma):
    rstd = (x.square().mean(tuple(range(-gamma.dim(), 0)), keepdim=True) + 0.1) ** -0.5
    return functional.rms_norm(x, gamma.shape, gamma, 0.1), rstd.detach()


@every_dtype
@pytest.mark.parametrize("gamma", [(8,), (3, 8)])
def test_rms_norms(dtype, gamma):
    x = 2, 3, 8
    assert_matches(lambda *t: torch_npu.npu_rms_norm(*t, 0.1), rms_norm, x, gamma, dtype=dtype)
    assert_matches(
        lambda *t: torch_npu.npu_gemma_rms_norm(*t, 0.1),
        lambda x, gamma: rms_norm(x, 1 + gamma),
        *(x, gamma),
        dtype=dtype,
        gradients=False,
    )
    assert_matches(
        lambda *t: torch_npu.npu_add_rms_norm(*t, 0.1),
        lambda a, b, gamma: (*rms_norm(a + b, gamma), a + b),
        *(x, x, gamma),
        dtype=dtype,
        gradients=False,
    )


def test_the_dtypes_of_the_rms_norms_results():
    x, single, half = on_npu(2, 8, dtype=torch.float16), torch.float32, torch.float16
    assert [y.dtype for y in torch_npu.npu_rms_norm(x, on_npu(8))] == [half, single]
    results = torch_npu.npu_add_rms_norm_cast(x, x, x[0])
    assert [y.dtype for y in results] == [single, half, single, half]
    expected = functional.rms_norm(2 * x.cpu().float(), [8], x[0].cpu().float(), 1e-6)
    torch.testing.assert_close(results[0].cpu(), expected)


@every_dtype
def test_add_layer_norm(dtype):
    def reference(a, b, gamma, beta):
        variance, mean = torch.var_mean((a + b).detach(), -1, correction=0, keepdim=True)
        y = functional.layer_norm(a + b, [8], gamma, beta, 0.1)
        return y, mean, (variance + 0.1) ** -0.5, a + b

    shapes = (2, 3, 8), (2, 3, 8), (8,), (8,)
    function = lambda *t: torch_npu.npu_add_layer_norm(*t, 0.1, True)  # noqa: E731
    assert_matches(function, reference, *shapes, dtype=dtype)
    assert torch_npu.npu_add_layer_norm(*(on_npu(*shape) for shape in shapes))[3].isnan().all()


@every_dtype
def test_group_norms(dtype):
    def with_statistics(x, weight, bias):
        variance, mean = torch.var_mean(x.view(2, 3, -1), -1, correction=0)
        y = functional.silu(functional.group_norm(x, 3, weight, bias, 0.1))
        return y, mean, (variance + 0.1) ** -0.5

    shapes = (2, 6, 2, 2), (6,), (6,)
    assert_matches(
        lambda *t: torch_npu.npu_group_norm_silu(*t, 3, 0.1),
        with_statistics,
        *shapes,
        dtype=dtype,
        gradients=False,
    )
    assert_matches(
        lambda x, weight, bias: torch_npu.npu_group_norm_swish(x, 3, weight, bias, 0.1, 2.0)[0],
        lambda x, weight, bias: (
            functional.silu(2 * functional.group_norm(x, 3, weight, bias, 0.1)) / 2
        ),
        *shapes,
        dtype=dtype,
    )


def geglu(gate, up, approximate):
    gelu = functional.gelu(gate, approximate=approximate)
    return gelu * up, gelu.detach()


def clipped(gate, up):
    gate = gate.clamp(max=0.5)
    return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-0.5, 0.5) + 1)


# Each has its operator's name, its options, a reference, and whether it has a gradient.
ACTIVATIONS = [
    ("npu_silu", {}, functional.silu, True),
    ("npu_fast_gelu", {}, lambda x: x * torch.sigmoid(1.702 * x), True),
    ("fast_gelu", {}, lambda x: x * torch.sigmoid(1.702 * x), True),
    ("npu_gelu", {}, functional.gelu, True),
    ("npu_gelu", {"approximate": "tanh"}, torch.nn.GELU("tanh"), True),
    ("npu_swiglu", {}, lambda x: functional.silu(x[:, :4]) * x[:, 4:], True),
    ("npu_swiglu", {"dim": 0}, lambda x: functional.silu(x[:3]) * x[3:], True),
    ("npu_geglu", {}, lambda x: geglu(x[:, 4:], x[:, :4], "tanh"), True),
    (
        "npu_geglu",
        {"dim": 0, "approximate": 0, "activate_left": True},
        lambda x: geglu(x[:3], x[3:], "none"),
        True,
    ),
    ("npu_gelu_mul", {}, lambda x: functional.gelu(x[:, :4]) * x[:, 4:], False),
    ("npu_clipped_swiglu", {"limit": 0.5}, lambda x: clipped(x[:, ::2], x[:, 1::2]), False),
    (
        "npu_clipped_swiglu",
        {"limit": 0.5, "interleaved": False},
        lambda x: clipped(x[:, :4], x[:, 4:]),
        False,
    ),
]


@every_dtype
@pytest.mark.parametrize(("name", "options", "reference", "gradients"), ACTIVATIONS)
def test_activations(name, options, reference, gradients, dtype):
    function = lambda x: getattr(torch_npu, name)(x, **options)  # noqa: E731
    assert_matches(function, reference, (6, 8), dtype=dtype, gradients=gradients)


def test_scaled_masked_softmax():
    mask = torch.ones(1, 1, 32, 32, dtype=torch.bool).triu(1)
    assert_matches(
        lambda x: torch_npu.npu_scaled_masked_softmax(x, mask.npu(), 0.5),
        lambda x: (x / 2).masked_fill(mask, -torch.inf).softmax(-1),
        (2, 2, 32, 32),
    )


def rotate(x, cos, sin, mode="half"):
    """Multiplies by the matrix that takes each pair (a, b) to (-b, a)."""
    turn, pairs = torch.tensor([[0.0, 1], [-1, 0]]), torch.eye(x.shape[-1] // 2)
    matrix = torch.kron(turn, pairs) if mode == "half" else torch.kron(pairs, turn)
    return x * cos + x @ matrix.to(x.dtype) * sin


@every_dtype
@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotary_mul(mode, dtype):
    assert_matches(
        lambda *t: torch_npu.npu_rotary_mul(*t, mode),
        lambda *t: rotate(*t, mode),
        *((2, 5, 3, 8), (1, 5, 1, 8), (1, 5, 1, 8)),
        dtype=dtype,
    )


def test_apply_rotary_pos_emb_overwrites_query_and_key():
    query, key, cos, sin = (on_npu(2, 3, heads, 64) for heads in (4, 2, 1, 1))
    expected = [rotate(x.cpu(), cos.cpu(), sin.cpu()) for x in (query, key)]
    results = torch_npu.npu_apply_rotary_pos_emb(query, key, cos, sin)
    torch.testing.assert_close([x.cpu() for x in (query, key, *results)], expected * 2)


def test_interleave_rope():
    assert_matches(
        torch_npu.npu_interleave_rope,
        lambda x, cos, sin: rotate(x.unflatten(-1, (32, 2)).mT.flatten(-2), cos, sin),
        *((2, 3, 5, 64), (2, 1, 5, 64), (2, 1, 5, 64)),
        dtype=torch.float16,
        gradients=False,
    )


def test_a_graph_replays_an_operator_on_new_values():
    x, graph = on_npu(2, 8), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        y = torch_npu.npu_swiglu(x)
    x.copy_(new := torch.randn(2, 8))
    graph.replay()
    torch.testing.assert_close(y.cpu(), functional.silu(new[:, :4]) * new[:, 4:])


@pytest.mark.parametrize(
    "function",
    [
        lambda x: functional.binary_cross_entropy_with_logits(x, torch.ones_like(x)),
        lambda x: x.gather(1, torch.tensor([[2, 2], [0, 5]], device=x.device)),
        lambda x: torch.view_as_real(torch.fft.rfft(x)),
    ],
)
def test_torchs_operators_to_which_torch_npu_gives_gradients_of_its_own(function):
    assert_matches(function, function, (2, 8))


MISSING = {
    "torch.npu.utilization is not simulated": lambda x: torch.npu.utilization(),
    "torch_npu.npu_format_cast from format 2 to 29 is not simulated": lambda x: (
        torch_npu.npu_format_cast(torch_npu.npu_format_cast(x[None, None].exp(), 2), 29)
    ),
    "torch_npu.npu_one_hot is not simulated": lambda x: torch_npu.npu_one_hot(x.int(), depth=4),
    "torch_npu._npu_reshape_and_cache is not simulated": lambda x: torch_npu._npu_reshape_and_cache(
        x, x, x, x, x
    ),
    "torch.ops.aten.batch_norm_stats.default is not simulated": lambda x: torch.batch_norm_stats(
        x, 0.1
    ),
    "torch_npu.npu_clipped_swiglu is not simulated with the argument group_index": lambda x: (
        torch_npu.npu_clipped_swiglu(x, group_index=x.long())
    ),
    "torch_npu.npu_scaled_masked_softmax is not simulated with the argument fixed_triu_mask": (
        lambda x: torch_npu.npu_scaled_masked_softmax(x, x.bool(), 1.0, True)
    ),
}


@pytest.mark.parametrize("message", MISSING)
def test_what_is_missing_fails_with_the_name_that_was_typed(message):
    x = on_npu(2, 8)
    with pytest.raises(NotImplementedError, match=f"^jumar sim: {message}"):
        MISSING[message](x)
    assert (x - x).sum().item() == 0


REFUSED = {
    r"npu_rms_norm: gamma must have shape \[8\], not \[1\]": lambda x: torch_npu.npu_rms_norm(
        x, x[0, :1]
    ),
    "npu_rms_norm: the dtype of gamma must be one of torch.float32, and is torch.float16": (
        lambda x: torch_npu.npu_rms_norm(x, x[0].half())
    ),
    "npu_swiglu: axis -1 must have an even size, not 7": lambda x: torch_npu.npu_swiglu(x[:, 1:]),
    "npu_gelu: approximate must be one of": lambda x: torch_npu.npu_gelu(x, approximate="erf"),
    "npu_group_norm_silu: 8 channels do not divide into 3 groups": lambda x: (
        torch_npu.npu_group_norm_silu(x, None, None, 3)
    ),
    "npu_rotary_mul: r1 must have the rank": lambda x: torch_npu.npu_rotary_mul(x[None], x, x),
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_the_documents_rule_out_is_refused(message):
    with pytest.raises(RuntimeError, match=f"^jumar sim: torch_npu.{message}"):
        REFUSED[message](on_npu(2, 8))


def test_a_device_without_a_number_is_the_current_one_and_stays_so():
    with torch.npu.device(1):
        assert [torch.zeros(2, device="npu").device.index for _ in range(2)] == [1, 1]

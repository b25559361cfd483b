"""torch_npu's fused attention on the simulated device, against torch's own on the host."""

from itertools import accumulate

import pytest
import torch
import torch_npu
from torch.nn import functional

from tests.device.torch_npu.support import assert_matches

B, N, KEY_HEADS, QUERIES, KEYS, D, SCALE = 2, 4, 2, 5, 7, 16, 0.3
SHAPES = (B, N, QUERIES, D), (B, KEY_HEADS, KEYS, D), (B, KEY_HEADS, KEYS, D)
TRIANGLE = torch.ones(2048, 2048, dtype=torch.bool).triu(1)
ALL = torch.ones(QUERIES, KEYS, dtype=torch.bool)
# Each takes a tensor from BNSD to its layout.
LAYOUTS = {
    "BNSD": lambda x: x,
    "BSND": lambda x: x.transpose(1, 2),
    "BSH": lambda x: x.transpose(1, 2).flatten(2),
    "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
}


def attend(q, k, v, seen=None):
    return functional.scaled_dot_product_attention(q, k, v, seen, scale=SCALE, enable_gqa=True)


def fused(q, k, v, layout="BNSD", **options):
    return torch_npu.npu_fusion_attention(q, k, v, N, layout, scale=SCALE, **options)


def random_tensors(dtype=torch.float32):
    return [torch.randn(shape).to(dtype).npu() for shape in SHAPES]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_with_shared_keys_and_narrower_values(layout, dtype):
    lay_out = LAYOUTS[layout]
    assert_matches(
        lambda *t: fused(*map(lay_out, t), layout)[0],
        lambda *t: lay_out(attend(*t)),
        *(*SHAPES[:2], (B, KEY_HEADS, KEYS, D // 2)),
        dtype=dtype,
    )


SCATTERED = torch.arange(B * QUERIES * KEYS).view(B, 1, QUERIES, KEYS) % 3 > 0
WITH_PREFIX = torch.stack([ALL.tril(2) | (torch.arange(KEYS) < n) for n in (4, 6)])[:, None]
PREFIX_MASK = torch.cat((TRIANGLE, (torch.arange(2048) >= 1024).expand(1024, -1)))
# Each has the mask that is passed, the other options, and the keys that the queries then see.
MASKS = {
    "no mask, so no mode": (None, {"sparse_mode": 3}, ALL),
    "default": (~SCATTERED, {}, SCATTERED),
    "default band": (
        ~ALL.tril(1).triu(-2),
        {"pre_tockens": 2, "next_tockens": 1},
        ALL.tril(1).triu(-2),
    ),
    "all": ((~SCATTERED).byte(), {"sparse_mode": 1, "next_tockens": 0}, SCATTERED),
    "left causal": (TRIANGLE, {"sparse_mode": 2}, ALL.tril()),
    "right causal": (TRIANGLE, {"sparse_mode": 3}, ALL.tril(2)),
    "band": (
        TRIANGLE,
        {"sparse_mode": 4, "pre_tockens": 1, "next_tockens": 0},
        ALL.tril(2).triu(1),
    ),
    "prefix": (~WITH_PREFIX, {"sparse_mode": 5, "prefix": [4, 6]}, WITH_PREFIX),
    "compressed prefix": (PREFIX_MASK, {"sparse_mode": 6, "prefix": [4, 6]}, WITH_PREFIX),
}


@pytest.mark.parametrize("name", MASKS)
def test_masks_and_sparse_modes(name):
    mask, options, seen = MASKS[name]
    mask = None if mask is None else mask.npu()
    function = lambda *t: fused(*t, atten_mask=mask, **options)[0]  # noqa: E731
    assert_matches(function, lambda *t: attend(*t, seen), *SHAPES)


def test_a_query_that_sees_no_key_gets_zeros():
    k, q, _ = (x.requires_grad_() for x in random_tensors())
    q = q.repeat(1, 2, 1, 1)
    y = fused(q, k, k, atten_mask=TRIANGLE.npu(), sparse_mode=3)[0]
    assert (y.cpu() == 0).all(-1).all(0).all(0).tolist() == [True] * 2 + [False] * 5
    assert all(grad.isfinite().all() for grad in torch.autograd.grad(y.sum(), (q, k)))


@pytest.mark.parametrize("shape", [(B, N, 1, KEYS), (1, N, QUERIES, KEYS)])
def test_pse_is_added_before_the_scaling(shape):
    assert_matches(
        lambda q, k, v, pse: fused(q, k, v, pse=pse)[0],
        lambda q, k, v, pse: attend(q, k, v, pse * SCALE),
        *SHAPES,
        shape,
    )


def attend_packed(q, k, v, query_lengths, key_lengths):
    """Attends causally within each sequence of tensors in layout TND."""
    parts = zip(q.split(query_lengths), k.split(key_lengths), v.split(key_lengths), strict=True)
    results = []
    for q, k, v in (part for part in parts if len(part[0])):
        seen = torch.ones(len(q), len(k), dtype=torch.bool).tril(len(k) - len(q))
        results.append(attend(*(x.transpose(0, 1) for x in (q, k, v)), seen).transpose(0, 1))
    return torch.cat(results)


def test_packed_sequences_with_an_empty_and_an_unused_one():
    ends = {"actual_seq_qlen": [2, 2, 5, 0], "actual_seq_kvlen": [4, 4, 7, 0]}
    assert_matches(
        lambda *t: fused(*t, "TND", atten_mask=TRIANGLE.npu(), sparse_mode=3, **ends)[0],
        lambda *t: attend_packed(*t, [2, 0, 3], [4, 0, 3]),
        *((5, N, D), (7, KEY_HEADS, D), (7, KEY_HEADS, D)),
    )


def test_the_statistics_of_the_softmax():
    q, k, v = (torch.randn(B, N, QUERIES, D) for _ in range(3))
    scores = q @ k.mT * SCALE
    maximum = scores.amax(-1, keepdim=True)
    expected = [x.expand(-1, -1, -1, 8) for x in (maximum, (scores - maximum).exp().sum(-1, True))]
    results = fused(q.npu(), k.npu(), v.npu())
    torch.testing.assert_close([x.cpu() for x in results[1:3]], expected)
    assert results[6] == scores.numel()

    packed = [x.transpose(1, 2).flatten(0, 1).npu() for x in (q, k, v)]
    ends = dict.fromkeys(("actual_seq_qlen", "actual_seq_kvlen"), (QUERIES, 2 * QUERIES))
    heads_first = fused(*packed, "TND", **ends)[1].cpu()
    torch.testing.assert_close(heads_first, expected[0].reshape(-1, N, 8))
    tokens_first = fused(*packed, "TND", softmax_layout="TND", **ends)[1].cpu()
    torch.testing.assert_close(tokens_first, expected[0].transpose(1, 2).flatten(0, 1))


def test_the_gradient_uses_the_mask_that_dropout_drew():
    """With the identity for values, the result shows which probabilities were kept."""
    identity, kept = torch.eye(KEYS).expand(B, KEY_HEADS, -1, -1), []

    def function(q, k):
        y = fused(q, k, identity.npu(), keep_prob=0.75)[0]
        kept.append(y.cpu() != 0)
        return y

    for _ in range(2):
        reference = lambda q, k: attend(q, k, identity.double()) * kept[-1] / 0.75  # noqa: E731
        assert_matches(function, reference, *SHAPES[:2])
    assert 0.65 < kept[0].float().mean() < 0.85
    assert not torch.equal(*kept)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"atten_mask": ~ALL, "sparse_mode": 7}, NotImplementedError, "with sparse_mode=7"),
        ({"padding_mask": ALL}, NotImplementedError, "with the argument padding_mask"),
        ({"atten_mask": ~ALL, "next_tockens": 0}, RuntimeError, "shows keys that sparse_mode=0"),
        ({"atten_mask": ~ALL, "sparse_mode": 3}, RuntimeError, r"must have shape \[2048, 2048\]"),
        ({"atten_mask": ~TRIANGLE, "sparse_mode": 3}, RuntimeError, "set above its diagonal"),
        ({"atten_mask": ALL.float()}, RuntimeError, "the dtype of atten_mask"),
        ({"layout": "BSND"}, RuntimeError, "query must have 4 heads, not 5"),
    ],
)
def test_refusals(options, error, message):
    options = {name: x.npu() if torch.is_tensor(x) else x for name, x in options.items()}
    with pytest.raises(error, match=f"torch_npu.npu_fusion_attention.*{message}"):
        fused(*random_tensors(), **options)


HEADS = {"num_heads": N, "num_key_value_heads": KEY_HEADS}
INFERENCE = {"dtype": torch.float16, "gradients": False}


@pytest.mark.parametrize("layout", ["BSH", "BSND", "BNSD", "BNSD_BSND"])
def test_prompt_attention_over_padded_samples(layout):
    def function(*tensors):
        return torch_npu.npu_prompt_flash_attention(
            *map(LAYOUTS[layout.split("_")[0]], tensors),
            atten_mask=TRIANGLE.npu(),
            sparse_mode=3,
            actual_seq_lengths_kv=[7, 6],
            scale_value=SCALE,
            input_layout=layout,
            **HEADS,
        )

    seen = torch.stack((ALL.tril(2), ALL.tril(1)))[:, None]
    reference = lambda *t: LAYOUTS[layout.split("_")[-1]](attend(*t, seen))  # noqa: E731
    assert_matches(function, reference, *SHAPES, **INFERENCE)


def test_incremental_attention_with_lengths_and_a_mask():
    seen = SCATTERED[:, :, :1]
    assert_matches(
        lambda *t: torch_npu.npu_incre_flash_attention(
            *t,
            atten_mask=(~seen)[:, 0, 0].npu(),
            actual_seq_lengths=[7, 4],
            scale_value=SCALE,
            input_layout="BNSD",
            **HEADS,
        ),
        lambda *t: attend(*t, seen & (torch.arange(KEYS) < torch.tensor([7, 4]).view(2, 1, 1, 1))),
        *((B, N, 1, D), *SHAPES[1:]),
        **INFERENCE,
    )


def test_the_log_sum_exp_of_inference():
    def reference(q, k, v):
        scores = q @ k.repeat_interleave(2, 1).mT * SCALE
        return attend(q, k, v), scores.logsumexp(-1, keepdim=True)

    assert_matches(
        lambda *t: torch_npu.npu_fused_infer_attention_score(
            *t, scale=SCALE, input_layout="BNSD", softmax_lse_flag=True, **HEADS
        ),
        reference,
        *SHAPES,
        **INFERENCE,
    )


@pytest.mark.parametrize("version", [1, 2])
def test_packed_queries_over_a_paged_cache(version):
    query_lengths, key_lengths, block = [3, 1], [130, 20], 128
    table = torch.tensor([[2, 0], [1, -1]], dtype=torch.int32)
    names = {
        1: ("actual_seq_lengths", "actual_seq_lengths_kv", "num_heads", "scale"),
        2: ("actual_seq_qlen", "actual_seq_kvlen", "num_query_heads", "softmax_scale"),
    }
    values = list(accumulate(query_lengths)), key_lengths, N, SCALE
    operator = getattr(torch_npu, "npu_fused_infer_attention_score" + "_v2" * (version - 1))

    def function(*tensors, table=table):
        return operator(
            *tensors,
            atten_mask=TRIANGLE.npu(),
            sparse_mode=3,
            block_table=table.npu(),
            block_size=block,
            input_layout="TND",
            num_key_value_heads=KEY_HEADS,
            **dict(zip(names[version], values, strict=True)),
        )[0]

    def reference(q, *caches):
        k, v = (torch.cat((c[2], c[0, :2], c[1, :20])).unflatten(1, (-1, D)) for c in caches)
        return attend_packed(q, k, v, query_lengths, key_lengths)

    shapes = (4, N, D), *[(3, block, KEY_HEADS * D)] * 2
    assert_matches(function, reference, *shapes, **INFERENCE)
    with pytest.raises(RuntimeError, match="block_table names a block outside the cache"):
        function(*(torch.zeros(shape).half().npu() for shape in shapes), table=table + 1)

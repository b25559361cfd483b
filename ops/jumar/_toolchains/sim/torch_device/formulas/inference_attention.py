"""Computes the prompt, incremental and combined attention operators, without quantisation."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .attention_core import Attention, require_matching
from .attention_layouts import as_bnsd, from_bnsd, is_packed, packed_spans, sequences
from .attention_masks import ALL_MASK, BAND, DEFAULT, Masking
from .checks import HALVES, NotSimulatedError, require, require_floats, require_one_of

_PADDED_LAYOUTS = ("BSH", "BSND", "BNSD")
# The input's layout comes before the underscore, and the result's after it.
_LAYOUTS = (*_PADDED_LAYOUTS, "BNSD_BSND", "TND", "TND_NTD", "NTD_TND")

Lengths = Sequence[int] | None


def _spans(name: str, lengths: Lengths, tensor: Tensor, packed: bool) -> list[slice]:
    batch, most = len(tensor), tensor.shape[2]
    if packed:
        return packed_spans(name, lengths, most)
    # One length serves every sample, and lengths beyond the batch are not read.
    lengths = list(lengths or [most])
    lengths = lengths * batch if len(lengths) == 1 else lengths[:batch]
    require(
        len(lengths) == batch and all(0 <= length <= most for length in lengths),
        f"{name} must have 1 or {batch} lengths of at most {most}, and is {lengths}",
    )
    return [slice(0, length) for length in lengths]


def _from_pages(name: str, cache: Tensor, table: Tensor, block_size: int, heads: int) -> Tensor:
    """Gathers each sample's blocks of a paged cache, into shape [B, N, S, D]."""
    if cache.dim() not in (3, 4):
        raise NotSimulatedError(f"a paged {name} of rank {cache.dim()}")
    blocks = as_bnsd(name, cache, "BSH" if cache.dim() == 3 else "BNSD", heads)
    require(blocks.shape[2] == block_size, f"the blocks of {name} must have block_size tokens")
    # Entries past a sequence's end may hold anything.
    return blocks[table.long().clamp(0, len(blocks) - 1)].transpose(1, 2).flatten(2, 3)


def _require_blocks(table: Tensor, spans: Sequence[slice], block_size: int, blocks: int) -> None:
    for row, span in zip(table, spans, strict=True):
        used = row[: -(-span.stop // block_size)]
        require(
            table.is_meta or bool(((used >= 0) & (used < blocks)).all()),
            f"block_table names a block outside the cache, which has {blocks}",
        )


def _masking(
    mask: Tensor | None, mode: int, band: tuple[int, int], shape: tuple[int, int, int, int]
) -> Masking:
    require_one_of("sparse_mode", mode, range(BAND + 1))
    require(mask is not None or mode == DEFAULT, f"sparse_mode={mode} needs atten_mask")
    if mask is not None and mode in (DEFAULT, ALL_MASK):
        # A mask may be padded on the right, and its first of three axes is the batch.
        mask = (mask[:, None] if mask.dim() == 3 else mask)[..., : shape[2], : shape[3]]
    return Masking(mask, mode, *band, shape)


def npu_fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    atten_mask: Tensor | None,
    actual_seq_lengths: Lengths,
    actual_seq_lengths_kv: Lengths,
    num_heads: int,
    scale: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    num_key_value_heads: int,
    sparse_mode: int,
    block_table: Tensor | None = None,
    block_size: int = 0,
    softmax_lse_flag: bool = False,
) -> tuple[Tensor, Tensor]:
    if input_layout not in _LAYOUTS:
        raise NotSimulatedError(f"input_layout={input_layout!r}")
    require_floats(query=query, key=key, value=value)
    require_one_of("the dtype of query", query.dtype, HALVES)
    layout, result_layout = input_layout.split("_")[0], input_layout.split("_")[-1]
    packed, key_heads = is_packed(layout), num_key_value_heads or num_heads
    query = as_bnsd("query", query, layout, num_heads)
    query_spans = _spans("actual_seq_lengths", actual_seq_lengths, query, packed)
    if block_table is None:
        key = as_bnsd("key", key, layout, key_heads)
        value = as_bnsd("value", value, layout, key_heads)
        key_spans = _spans("actual_seq_lengths_kv", actual_seq_lengths_kv, key, packed)
    else:
        require(bool(actual_seq_lengths_kv), "block_table needs the lengths of the keys")
        require_one_of("the dtype of block_table", block_table.dtype, (torch.int32,))
        require_one_of("the rank of block_table", block_table.dim(), (2,))
        table, blocks = block_table[: len(query_spans)], len(key)
        key = _from_pages("key", key, table, block_size, key_heads)
        value = _from_pages("value", value, table, block_size, key_heads)
        key_spans = _spans("actual_seq_lengths_kv", actual_seq_lengths_kv, key, packed=False)
        _require_blocks(table, key_spans, block_size, blocks)
    require_matching(query, key, value)
    require(len(query_spans) == len(key_spans), "query and key must have as many sequences")

    queries = sequences(query, query_spans)
    keys, values = sequences(key, key_spans), sequences(value, key_spans)
    most_queries, most_keys = query.shape[2], key.shape[2]
    if packed:
        most_queries, most_keys = (max(x.shape[1] for x in group) for group in (queries, keys))
    elif most_queries == 1:
        # A step of decoding has no sparse mode, and its mask's first axis is the batch.
        if atten_mask is not None and sparse_mode > ALL_MASK:
            raise NotSimulatedError(f"sparse_mode={sparse_mode} and a mask for a single query")
        sparse_mode = DEFAULT if atten_mask is None else ALL_MASK
        if atten_mask is not None and atten_mask.dim() == 2:
            atten_mask = atten_mask[:, None]
    shape = len(queries), num_heads, most_queries, most_keys
    masking = _masking(atten_mask, sparse_mode, (pre_tokens, next_tokens), shape)

    result = query.new_zeros((*query.shape[:3], value.shape[3]))
    lse = query.new_full((*query.shape[:3], 1), -torch.inf, dtype=torch.float32)
    results, lses = sequences(result, query_spans), sequences(lse, query_spans)
    for sample, (q, k, v) in enumerate(zip(queries, keys, values, strict=True)):
        hidden = masking.hidden(sample, q.shape[1], k.shape[1])
        attended, maximum, total = Attention(q, k, v, scale, hidden).forward()
        results[sample].copy_(attended)
        lses[sample].copy_(maximum + total.log())
    lse = from_bnsd(lse, "TND" if packed else "BNSD") if softmax_lse_flag else lse.new_empty(0)
    return from_bnsd(result, result_layout), lse


def npu_fused_infer_attention_score_v2(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    atten_mask: Tensor | None,
    actual_seq_qlen: Lengths,
    actual_seq_kvlen: Lengths,
    block_table: Tensor | None,
    num_query_heads: int,
    num_key_value_heads: int,
    softmax_scale: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    sparse_mode: int,
    block_size: int,
    return_softmax_lse: bool,
) -> tuple[Tensor, Tensor]:
    return npu_fused_infer_attention_score(
        *(query, key, value, atten_mask, actual_seq_qlen, actual_seq_kvlen, num_query_heads),
        *(softmax_scale, pre_tokens, next_tokens, input_layout, num_key_value_heads, sparse_mode),
        *(block_table, block_size, return_softmax_lse),
    )


def npu_prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    atten_mask: Tensor | None,
    actual_seq_lengths: Lengths,
    num_heads: int,
    scale_value: float,
    pre_tokens: int,
    next_tokens: int,
    input_layout: str,
    num_key_value_heads: int,
    actual_seq_lengths_kv: Lengths,
    sparse_mode: int,
) -> Tensor:
    return npu_fused_infer_attention_score(
        *(query, key, value, atten_mask, actual_seq_lengths, actual_seq_lengths_kv, num_heads),
        *(scale_value, pre_tokens, next_tokens, input_layout, num_key_value_heads, sparse_mode),
    )[0]


def npu_incre_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    atten_mask: Tensor | None,
    actual_seq_lengths: Lengths,  # These are the lengths of the keys.
    block_table: Tensor | None,
    num_heads: int,
    scale_value: float,
    input_layout: str,
    num_key_value_heads: int,
    block_size: int,
) -> Tensor:
    require_one_of("input_layout", input_layout, _PADDED_LAYOUTS)
    queries = as_bnsd("query", query, input_layout, num_heads).shape[2]
    require(queries == 1, f"query must have one token for each sample, and has {queries}")
    return npu_fused_infer_attention_score(
        *(query, key, value, atten_mask, None, actual_seq_lengths, num_heads, scale_value, 0, 0),
        *(input_layout, num_key_value_heads, DEFAULT, block_table, block_size),
    )[0]

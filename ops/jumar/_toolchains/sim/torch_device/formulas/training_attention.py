"""Computes npu_fusion_attention and its gradient."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .attention_core import Attention, require_matching
from .attention_layouts import as_bnsd, from_bnsd, is_packed, packed_spans, sequences
from .attention_masks import Masking
from .checks import NotSimulatedError, require, require_floats, require_one_of, require_shape

# The kernel stores each of the softmax's statistics this many times, to fill 32 bytes.
_COPIES = 8


@dataclass
class _Call:
    """Holds what the forward and the backward operator share, under the forward one's names."""

    query: Tensor
    key: Tensor
    value: Tensor
    head_num: int
    layout: str
    pse: Tensor | None
    atten_mask: Tensor | None
    scale: float
    keep_prob: float
    band: tuple[int, int]
    prefix: Sequence[int] | None
    ends: tuple[Sequence[int] | None, Sequence[int] | None]
    sparse_mode: int
    softmax_layout: str

    def __post_init__(self) -> None:
        require_floats(query=self.query, key=self.key, value=self.value)
        require_one_of("input_layout", self.layout, ("BSH", "SBH", "BSND", "BNSD", "TND"))
        require_one_of("softmax_layout", self.softmax_layout, ("", "TND"))
        require(self.layout == "TND" or not self.softmax_layout, "softmax_layout needs layout TND")
        require(0 < self.keep_prob <= 1, f"keep_prob must be in (0, 1], and is {self.keep_prob}")
        self.query = as_bnsd("query", self.query, self.layout, self.head_num)
        require(self.key.dim() == len(self.layout), "key must have the rank of query")
        if self.layout.endswith("H"):
            key_heads = self.key.shape[-1] // max(self.query.shape[-1], 1)
        else:
            key_heads = self.key.shape[self.layout.index("N")]
        self.key = as_bnsd("key", self.key, self.layout, key_heads)
        self.value = as_bnsd("value", self.value, self.layout, key_heads)
        require_matching(self.query, self.key, self.value)
        require(len(self.query) == len(self.key), "query and key must have one batch size")
        self.query_spans = self._spans("actual_seq_qlen", self.ends[0], self.query)
        self.key_spans = self._spans("actual_seq_kvlen", self.ends[1], self.key)
        require(
            len(self.query_spans) == len(self.key_spans),
            "actual_seq_qlen and actual_seq_kvlen must list the same sequences",
        )
        if self.pse is not None:
            self._check_pse(self.pse)

    def _spans(self, name: str, ends: Sequence[int] | None, tensor: Tensor) -> list[slice]:
        if is_packed(self.layout):
            return packed_spans(name, ends, tensor.shape[2])
        if ends:
            raise NotSimulatedError(f"{name} in layout {self.layout}")
        return [slice(0, tensor.shape[2])] * len(tensor)

    def _check_pse(self, pse: Tensor) -> None:
        require_floats(query=self.query, pse=pse)
        batch, heads, queries, keys = *self.query.shape[:3], self.key.shape[2]
        if is_packed(self.layout) or (pse.dim() == 4 and pse.shape[2] == 1024 < queries):
            raise NotSimulatedError("a compressed pse, or one in layout TND")
        shapes = (batch, heads, queries, keys), (batch, heads, 1, keys), (1, heads, queries, keys)
        require_shape("pse", pse, *shapes)

    def attentions(self, seed: int, offset: int) -> Iterator[Attention]:
        queries = sequences(self.query, self.query_spans)
        keys, values = (sequences(tensor, self.key_spans) for tensor in (self.key, self.value))
        most_queries, most_keys = (
            max((each.shape[1] for each in group), default=0) for group in (queries, keys)
        )
        shape = len(queries), self.head_num, most_queries, most_keys
        masking = Masking(self.atten_mask, self.sparse_mode, *self.band, shape, self.prefix)
        generator = torch.Generator("cpu").manual_seed(hash((seed, offset)))
        for sample, (query, key, value) in enumerate(zip(queries, keys, values, strict=True)):
            lengths = query.shape[1], key.shape[1]
            attention = Attention(query, key, value, self.scale, masking.hidden(sample, *lengths))
            if self.pse is not None:
                attention.bias = self.pse[sample % len(self.pse)]
            if self.keep_prob < 1:
                draws = torch.rand(self.head_num, *lengths, generator=generator, device="cpu")
                attention.dropout = (draws < self.keep_prob).to(query.device) / self.keep_prob
            yield attention

    def new_statistic(self) -> Tensor:
        batch, heads, length, _ = self.query.shape
        shape = (length, heads) if is_packed(self.layout) else (batch, heads, length)
        return self.query.new_zeros((*shape, _COPIES), dtype=torch.float32)

    def statistics(self, tensor: Tensor) -> list[Tensor]:
        """Cuts a statistic of the softmax into views of shape [heads, length, copies]."""
        if not is_packed(self.layout):
            return list(tensor)
        if self.softmax_layout == "TND":
            return [tensor[span].transpose(0, 1) for span in self.query_spans]
        # Despite the shape [T, N, 8], each sequence's part is stored with its heads outermost.
        parts = [tensor[span] for span in self.query_spans]
        return [part.view(self.head_num, len(part), _COPIES) for part in parts]


def _store(tensor_views: Sequence[Sequence[Tensor]], sample: int, parts: Sequence[Tensor]) -> None:
    for views, part in zip(tensor_views, parts, strict=True):
        views[sample].copy_(part)


def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None,
    atten_mask: Tensor | None,
    scale: float,
    keep_prob: float,
    pre_tockens: int,
    next_tockens: int,
    prefix: Sequence[int] | None,
    actual_seq_qlen: Sequence[int] | None,
    actual_seq_kvlen: Sequence[int] | None,
    sparse_mode: int,
    softmax_layout: str = "",
    seed: int = 0,
    offset: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    call = _Call(
        *(query, key, value, head_num, input_layout.upper(), pse, atten_mask, scale, keep_prob),
        *((pre_tockens, next_tockens), prefix, (actual_seq_qlen, actual_seq_kvlen)),
        *(sparse_mode, softmax_layout),
    )
    if keep_prob < 1 and seed == 0:
        seed = int(torch.randint(1, 2**62, (), device="cpu"))
    result = query.new_zeros((*call.query.shape[:3], call.value.shape[3]))
    maximum, total, scores = call.new_statistic(), call.new_statistic(), 0
    views = sequences(result, call.query_spans), call.statistics(maximum), call.statistics(total)
    for sample, attention in enumerate(call.attentions(seed, offset)):
        _store(views, sample, attention.forward())
        scores += head_num * attention.query.shape[1] * attention.key.shape[1]
    return from_bnsd(result, call.layout), maximum, total, query.new_empty(0), seed, offset, scores


def npu_fusion_attention_grad(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dy: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None,
    atten_mask: Tensor | None,
    softmax_max: Tensor | None,
    softmax_sum: Tensor | None,
    softmax_in: Tensor | None,  # This is the forward operator's empty fourth result.
    attention_in: Tensor | None,
    scale_value: float,
    keep_prob: float,
    pre_tockens: int,
    next_tockens: int,
    seed: int,
    offset: int,
    numels: int,  # This sizes the device's dropout mask.
    prefix: Sequence[int] | None,
    actual_seq_qlen: Sequence[int] | None,
    actual_seq_kvlen: Sequence[int] | None,
    sparse_mode: int,
    softmax_layout: str = "",
) -> tuple[Tensor, ...]:
    if softmax_max is None or softmax_sum is None or attention_in is None:
        raise NotSimulatedError("softmax_max, softmax_sum or attention_in left out")
    call = _Call(
        *(query, key, value, head_num, input_layout.upper(), pse, atten_mask, scale_value),
        *(keep_prob, (pre_tockens, next_tockens), prefix, (actual_seq_qlen, actual_seq_kvlen)),
        *(sparse_mode, softmax_layout),
    )
    saved = [
        sequences(as_bnsd(name, tensor, call.layout, head_num), call.query_spans)
        for name, tensor in (("dy", dy), ("attention_in", attention_in))
    ]
    for name, statistic in (("softmax_max", softmax_max), ("softmax_sum", softmax_sum)):
        require_shape(name, statistic, call.new_statistic().shape)
        saved.append([part[..., :1] for part in call.statistics(statistic.contiguous())])
    grads = [torch.zeros_like(tensor) for tensor in (call.query, call.key, call.value)]
    views = list(map(sequences, grads, (call.query_spans, call.key_spans, call.key_spans)))
    dpse = torch.zeros(0 if pse is None else pse.shape, dtype=torch.float32, device=query.device)
    for sample, attention in enumerate(call.attentions(seed, offset)):
        *parts, dbias = attention.backward(*(each[sample] for each in saved))
        _store(views, sample, parts)
        if pse is not None:
            dpse[sample % len(pse)] += dbias.sum_to_size(pse.shape[1:])
    dsink = query.new_empty(0, dtype=torch.float32)
    return *(from_bnsd(grad, call.layout) for grad in grads), dpse.to(query.dtype), dsink

"""Works out which keys a query may not see, by `atten_mask` and `sparse_mode`.

A device skips whole tiles by the mode and reads the mask in the others, so its result is undefined
where the two disagree. Such a call is refused here.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .checks import NotSimulatedError, require, require_broadcasts, require_one_of, require_shape

DEFAULT, ALL_MASK, LEFT_UP_CAUSAL, RIGHT_DOWN_CAUSAL, BAND, PREFIX, COMPRESSED_PREFIX = range(7)
# The causal and band modes take one triangle of this size, whatever the sequences' lengths.
_SIDE = 2048


def _compressed_mask(mode: int, device: torch.device) -> Tensor:
    triangle = torch.ones(_SIDE, _SIDE, dtype=torch.bool, device=device).triu(1)
    if mode != COMPRESSED_PREFIX:
        return triangle
    right_half = torch.arange(_SIDE, device=device) >= _SIDE // 2
    return torch.cat((triangle, right_half.expand(_SIDE // 2, _SIDE)))


@dataclass
class Masking:
    mask: Tensor | None
    mode: int
    before: int  # A query sees this many earlier keys in a band.
    after: int
    # These are the batch, the heads, and the most queries and keys.
    shape: tuple[int, int, int, int]
    prefix: Sequence[int] | None = None

    def __post_init__(self) -> None:
        if self.mask is None:
            return
        if not DEFAULT <= self.mode <= COMPRESSED_PREFIX:
            raise NotSimulatedError(f"sparse_mode={self.mode}")
        dtypes = (torch.bool, torch.uint8, torch.int8)
        require_one_of("the dtype of atten_mask", self.mask.dtype, dtypes)
        self.mask = self.mask.bool()
        if self.mode in (PREFIX, COMPRESSED_PREFIX):
            require(len(self.prefix or ()) == self.shape[0], "prefix must have a length per sample")
        if self.mode in (DEFAULT, ALL_MASK, PREFIX):
            require_one_of("the rank of atten_mask", self.mask.dim(), (2, 4))
            require_shape("atten_mask", self.mask, (*self.mask.shape[:-2], *self.shape[2:]))
            require_broadcasts("atten_mask", self.mask, self.shape)
            return
        expected = _compressed_mask(self.mode, self.mask.device)
        name, shape = f"with sparse_mode={self.mode}, atten_mask", expected.shape
        require_shape(name, self.mask, shape, (1, *shape), (1, 1, *shape))
        require(
            self.mask.is_meta or torch.equal(self.mask.reshape(shape), expected),
            f"{name} must be the compressed causal mask, which is set above its diagonal",
        )

    def hidden(self, sample: int, queries: int, keys: int) -> Tensor | None:
        """Returns what broadcasts to [heads, queries, keys], and is true where a key is hidden."""
        if self.mask is None:
            return None
        by_mode = self._hidden_by_mode(sample, queries, keys, self.mask.device)
        if self.mode not in (DEFAULT, ALL_MASK, PREFIX):
            return by_mode
        given = self.mask.expand(self.shape)[sample, :, :queries, :keys]
        require(
            given.is_meta or not (by_mode & ~given).any(),
            f"atten_mask shows keys that sparse_mode={self.mode} skips, given the numbers of "
            "earlier and later tokens or the prefix. A device's result would be undefined.",
        )
        return given

    def _hidden_by_mode(self, sample: int, queries: int, keys: int, device: torch.device) -> Tensor:
        columns = torch.arange(keys, device=device)
        ahead = columns - torch.arange(queries, device=device)[:, None]
        if self.mode not in (DEFAULT, LEFT_UP_CAUSAL):
            ahead -= keys - queries  # These modes align the last query with the last key.
        if self.mode == ALL_MASK:
            return torch.zeros_like(ahead, dtype=torch.bool)
        if self.mode in (DEFAULT, BAND):
            return (ahead > self.after) | (-ahead > self.before)
        if self.mode in (PREFIX, COMPRESSED_PREFIX) and self.prefix:
            return (ahead > 0) & (columns >= self.prefix[sample])
        return ahead > 0

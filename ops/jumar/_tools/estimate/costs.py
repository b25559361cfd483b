"""Gives the modelled cost of one call of a torch operator, ours or torch's own."""

import math
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import flop_registry

from jumar._operators import DECLARED, Attributes, Specs
from jumar._tools.estimate.report import ATTENTION, PRODUCTS, Cost
from jumar._tools.timing.chips import ATTENTION_SHARE, PRODUCT_SHARE, figures_of, peak_flops_per_us
from jumar._tools.timing.model import copy_us, plan_kernel, time_us
from jumar.torch import _compat
from jumar.torch._kernel_ops import frozen
from jumar.torch._tensors import dtype_name, specs_of

# These read no more of their first input than they write.
_LOOKUPS = ("embedding", "index", "index_select", "gather", "nll_loss_forward")
# These do not read the values of their first input.
_FILLS = ("copy_", "fill_", "zero_", "nll_loss_backward")
# Apart from the elementwise operators, these are known to be limited by memory.
_LIKE_A_COPY = frozenset(
    """
    _log_softmax _log_softmax_backward_data _softmax _softmax_backward_data _to_copy amax arange cat
    constant_pad_nd cumsum embedding_dense_backward full mean native_layer_norm
    native_layer_norm_backward native_group_norm native_group_norm_backward ones scalar_tensor
    select_backward slice_backward stack sum tril triu zeros
    """.split()  # noqa: SIM905
)


def _tensors(values: Any) -> list[Tensor]:
    return [value for value in _compat.leaves_of(values) if isinstance(value, Tensor)]


def _bytes(tensors: list[Tensor]) -> int:
    """An axis that is broadcast is read only once."""
    return sum(
        t.element_size()
        * math.prod(n for n, s in zip(t.shape, t.stride(), strict=True) if s or not n)
        for t in tensors
    )


def _attention_flops(name: str, values: dict[str, Any]) -> float:
    query, key = values["query"], values["key"]
    flops = 4 * query.numel() * key.shape[-2] * (0.5 if values.get("is_causal") else 1)
    # The backward pass has five products for the forward one's two.
    return float(flops * (2.5 if "backward" in name else 1))


class Costs:
    def __init__(self, chip_name: str) -> None:
        self.chip_name, self._chip = chip_name, figures_of(chip_name)
        self.not_modelled: set[str] = set()
        self._copy_us = lru_cache(None)(lambda loaded, stored: copy_us(loaded, stored, self._chip))
        self._kernel_cost = lru_cache(None)(self._plan)

    def _plan(
        self, key: str, attributes: Attributes, backward: bool, inputs: Specs, wanted: int
    ) -> Cost:
        cores = int(self._chip["cores"])
        plan = plan_kernel(
            DECLARED[key], attributes, backward, inputs, wanted, cores, chip=self.chip_name
        )
        return Cost(0, len(plan.launches), sum(plan.traffic), time_us(plan, self._chip))

    def of_kernel(
        self, key: str, attributes: Any, backward: bool, inputs: Any, wanted: int, results: Any
    ) -> Cost:
        try:
            return self._kernel_cost(key, frozen(attributes), backward, specs_of(inputs), wanted)
        except ValueError:  # The call is larger than the timing model holds.
            self.not_modelled.add(f"jumar's {key}")
            loaded, stored = _bytes(_tensors(inputs)), _bytes(_tensors(results))
            return Cost(0, 1, loaded + stored, self._copy_us(loaded, stored))

    def of_builtin(self, op: Any, args: Any, kwargs: Any, results: Any) -> tuple[str | None, Cost]:
        """Also returns the kind of work, if that follows from the operator alone."""
        name, inputs, outputs = (
            op.overloadpacket.__name__,
            _tensors((args, kwargs)),
            _tensors(results),
        )
        stored = _bytes(outputs)
        if op.is_view or "empty" in name or name in ("_unsafe_view", "detach_") or not stored:
            return None, Cost()
        is_fill = name in _FILLS or name.endswith("_like") or name.startswith("new_")
        if name == "nll_loss_backward":
            inputs = inputs[1:]
        loaded = _bytes(inputs[1:] if is_fill or name in _LOOKUPS else inputs)
        loaded += stored if name in _LOOKUPS else 0
        kind, arithmetic_us = None, 0.0
        if "scaled_dot_product" in name:
            values = dict(zip(_compat.argument_names(op), args, strict=False)) | kwargs
            kind, share, flops = ATTENTION, ATTENTION_SHARE, _attention_flops(name, values)
        elif count := flop_registry.get(getattr(torch.ops.aten, name.removesuffix("_"), None)):
            kind, share, flops = PRODUCTS, PRODUCT_SHARE, count(*args, **kwargs, out_val=results)
        if kind:
            peak = peak_flops_per_us(self._chip, dtype_name(inputs[0].dtype))
            arithmetic_us = flops / (share * peak)
        elif not (is_fill or name in (*_LIKE_A_COPY, *_LOOKUPS) or torch.Tag.pointwise in op.tags):
            self.not_modelled.add(name)
        return kind, Cost(0, 1, loaded + stored, max(arithmetic_us, self._copy_us(loaded, stored)))

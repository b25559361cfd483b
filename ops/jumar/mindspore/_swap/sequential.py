"""Fusing a LayerNorm and the GELU after it in a SequentialCell.

The container runs its `cell_list`, and names its parameters by another collection, so only that
list changes. MindSpore rebuilds it whenever the container is edited, which ends the fusion.
"""

from typing import Any

from mindspore import Tensor, nn

from jumar._swap.recognition import recognise_gelu
from jumar._swap.subject import RefusalError
from jumar.mindspore import _compat
from jumar.mindspore._swap.norms import SwappedLayer, check_plain
from jumar.mindspore._swap.probing import subject_of


class Fused(nn.Cell):
    def __init__(self, norm: Any, activation: nn.Cell, approximate: str) -> None:
        super().__init__(auto_prefix=False)
        # Not as children, so that the parameters keep their names.
        self.__dict__.update(norm=norm, activation=activation, approximate=approximate)

    @property
    def is_fused(self) -> bool:
        is_observed = _compat.is_observed(self.norm) or _compat.is_observed(self.activation)
        return isinstance(self.norm, SwappedLayer) and not is_observed

    def construct(self, x: Tensor) -> Tensor:
        if self.is_fused:
            return self.norm._jumar_apply(x, self.approximate)
        return self.activation(self.norm(x))


_compat.keep_from_rewriting(Fused)


def _approximate(cell: nn.Cell) -> str | None:
    if type(cell) is nn.GELU:
        return str(cell.approximate)
    try:
        check_plain(cell)
        subject = subject_of(cell)
        return None if subject.shapes else recognise_gelu(subject)
    except RefusalError:
        return None


def fused_list(container: nn.SequentialCell) -> list[nn.Cell]:
    steps: list[Any] = []
    for cell in container.cell_list:
        last = steps[-1] if steps else None
        is_layer_norm = isinstance(last, SwappedLayer) and last._jumar_norm.centred
        if is_layer_norm and (approximate := _approximate(cell)):
            steps[-1] = Fused(last, cell, approximate)
        else:
            steps.append(cell)
    return steps


def plain_list(container: nn.SequentialCell) -> list[nn.Cell]:
    return [
        cell
        for step in container.cell_list
        for cell in ((step.norm, step.activation) if isinstance(step, Fused) else (step,))
    ]

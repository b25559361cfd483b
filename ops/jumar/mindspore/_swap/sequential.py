"""Fuses a norm and the activation after it in a SequentialCell.

The container runs its `cell_list`, and names its parameters by another collection, so only that
list changes. MindSpore rebuilds it whenever the container is edited, which ends the fusion.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from mindspore import Tensor, nn

from jumar._core import check_guard
from jumar._swap.activation import recognise_activation
from jumar._swap.assumptions import Guard
from jumar._swap.probing import ProbeCache
from jumar._swap.refusal import RefusalError
from jumar._swap.snapshot import Snapshot
from jumar.mindspore import _compat
from jumar.mindspore._swap.norms import Computed, SwappedLayer, has_our_construct
from jumar.mindspore._swap.probing import SWITCHES, check_plain, snapshot_of


class _Activation(NamedTuple):
    form: str  # This is "silu", or a GELU's `approximate`.
    cls: type
    guard: Guard


def _examine(snapshot: Snapshot) -> _Activation:
    form = dict(snapshot.settings).get("approximate")
    if snapshot.builtin_name() == "GELU.construct" and form in ("none", "tanh"):
        snapshot.assume_attribute("approximate")
    else:
        form = recognise_activation(snapshot)
        snapshot.assumptions.refuse_names(SWITCHES)
    return _Activation(form, snapshot.cls, snapshot.assumptions.guard())


_activation_of = ProbeCache(_examine)


def _activation(cell: nn.Cell) -> _Activation | None:
    try:
        check_plain(cell)
        return _activation_of(cell, snapshot_of(cell))
    except RefusalError:
        return None


# A guard cannot be copied or pickled, so it is kept apart from the step that it belongs to.
_activations: "WeakKeyDictionary[Fused, _Activation | None]" = WeakKeyDictionary()


def _is_fused(step: Any) -> bool:
    norm, activation, known = step.norm, step.activation, _activations.get(step)
    return (
        known is not None
        and has_our_construct(norm)
        and norm._jumar_norm.fuses_with(known.form)
        and norm._jumar_holds
        and type(activation) is known.cls
        and check_guard(known.guard, activation) is not None
        and _compat.is_call_just_construct(norm)
        and _compat.is_call_just_construct(activation)
    )


class Fused(nn.Cell):
    is_fused = Computed(_is_fused)
    form = Computed(lambda step: getattr(_activations.get(step), "form", None))

    def __init__(self, norm: Any, activation: nn.Cell) -> None:
        super().__init__(auto_prefix=False)
        # They are not made children, so that the parameters keep their names.
        self.__dict__.update(norm=norm, activation=activation)
        _activations[self] = _activation(activation)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        _activations[self] = _activation(self.activation)

    def construct(self, x: Tensor) -> Tensor:
        if self.is_fused and self.norm._jumar_takes(x):
            return self.norm._jumar_apply(x, self.form)
        return self.activation(self.norm(x))


_compat.keep_from_rewriting(Fused)


def fused_list(container: nn.SequentialCell) -> list[nn.Cell]:
    steps: list[Any] = []
    for cell in container.cell_list:
        last: Any = steps[-1] if steps else None
        is_norm = isinstance(last, SwappedLayer) and last._jumar_norm.centred
        if is_norm and (known := _activation(cell)) and last._jumar_norm.fuses_with(known.form):
            steps[-1] = Fused(last, cell)
        else:
            steps.append(cell)
    return steps


def plain_list(container: nn.SequentialCell) -> list[nn.Cell]:
    return [
        cell
        for step in container.cell_list
        for cell in ((step.norm, step.activation) if isinstance(step, Fused) else (step,))
    ]

"""Implements the `Framework` protocol of jumar._swap for MindSpore."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import mindspore
from mindspore import Tensor, nn, ops

from jumar._runtime.record import record
from jumar._swap.classes import subclass
from jumar._swap.comparison import Outputs, outputs_of, tensors_in
from jumar._swap.framework import Sites
from jumar._swap.probing import preserving_random_state, working_copy
from jumar.mindspore import _compat
from jumar.mindspore._swap.norms import SwappedLayer, norm_class
from jumar.mindspore._swap.probing import pynative, to_array, user_attributes
from jumar.mindspore._swap.sequential import Fused, fused_list, plain_list

_PRECISIONS = (("fp16", "float16"), ("bf16", "bfloat16"))  # Cell.to_float sets these flags.

children = _compat.children_of
class_after_loading = norm_class


def layers(model: nn.Cell) -> list[tuple[str, nn.Cell]]:
    return list(model.cells_and_names())


def class_while_loading(original: type) -> type:
    return subclass(SwappedLayer, original)


def fuse(layer: Any, undo: ExitStack) -> list[nn.Cell]:
    if type(layer).construct is not nn.SequentialCell.construct:
        return []
    before, after = layer.cell_list, fused_list(layer)
    new = [step for step in after if isinstance(step, Fused) and step not in before]
    if new:
        undo.callback(vars(layer).update, cell_list=before)
        vars(layer).update(cell_list=after)
    return [step.norm for step in new if step.is_fused]


def unfuse(layer: nn.Cell) -> None:
    if isinstance(layer, nn.SequentialCell):
        vars(layer).update(cell_list=plain_list(layer))


def invalidate(model: nn.Cell) -> None:
    for _, cell in layers(model):
        _compat.forget_graphs(cell)


def _put_back(cell: nn.Cell, attributes: dict[str, Any]) -> None:
    for name in user_attributes(cell).keys() - attributes.keys():
        del vars(cell)[name]
    vars(cell).update(attributes)


def evaluate(model: nn.Cell, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outputs:
    """Runs in evaluation mode, because a dropout's random state cannot be put back."""
    cells, parameters = [cell for _, cell in layers(model)], list(model.get_parameters())
    inputs = [tensor for _, tensor in tensors_in((args, kwargs), Tensor)]
    dtypes = {str(tensor.dtype).lower() for tensor in (*inputs, *parameters)}
    dtypes |= {dtype for cell in cells for flag, dtype in _PRECISIONS if cell.get_flags().get(flag)}
    generator = mindspore.default_generator
    primitives = [v for cell in cells for v in vars(cell).values() if isinstance(v, ops.Primitive)]
    steps = [step for cell in cells for step in vars(cell).get("cell_list", ())]
    memo = {id(shared): shared for shared in (*cells, *steps, *parameters, *primitives)}
    with pynative(), preserving_random_state(), ExitStack() as undo:
        undo.callback(generator.set_state, generator.get_state())
        for cell in cells:
            saved = user_attributes(cell)
            undo.callback(_put_back, cell, saved | {"training": cell.training})
            vars(cell).update({name: working_copy(v, memo) for name, v in saved.items()})
            vars(cell).update(training=False)
        for state in (parameter for parameter in parameters if not parameter.requires_grad):
            undo.callback(state.set_data, Tensor(to_array(state), state.dtype))
        args, kwargs = copy.deepcopy((args, kwargs))
        return outputs_of(model(*args, **kwargs), Tensor, to_array, dtypes)


@contextmanager
def watching(model: nn.Cell) -> Iterator[set[int]]:
    seen: set[int] = set()

    def apply(cell: Any, *args: Any) -> Any:
        with record() as launches:
            y = type(cell)._jumar_apply(cell, *args)
        seen.update([id(cell)] if launches else [])
        return y

    with ExitStack() as undo:
        for _, cell in layers(model):
            if isinstance(cell, SwappedLayer):
                undo.callback(vars(cell).pop, "_jumar_apply")
                vars(cell)["_jumar_apply"] = partial(apply, cell)
        yield seen


def find_sites(layer: nn.Cell, fuse_loss: bool, excluded: set[int]) -> Sites:
    """Finds none, because in MindSpore the other operators are called by hand."""
    if fuse_loss:
        raise ValueError("jumar.swap: fuse_loss is for torch. Cure: call linear_cross_entropy.")
    return Sites(None, frozenset(), ())

"""The rotary position embedding."""

from typing import Any

from jumar._operators.arguments import Flag, Role, Tensor
from jumar._operators.declaration import (
    Arrays,
    Attributes,
    Definition,
    Examples,
    Layout,
    Operator,
    Sizes,
    Spec,
    Specs,
)
from jumar._operators.native import Kernel, Native

# kernels/problem.h has the same two limits. A call beyond them takes the formula.
_MOST_WIDTH, _MOST_AXES = 1024, 3


def _infer(x: Spec, cos: Spec, sin: Spec, **_: Any) -> Specs:
    if sin.shape != cos.shape:
        raise ValueError(f"sin must have the shape of cos, {cos.shape}, got {sin.shape}")
    if sin.dtype != cos.dtype:
        raise TypeError(f"sin must be {cos.dtype}, as cos is, got {sin.dtype}")
    missing = len(x.shape) - len(cos.shape)
    if (
        missing < 0
        or not cos.shape
        or not all(
            cos.shape[axis] == x.shape[missing + axis] or cos.shape[axis] == 1
            for axis in range(len(cos.shape) - 1)
        )
    ):
        raise ValueError(f"cos must broadcast to the shape of x, {x.shape}, got shape {cos.shape}")
    turned, width = cos.shape[-1], x.shape[-1]
    if turned < 1 or turned > width or (turned > 0 and turned % 2 == 1):
        raise ValueError(f"cos must have an even width from 2 to that of x, {width}, got {turned}")
    return (x,)


def _has_kernel(x: Spec, cos: Spec, **_: Any) -> bool:
    """Neighbouring axes count as one if the tables are shared along both, or along neither."""
    if x.shape[-1] > _MOST_WIDTH:
        return False
    if len(x.shape) <= _MOST_AXES + 1:
        return True
    table = (1,) * (len(x.shape) - len(cos.shape)) + cos.shape
    shared = [table[axis] == 1 for axis in range(len(table) - 1) if x.shape[axis] != 1]
    return sum([shared[k] != shared[k - 1] for k in range(1, len(shared))]) < _MOST_AXES


def _quarter_turn(arrays: Arrays, x: Any, interleaved: bool) -> Any:
    """Turns each pair (a, b) into (-b, a)."""
    half = x.shape[-1] // 2
    if not interleaved:
        return arrays.join((-x[..., half:], x[..., :half]))
    if arrays.standard is not None:
        return arrays.standard.turn_pairs(x)
    pairs = x.reshape(tuple(x.shape[:-1]) + (half, 2))  # noqa: RUF005
    return arrays.join((-pairs[..., 1:], pairs[..., :1])).reshape(x.shape)


def _with_the_rest(arrays: Arrays, turned: Any, x: Any) -> Any:
    width = turned.shape[-1]
    return turned if width == x.shape[-1] else arrays.join((turned, x[..., width:]))


def _formula(arrays: Arrays, x: Any, cos: Any, sin: Any, interleaved: bool) -> Any:
    head = x[..., : cos.shape[-1]]
    return _with_the_rest(arrays, head * cos + _quarter_turn(arrays, head, interleaved) * sin, x)


def _gradient(arrays: Arrays, dy: Any, cos: Any, sin: Any, interleaved: bool) -> Any:
    head = dy[..., : cos.shape[-1]]
    turned = head * cos - _quarter_turn(arrays, head * sin, interleaved)
    return _with_the_rest(arrays, turned, dy), None, None


def _tokens_first(strides: Sizes, attributes: Attributes) -> tuple[Sizes, Attributes] | None:
    """Attention transposes a projection's result, to put the heads before the tokens."""
    is_transposed = len(strides) == 4 and strides[0] >= strides[2] > strides[1]
    return ((0, 2, 1, 3), attributes) if is_transposed else None


def _example_shapes(shape: Sizes, **_: Any) -> dict[str, Sizes]:
    """The tokens are on the last axis but one, and any earlier axes share the tables."""
    table = (*shape[-2:-1], shape[-1] // 2 * 2)
    return {"cos": table, "sin": table}


def _as_heads(shape: Sizes) -> Sizes:
    """Cuts rows of any width into heads."""
    width = shape[-1] if 2 <= shape[-1] <= 256 else 128
    return max(1, shape[-1] // width), *shape[:-1], width


ROTARY = Operator(
    name="rotary",
    summary="x * cos + x, turned by a quarter in pairs, * sin. Elements past `cos` pass through.",
    arguments=(
        Tensor("x", is_saved=False),
        Tensor("cos", Role.TABLE),
        Tensor("sin", Role.TABLE),
        Flag("interleaved", False, keyword_only=True),
    ),
    definition=Definition(_formula, _gradient, _infer, has_kernel=_has_kernel),
    native=Native(
        "Rotary",
        (
            Kernel("rotary", "rotary", "Rotary", "x cos sin y"),
            Kernel("rotary_backward", "rotary", "Rotary", "dy cos sin dx"),
        ),
    ),
    layout=Layout(
        follows_input=lambda **_: True,
        permuted=lambda order, **_: {} if order[-1] == len(order) - 1 else None,
        usual_view=_tokens_first,
    ),
    examples=Examples(
        variants=((), (("interleaved", True),)),
        shapes=_example_shapes,
        adapt=_as_heads,
        # These are batch x heads x tokens x width: the queries and keys of SmolLM2-135M, Qwen3-8B
        # and Gemma 2, in decoding and in training.
        timed_shapes=(
            *((1, 9, 1, 64), (8, 32, 1, 128), (1, 3, 1024, 64), (1, 9, 1024, 64)),
            *((1, 8, 2048, 128), (1, 8, 2048, 256), (1, 32, 2048, 128), (4, 32, 1024, 128)),
        ),
    ),
)

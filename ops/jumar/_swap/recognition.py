"""Finds out which norm a layer computes, by comparing its results with the operators' formulas.

A rough probe suggests a formula. It counts only once it also holds at the scales that expose eps
and clipping, in training, and for the gradients. Each rank and pair of dtypes is then tried alone.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import ml_dtypes
import numpy as np

from jumar._operators.arguments import Epsilon
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._operators.group_norm import MOST_GROUP_CHANNELS
from jumar._swap.norm import Arithmetic, Layout, Norm
from jumar._swap.refusal import FailureError, RefusalError, refusing_on_failure
from jumar._swap.snapshot import Call, Snapshot
from jumar._verify.accuracy import relative_error
from jumar.reference import _arrays
from jumar.reference._arrays import Array, cast
from jumar.reference._oracle import exact, exact_gradients

_LARGEST_PARAMETER = 2**17
_RANKS = (4, 3, 5, 2, 6, 1)
_ANY_WIDTH = 24
# This is a little above float32's noise. An unbiased variance is further off, even at the largest
# width.
SAME = 3e-6
SAME_GRADIENT = 1e-4


def normal(shape: tuple[int, ...], seed: int) -> Array:
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def sample_call(snapshot: Snapshot, norm: Norm, rank: int, scale: float = 1.0) -> Call:
    """Returns a call with random parameters, and an input with a mean.

    No other axis has a normalised one's size, nor size 1, which would hide a mean over it.
    """
    line = norm.shape or (_ANY_WIDTH + rank,)
    sizes = [size for size in (2, 3, 5, 7, 11) if size not in line]
    others = [sizes[1], *[sizes[0]] * 4][: rank - len(line)]
    if norm.groups:  # The gradient of a group of a few elements is all cancellation.
        others = [sizes[0], sizes[3], sizes[1], sizes[0], sizes[0]][: rank - 1]
    first = norm.axis % rank
    shape = [*others[:first], *line, *others[first:]]
    if not norm.parameters_fit:
        heads = snapshot.shapes[0][1]
        shape = [*others[: rank - len(heads)], *heads]
    x = (normal(tuple(shape), 0) + np.float32(0.5)) * np.float32(scale)
    parameters = {name: normal(size, 1 + k) for k, (name, size) in enumerate(snapshot.shapes)}
    return Call(x, parameters, known_sizes=norm.shape or ())


def _axes(norm: Norm, x: Array) -> tuple[int, ...]:
    first = norm.axis % x.ndim
    return tuple(range(first, first + len(norm.shape or (1,))))


def _parameter(norm: Norm, call: Call, name: str | None, default: float) -> Array:
    """Returns a parameter, or `default` for an absent one, shaped to broadcast against x."""
    if name is None:
        return np.array(default)
    values, axes = call.parameters[name].astype(np.float64), _axes(norm, call.x)
    shape = [size if axis in axes else 1 for axis, size in enumerate(call.x.shape)]
    return values.reshape(shape) if norm.parameters_fit else values


def _predict(norm: Norm, call: Call, rounds: bool = False) -> list[Array]:
    """Returns what the layer should give for the call, in float64."""
    x, axes = call.x, _axes(norm, call.x)
    tensors = (x, *[None] * (len(norm.operator.tensors) - 1))
    attributes: tuple[object, ...] = (
        (norm.groups, norm.eps, None, None, False)
        if norm.groups
        else (tuple(x.shape[axis] for axis in axes), norm.eps, axes[0], 0.0, rounds, None)
    )
    (normalised,) = exact(norm.operator, tensors, attributes)
    weight = _parameter(norm, call, norm.weight, 1.0) + norm.weight_offset
    y = normalised * weight + _parameter(norm, call, norm.bias, 0.0)
    if call.dy is None:
        return [y]
    dx = exact_gradients(norm.operator, (call.dy * weight,), tensors, attributes)[0]
    gradients = []
    for name, values in call.parameters.items():
        terms = call.dy * (normalised if name == norm.weight else 1.0)
        spanned = axes if norm.parameters_fit else range(x.ndim - values.ndim, x.ndim)
        summed = tuple(axis for axis in range(x.ndim) if axis not in spanned)
        gradients.append(terms.sum(summed).reshape(values.shape))
    return [y, dx, *gradients]


def agree(results: list[Array], expected: list[Array], tolerance: float) -> bool:
    return all(
        result.shape == value.shape and relative_error(result, value) <= tolerance
        for result, value in zip(results, expected, strict=True)
    )


def _placements(snapshot: Snapshot) -> Iterator[tuple[Norm, int]]:
    """Yields the axes that the layer might normalise, each with a rank to try them at."""
    lines: list[tuple[tuple[int, ...] | None, bool]]
    if snapshot.shapes:
        whole = tuple(size for size in snapshot.shapes[0][1] if size != 1)
        lines = [(whole[first:], first == 0) for first in range(len(whole))]
    else:
        given = [(v,) if type(v) is int else v for _, v in snapshot.settings]
        sizes = [tuple(v) for v in given if isinstance(v, (tuple, list)) and v]
        sizes = [s for s in sizes if all(type(size) is int and size > 1 for size in s)]
        lines = [(None, True), *[(s, True) for s in sizes if math.prod(s) <= _LARGEST_PARAMETER]]
    for (line, fits), rank in itertools.product(lines, _RANKS[:4]):
        count = len(line or (1,))
        inner = range(1, rank - count) if fits else ()
        for axis in (-count, *inner) if _can_hold(snapshot, rank, count, fits) else ():
            yield Norm(False, line, axis, parameters_fit=fits), rank
    # Without parameters, the largest of a GroupNorm's settings is its number of channels.
    counts = [line[0] for line, fits in lines if line and len(line) == 1 and fits]
    for rank in _RANKS[:3] if counts else ():
        yield Norm(True, (max(counts),), 1, groups=1), rank


def _can_hold(snapshot: Snapshot, rank: int, count: int, fits: bool) -> bool:
    return rank >= (count if fits else len(snapshot.shapes[0][1]))


def _formulas(snapshot: Snapshot, placed: Norm) -> Iterator[Norm]:
    names: list[str | None] = [name for name, _ in snapshot.shapes]
    roles = dict.fromkeys(itertools.permutations([*names, None, None][:2]))
    if placed.groups and placed.shape:
        (channels,) = placed.shape
        counts = [value for _, value in snapshot.settings if type(value) is int]
        for groups in dict.fromkeys([*counts, 32, *range(1, min(channels, 64) + 1), channels]):
            if groups > 0 and channels % groups == 0 and channels <= groups * MOST_GROUP_CHANNELS:
                yield from (replace(placed, groups=groups, weight=w, bias=b) for w, b in roles)
        return
    for centred, (weight, bias) in itertools.product((False, True), roles):
        for offset in (0.0, 1.0) if weight else (0.0,):
            yield replace(placed, centred=centred, weight=weight, bias=bias, weight_offset=offset)


def _suggest(snapshot: Snapshot) -> tuple[Norm, int]:
    """Returns a formula that fits, and a rank for it. The input is so large that eps is moot."""
    refusal, failure, has_run = None, None, False
    for placed, rank in _placements(snapshot):
        call = sample_call(snapshot, placed, rank, 100.0)
        try:
            with refusing_on_failure():
                results = snapshot(call)
        except FailureError as error:
            failure = failure or error
        except RefusalError as error:
            refusal = error
        else:
            has_run = True
            for norm in _formulas(snapshot, placed):
                if agree(results, _predict(norm, call), 0.01):
                    return norm, rank
    other = RefusalError("computes no LayerNorm, RMSNorm or GroupNorm")
    raise refusal or (other if has_run else failure) or other


def _eps(snapshot: Snapshot, norm: Norm, rank: int) -> float:
    """Measures eps on a tiny input, where nothing else sets the result's size."""
    call = sample_call(snapshot, norm, rank, 1e-15)
    if norm.bias:
        call.parameters[norm.bias][...] = 0
    size, without_eps, with_one = (
        float(np.linalg.norm(y.astype(np.float64)))
        for y in (snapshot(call)[0], *_predict(norm, call), *_predict(replace(norm, eps=1.0), call))
    )
    if math.isclose(size, without_eps, rel_tol=SAME):
        return 0.0
    measured = (with_one / size) ** 2
    known = [value for _, value in snapshot.settings if type(value) is float]
    for value in (*known, Epsilon.OF_FLOAT32):
        if math.isclose(value, measured, rel_tol=SAME):
            return value
    return float(f"{measured:.5g}")


def _modes(snapshot: Snapshot) -> tuple[bool, ...]:
    """Returns the values of `training` to try. Most layers never read it."""
    return (False, True) if "training" in snapshot.assumptions.class_attributes else (False,)


def _verify(snapshot: Snapshot, norm: Norm, rank: int) -> None:
    assert norm.eps is not None
    root_eps = math.sqrt(norm.eps) or 1e-3
    for training, scale in itertools.product(_modes(snapshot), (1.0, 1e9, root_eps, root_eps / 30)):
        call = sample_call(snapshot, norm, rank, scale)._replace(training=training)
        if not agree(snapshot(call), _predict(norm, call), SAME):
            where = "in training" if training else f"on inputs of size {scale:.0e}"
            raise RefusalError(f"differs from {norm.operator.name} {where}")
    call = sample_call(snapshot, norm, rank)
    call.x.flat[0] = 1e3
    call.parameters.update({name: 1e6 * values for name, values in call.parameters.items()})
    if not agree(snapshot(call), _predict(norm, call), SAME):
        raise RefusalError(f"differs from {norm.operator.name} where its results are large")
    call = sample_call(snapshot, norm, rank)
    for training in _modes(snapshot):
        call = call._replace(dy=normal(call.x.shape, 9), training=training)
        if not agree(snapshot(call), _predict(norm, call), SAME_GRADIENT):
            raise RefusalError(f"has other gradients than {norm.operator.name}")


def _holds_at(snapshot: Snapshot, norm: Norm, rank: int) -> bool:
    needed = max(norm.axis, 0) + len(norm.shape or (1,))
    if _can_hold(snapshot, rank, needed, norm.parameters_fit):
        with suppress(RefusalError), refusing_on_failure():
            _verify(snapshot, norm, rank)
            return True
    return False


def _arithmetic(
    snapshot: Snapshot, norm: Norm, rank: int, dtypes: tuple[str, str | None]
) -> Arithmetic | None:
    found = {
        _arithmetic_in(snapshot, norm, rank, dtypes, training) for training in _modes(snapshot)
    }
    return found.pop() if len(found) == 1 else None


def _arithmetic_in(
    snapshot: Snapshot, norm: Norm, rank: int, dtypes: tuple[str, str | None], training: bool
) -> Arithmetic | None:
    """Returns None if the layer fails with these dtypes, or computes something else with them."""
    assert norm.eps is not None
    root_eps = math.sqrt(norm.eps)
    # A layer may square in float16, which is coarse at the first of these sizes, and fine above.
    coarse = [(max(root_eps, 1e-3), 0.05), (max(root_eps, 0.02), SAME)]
    scales = coarse if dtypes[0] == "float16" else [(max(root_eps, 1e-9), SAME)]
    for scale, tolerance in (*scales, (1.0, SAME)):
        call = sample_call(snapshot, norm, rank, scale)._replace(training=training)
        parameters = {name: cast(p, dtypes[1] or "") for name, p in call.parameters.items()}
        call = call._replace(x=cast(call.x, dtypes[0]), parameters=parameters)
        try:
            with refusing_on_failure():
                (y,) = snapshot(call)
        except RefusalError:
            return None
        if y.dtype.name not in KERNEL_DTYPES:
            return None
        used = filter(None, (*dtypes, y.dtype.name))
        ulp = max(float(ml_dtypes.finfo(_arrays.dtype_named(dtype)).eps) for dtype in used)
        if not agree([y], _predict(norm, call), max(2 * ulp, tolerance)):
            return None
    once, twice = (
        relative_error(y, _arrays.rounded(_predict(norm, call, rounds)[0], y.dtype.name))
        for rounds in (False, True)
    )
    return Arithmetic(y.dtype.name, dtypes[0] != "float32" and twice < once)


def _layout_from_channels_last(snapshot: Snapshot, call: Call) -> Layout:
    with suppress(RefusalError), refusing_on_failure():
        x = np.moveaxis(np.ascontiguousarray(np.moveaxis(call.x, 1, -1)), -1, 1)
        (y,) = snapshot(call._replace(x=x))
        if y.flags.c_contiguous and x.ndim > 3:
            return "contiguous"
        if np.moveaxis(y, 1, -1).flags.c_contiguous and x.ndim > 3:
            return "channels_last"
    return "like_input"


def _layout(snapshot: Snapshot, norm: Norm, rank: int) -> Layout:
    """Finds the result's layout. Later code may take views, and convolutions prefer some."""
    call = sample_call(snapshot, norm, rank)
    axes, results = _axes(norm, call.x), snapshot(call)
    if norm.groups and not results[0].flags.c_contiguous:
        raise RefusalError("gives its result another layout than its input")
    with suppress(RefusalError), refusing_on_failure():
        results += snapshot(call._replace(x=np.asfortranarray(call.x)))
    if norm.groups:
        is_contiguous = all(y.flags.c_contiguous for y in results)
        return _layout_from_channels_last(snapshot, call) if is_contiguous else "like_input"
    if all(y.flags.c_contiguous for y in results):
        return "contiguous"
    rows = [np.moveaxis(y, axes, range(-len(axes), 0)) for y in results]
    return "rows" if all(y.flags.c_contiguous for y in rows) else "like_input"


def recognise_norm(snapshot: Snapshot) -> Norm:
    shapes = [shape for _, shape in snapshot.shapes]
    if len(shapes) > 2 or len(set(shapes)) > 1:
        names = ", ".join(name for name, _ in snapshot.shapes)
        raise RefusalError(f"has tensors other than a weight and a bias: it has {names}")
    if shapes and not 1 < math.prod(shapes[0]) <= _LARGEST_PARAMETER:
        raise RefusalError(f"has parameters of shape {shapes[0]}, which cannot be probed")
    norm, rank = _suggest(snapshot)
    try:
        with refusing_on_failure():
            norm = replace(norm, eps=_eps(snapshot, norm, rank))
            _verify(snapshot, norm, rank)
    except RefusalError as refusal:
        refusal.is_nearly_a_norm = True
        raise
    pairs = itertools.product(KERNEL_DTYPES, KERNEL_DTYPES if shapes else [None])
    return replace(
        norm,
        layout=_layout(snapshot, norm, rank),
        ranks=tuple(r for r in sorted(_RANKS) if r == rank or _holds_at(snapshot, norm, r)),
        arithmetic={p: found for p in pairs if (found := _arithmetic(snapshot, norm, rank, p))},
    )

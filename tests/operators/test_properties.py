"""Random shapes, strides, dtypes and chips."""

import math

import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import jumar.torch
from jumar import _core
from jumar._operators import OPERATORS
from tests.support.calls import NORMS, TORCH_DTYPES, check_call, norm, ours, theirs, with_gradients
from tests.support.families import elementwise_cases
from tests.support.strategy_cases import FAMILY

dtypes = st.sampled_from(TORCH_DTYPES)
chips = st.tuples(st.sampled_from([1, 2, 3, 7, 40, 48]), st.sampled_from([65536, 100_000, 188160]))
# Sizes around the edges of vectors, blocks, repeats and tiles.
edges = st.builds(
    lambda power, step: max(1, 2**power + step), st.integers(0, 14), st.integers(-2, 2)
)
seeds = st.integers(0, 2**31)


@st.composite
def laid_out(draw, values):
    """The same values in other memory: permuted, with gaps, and starting anywhere."""
    if not draw(st.booleans()):
        return values
    order = draw(st.permutations(range(values.ndim))) if draw(st.booleans()) else range(values.ndim)
    strides, span = [0] * values.ndim, draw(st.sampled_from([1, 1, 2]))
    for axis in reversed(order):
        strides[axis] = span
        span = span * values.shape[axis] + draw(st.sampled_from([0, 0, 3]))
    offset = draw(st.integers(0, 9))
    storage = torch.full((offset + span,), math.nan, dtype=values.dtype)
    return storage.as_strided(values.shape, strides, offset).copy_(values)


@st.composite
def norm_calls(draw):
    torch.manual_seed(draw(seeds))
    small = st.lists(st.integers(1, 12), min_size=1, max_size=3)
    row = draw(st.one_of(small, st.tuples(edges), st.tuples(st.integers(1, 3000))))
    most_rows = max(1, 100_000 // math.prod(row))
    batch = draw(st.one_of(small, st.just(()), st.tuples(st.integers(1, min(most_rows, 600)))))
    batch = batch if math.prod(batch) <= most_rows else (2,)
    dtype = draw(dtypes)
    x, dy = torch.randn(2, *batch, *row).to(dtype)
    parameters = [
        torch.randn(*row).to(draw(dtypes)) if draw(st.integers(0, 3)) else None for _ in range(2)
    ]
    return [x, *parameters], dy, tuple(row)


@settings(max_examples=150)
@given(norm_calls(), st.sampled_from(list(NORMS)), chips)
def test_norms_are_accurate(backend, call, flavour, chip):
    _core.set_simulated_chip(*chip)
    (tensors, dy, row), (name, options) = call, NORMS[flavour]
    # With a small eps, the gradient of a very short row is all cancellation.
    eps = 1e-5 if math.prod(row) >= 16 else 4.0
    launches = check_call(name, tensors, dy, normalized_shape=row, eps=eps, **options)
    assert [launch.op for launch in launches] == [name, f"{name}_backward"]


@settings(max_examples=100)
@given(st.data(), norm_calls(), st.sampled_from(list(NORMS)), chips)
def test_layout_changes_no_bit_of_a_norm(backend, data, call, flavour, chip):
    _core.set_simulated_chip(*chip)
    tensors, dy, row = call
    moved = [None if t is None else data.draw(laid_out(t)) for t in tensors]

    def function(x, weight, bias):
        return norm(flavour)(x, row, weight, bias)

    results = with_gradients(function, moved, data.draw(laid_out(dy)))
    for result, expected in zip(results, with_gradients(function, tensors, dy), strict=True):
        assert torch.equal(result, expected)
    assert results[0].is_contiguous()


@st.composite
def folded_shapes(draw):
    """The axes before a line, its own, and those after it."""
    small = st.lists(st.integers(1, 9), max_size=2)
    line = draw(
        st.one_of(
            st.lists(st.integers(1, 9), min_size=1, max_size=3),
            st.tuples(edges),
            st.tuples(st.integers(1, 3000)),
        )
    )
    room = max(2, 100_000 // math.prod(line))
    after = draw(st.one_of(small, st.tuples(st.integers(1, min(room, 1200)))))
    after = after if math.prod(after) <= room else (2,)
    before = draw(small)
    return tuple(before) if math.prod([*before, *after]) <= room else (), tuple(line), tuple(after)


@settings(max_examples=250)
@given(st.data(), folded_shapes(), st.sampled_from(list(FAMILY)), dtypes, chips, seeds)
def test_the_norm_family_is_accurate(backend, data, axes, flavour, dtype, chip, seed):
    _core.set_simulated_chip(*chip)
    torch.manual_seed(seed)
    (before, line, after), (name, options) = axes, FAMILY[flavour]
    if math.prod((*before, *line, *after)) < 16:
        before = (16, *before)  # the relative error of a few values is a matter of chance
    operator, shape = OPERATORS[name], (*before, *line, *after)
    # Of a few values in GELU's tail, ours or torch's may be the closer by chance.
    assume(name != "layer_norm_gelu" or math.prod(line) >= 16)
    tensors = {}
    for tensor in operator.tensors:
        if tensor.is_parameter:
            present = data.draw(st.integers(0, 3))
            tensors[tensor.name] = torch.randn(line).to(data.draw(dtypes)) if present else None
        elif not tensor.keyword_only or data.draw(st.booleans()):
            tensors[tensor.name] = data.draw(laid_out(torch.randn(shape).to(dtype)))
    keywords = {key: value for key, value in options.items() if key != "residual"} | {
        "normalized_shape": line,
        "eps": 1e-5 if math.prod(line) >= 16 else 4.0,
        "begin_dim": data.draw(st.sampled_from([len(before), len(before) - len(shape)])),
        "weight_offset": data.draw(st.sampled_from([0.0, 1.0])),
        "out_dtype": data.draw(st.sampled_from([dtype, torch.float32])),
    }
    dys = torch.randn(shape).to(keywords["out_dtype"]), torch.randn(shape).to(dtype)
    launches = check_call(name, tensors, dys[: operator.returned], **keywords)
    assert [launch.op for launch in launches] == [name, f"{name}_backward"]


@settings(max_examples=150)
@given(st.data(), folded_shapes(), dtypes, chips, seeds)
def test_softmax_and_elementwise_operators_are_accurate(backend, data, axes, dtype, chip, seed):
    _core.set_simulated_chip(*chip)
    torch.manual_seed(seed)
    before, line, after = axes
    shape = (*before, math.prod(line), *after)
    x, dy = (data.draw(laid_out(t)) for t in torch.randn(2, *shape).to(dtype))
    y, dx = with_gradients(lambda x: jumar.torch.softmax(x, len(before)), [x], dy)
    torch.testing.assert_close(y, torch.softmax(x.double(), len(before)).to(dtype))
    # The gradient is that of the rounded result, as torch's is.
    exact = y.double() * (dy - (y.double() * dy).sum(len(before), keepdim=True))
    torch.testing.assert_close(dx, exact.to(dtype))
    case = data.draw(st.sampled_from(elementwise_cases()))
    others = [data.draw(laid_out(torch.randn(shape).to(dtype))) for _ in case.tensors[1:]]
    name, tensors, keywords = case.operator.name, [x, *others], case.keywords
    exact = theirs(name, [t.double() for t in tensors], dy.double(), **keywords)
    torch.testing.assert_close(ours(name, tensors, dy, **keywords), [t.to(dtype) for t in exact])


@settings(max_examples=300)
@given(st.data(), dtypes, st.booleans(), st.booleans(), chips, seeds)
def test_sums_of_integers_are_exact(backend, data, dtype, keepdim, widen, chip, seed):
    _core.set_simulated_chip(*chip)
    torch.manual_seed(seed)
    shape = data.draw(st.lists(st.integers(0, 7), max_size=6))
    for axis in data.draw(st.sets(st.integers(0, 5), max_size=2)):
        if axis < len(shape):
            room = 300_000 // math.prod(filter(None, shape))  # an empty x can have a large sum
            shape[axis] = min(data.draw(edges), max(1, room))
    axes = data.draw(st.lists(st.sampled_from(range(max(1, len(shape)))), unique=True))
    dim = [axis - len(shape) if data.draw(st.booleans()) else axis for axis in axes]
    values = torch.randint(-8, 9, shape).to(dtype)
    out_dtype = torch.float32 if widen else None

    x = data.draw(laid_out(values)).requires_grad_()
    y = jumar.torch.reduce_sum(x, dim, keepdim, dtype=out_dtype)
    wide = values.detach().double().requires_grad_()
    expected = wide.sum(dim, keepdim)
    torch.testing.assert_close(y, expected.to(out_dtype or dtype), rtol=0, atol=0)
    dy = torch.randint_like(y, -8, 9)
    y.backward(dy)
    expected.backward(dy.double())
    assert torch.equal(x.grad, wide.grad.to(dtype))

"""Holds each array function to NumPy. The suite "numpy" runs this on the NPU too."""

import copy
import operator
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import jumar
import jumar.numpy as jnp
from tests.numpy.test_numpy import DEVICE, FLOATS, assert_same, values
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ALL_DTYPES = (*FLOATS, "int8", "int32", "int64", "bool")
dtypes = st.sampled_from(ALL_DTYPES)
shapes = arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4)
seeds = st.integers(0, 99)
UFUNCS = [
    ufunc
    for name in (*jnp.__all__, "abs")
    if isinstance(ufunc := getattr(np, name, None), np.ufunc) and name != "matmul"
]


def drawn(shape, dtype, seed=0):
    """Small integers repeat, so that there are ties and equal pairs."""
    small = np.random.default_rng(seed).integers(-3, 4, shape)
    if dtype not in FLOATS:
        return np.asarray(small, dtype)
    return np.where(small % 2, values(shape, dtype, seed), small / 2).astype(dtype)


@st.composite
def pairs(draw, shape=shapes, dtype=dtypes):
    """Gives an ndarray and an Array of the same values, which may be a reversed or strided view."""
    sizes = draw(shape)
    steps = [draw(st.sampled_from([1, 1, -1, 2])) for _ in sizes]
    whole = drawn([n * abs(k) for n, k in zip(sizes, steps, strict=True)], draw(dtype), draw(seeds))
    key = (*(slice(None, None, step) for step in steps), ...)
    return whole[key], jnp.array(whole)[key]


def assert_close(result, expected, ulps=4):
    assert (result.device, result.shape, result.dtype) == (DEVICE, expected.shape, expected.dtype)
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(result.numpy(), expected)
        return
    limits = np.finfo(expected.dtype)
    np.testing.assert_allclose(result.numpy(), expected, ulps * limits.eps, limits.tiny)


def in_numpy_2(function, *terms):
    """With an axis each, NumPy 1 promotes arrays as NumPy 2 does."""
    return function(*(term[None] for term in terms)).reshape(np.broadcast(*terms).shape)


@pytest.mark.parametrize("ufunc", dict.fromkeys(UFUNCS), ids=lambda ufunc: ufunc.__name__)
@settings(max_examples=25)
@given(st.data())
def test_each_ufunc(ufunc, data):
    found = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=ufunc.nin, min_side=0))
    theirs, ours = zip(*(data.draw(pairs(st.just(s))) for s in found.input_shapes), strict=True)
    is_bool, is_whole = (all(t.dtype.kind in kinds for t in theirs) for kinds in ("b", "bi"))
    try:
        expected = in_numpy_2(ufunc, *theirs)
    except (TypeError, ValueError):
        with pytest.raises((TypeError, ValueError)):
            ufunc(*ours)
        return
    if ufunc in (np.floor, np.ceil) and is_whole:  # NumPy keeps these types from 2.1 on.
        expected = theirs[0]
    if ufunc is np.divide and is_bool:
        expected = expected.astype("float32")
    promoted = np.result_type(*(term.dtype for term in theirs))
    if expected.dtype == "float64" or (promoted == "float64" and "logical" not in ufunc.__name__):
        with pytest.raises(TypeError, match="float64"):
            ufunc(*ours)
        return
    assert_close(ufunc(*ours), expected)
    out = jnp.zeros(expected.shape[::-1], expected.dtype).T
    assert getattr(jnp, ufunc.__name__)(*ours, out) is out
    assert_close(out, expected)


@settings(max_examples=60)
@given(
    pairs(dtype=st.sampled_from((*FLOATS, "int8", "int32", "int64"))),
    st.sampled_from(["lt", "le", "gt", "ge", "eq", "ne", "pow", "add", "sub", "mul"]),
    st.sampled_from([0, 1, 2, 3, 0.1, -1.5]),
    st.booleans(),
)
def test_operators_with_a_python_number(pair, name, number, swapped):
    a, x = pair
    assume(a.dtype.kind == "f" or (isinstance(number, int) and (name, swapped) != ("pow", True)))
    function, order = getattr(operator, name), slice(None, None, -1 if swapped else 1)
    expected = in_numpy_2(function, *(a, np.asarray(number, a.dtype))[order])
    assert_close(function(*(x, number)[order]), expected)


def test_masks_in_everyday_expressions():
    a = np.array([[-1.5, 0, 2], [3, -4, 5]], "float32")
    x = jnp.asarray(a)
    assert_same((x > 0) & ~(x > 4) | (x == 0) ^ True, (a > 0) & ~(a > 4) | (a == 0) ^ True)
    assert_same(x * (x > 0), a * (a > 0))
    assert_same((x > 0) * 0.5, ((a > 0) * 0.5).astype("float32"))
    assert_same((x > 0) + 1, (a > 0) + 1)
    assert_same((x > 0).mean(), np.array(0.5, "float32"))
    assert_same(jnp.where(x > 0, 1, 0), np.where(a > 0, 1, 0).astype("int32"))
    assert_same(x / jnp.sqrt(4), a / 2)
    assert (3 in x, 7 in x, x == None) == (True, False, False)  # noqa: E711


@settings(max_examples=50)
@given(arrays.mutually_broadcastable_shapes(num_shapes=3, min_side=0), dtypes, st.data())
def test_where_and_clip(found, dtype, data):
    kinds = dtypes, st.just(dtype), st.just(dtype)
    (c, mask), (a, x), (b, y) = (
        data.draw(pairs(st.just(shape), kind))
        for shape, kind in zip(found.input_shapes, kinds, strict=True)
    )
    assert_same(np.where(mask, x, y), np.where(c, a, b))
    assert_close(np.clip(x, y, True), in_numpy_2(np.clip, a, b, np.ones((), dtype)), 0)
    assert_close(x.clip(None, y), in_numpy_2(np.minimum, a, b), 0)


@settings(max_examples=40)
@given(pairs(dtype=st.sampled_from((*FLOATS, "int32"))), st.integers(-1, 2))
def test_round(pair, decimals):
    a, x = pair
    assume(decimals >= 0 or a.dtype.kind == "f")
    assert_close(np.round(x, decimals), np.round(a[None], decimals)[0, ...], 0)


@settings(max_examples=150)
@given(
    pairs(),
    st.sampled_from(["max", "min", "any", "all", "argmax", "argmin"]),
    st.booleans(),
    st.data(),
)
def test_extremes_and_truths(pair, name, keepdims, data):
    a, x = pair
    one = st.integers(-a.ndim, a.ndim - 1) if a.ndim else st.none()
    axis = data.draw(st.none() | (one if "arg" in name else one | arrays.valid_tuple_axes(a.ndim)))
    try:
        expected = np.asarray(getattr(a, name)(axis, keepdims=keepdims))
    except ValueError:
        with pytest.raises(ValueError, match=r"zero-size|empty"):
            getattr(x, name)(axis, keepdims=keepdims)
        return
    assert_close(getattr(np, name)(x, axis, keepdims=keepdims), expected, 0)
    assert_close(getattr(x, name)(axis=axis, keepdims=keepdims), expected, 0)


@settings(max_examples=40)
@given(pairs(dtype=st.sampled_from(ALL_DTYPES[2:])), st.booleans(), st.data())
def test_sums_of_integers(pair, keepdims, data):
    a, x = pair
    axis = data.draw(st.none() | arrays.valid_tuple_axes(a.ndim))
    assert_same(x.sum(axis, keepdims=keepdims), np.asarray(a.sum(axis, keepdims=keepdims)))
    assert_same(x.sum(axis, "int8"), np.asarray(a.sum(axis, "int8")))
    assert_close(x.mean(axis, "float32"), np.asarray(a.mean(axis, "float32")))


@settings(max_examples=50)
@given(
    shapes, st.sampled_from(FLOATS), st.sampled_from(["var", "std"]), st.integers(0, 1), st.data()
)
def test_variances_beside_a_large_mean(shape, dtype, name, ddof, data):
    a = np.asarray(values(shape, dtype, special=False) + 300, dtype)
    options = {"axis": data.draw(st.none() | arrays.valid_tuple_axes(a.ndim)), "ddof": ddof}
    expected = np.asarray(getattr(np, name)(a.astype("float64"), **options), dtype)
    result = getattr(np, name)(jnp.asarray(a), **options)
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(result.numpy(), expected, 4 * np.finfo(dtype).eps, 1e-4)


def draw_views(data, a, x):
    """Takes a few of the same steps on both."""
    for _ in range(data.draw(st.integers(1, 3))):
        step = data.draw(st.sampled_from(["index", "index", "transpose", "reshape", "ravel"]))
        if step == "index" and a.ndim < 6:
            key = data.draw(arrays.basic_indices(a.shape, allow_newaxis=True, max_dims=6))
            a, x = np.asarray(a[key]), x[key]
        elif step == "transpose":
            axes = data.draw(st.permutations(range(a.ndim)))
            a, x = a.transpose(axes), np.transpose(x, axes)
        elif step == "reshape":
            sizes = [n for size in a.shape for n in ((2, size // 2) if size == 4 else (size,))]
            cut = data.draw(st.integers(0, len(sizes)))
            shape = (*sizes[:cut], int(np.prod(sizes[cut:])))
            a, x = a.reshape(shape), x.reshape(shape)
        elif step == "ravel":
            a, x = a.ravel(), x.ravel()
    return a, x


@settings(max_examples=250)
@given(shapes, dtypes, st.sampled_from(["number", "array", "list", "itself", "+="]), st.data())
def test_views_are_read_and_written_as_numpys_are(shape, dtype, source, data):
    whole = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    ours = jnp.array(whole)
    a, x = draw_views(data, whole, ours)
    assert_same(x, a)
    other = drawn(a.shape[-1:], "int8", 1)
    if source == "+=":
        a += other.astype(dtype)
        x += jnp.asarray(other).astype(dtype)
    elif source == "itself":
        key = (*[slice(None, None, -1)] * a.ndim, ...)
        a[...], x[...] = a[key].copy(), x[key]
    else:
        given = {"number": 1, "array": jnp.asarray(other), "list": other.tolist()}[source]
        a[...], x[...] = 1 if source == "number" else other, given
    assert_same(x, a)
    assert_same(ours, whole)


def test_our_kernels_read_and_write_views(backend):
    a = values((6, 40), "float32", special=False)
    x = jnp.array(a)
    for key in (np.s_[1], np.s_[2:5], np.s_[::-2, 3:]):
        expected = jnp.softmax(jnp.array(a[key])).numpy()
        assert_same(jnp.softmax(x[key]), expected)
    x[1:] -= x[:-1]
    a[1:] -= a[:-1].copy()
    x += x[0]
    assert_same(x, a + a[0])


def test_a_product_of_views():
    a = values((6, 40), "float32", special=False)
    x = jnp.array(a)
    np.testing.assert_allclose((x[::-1] @ x.T).numpy(), a[::-1] @ a.T, 1e-5, 1e-5)


def test_an_element_is_a_copy():
    x = jnp.arange(4)
    x[0], x[3] = x[3], x[0]
    assert (x.tolist(), [int(k) for k in x], x[x.argmax()].item()) == ([3, 1, 2, 0], x.tolist(), 3)


@settings(max_examples=60)
@given(shapes, st.lists(dtypes, min_size=1, max_size=3), st.data())
def test_concatenate_and_stack(shape, kinds, data):
    assume(np.result_type(*kinds) != "float64")
    theirs, ours = zip(*(data.draw(pairs(st.just(shape), st.just(k))) for k in kinds), strict=True)
    axis = data.draw(st.integers(-len(shape) - 1, len(shape)))
    dtype = np.result_type(*kinds)
    assert_same(np.stack(ours, axis), np.stack(theirs, axis).astype(dtype))
    assert_same(jnp.array(list(ours)), np.stack(theirs).astype(dtype))
    axis = data.draw(st.none() | st.integers(-len(shape), len(shape) - 1)) if shape else None
    theirs, ours = ([*both, both[0][..., 1:]] if axis == -1 else both for both in (theirs, ours))
    assert_same(np.concatenate(ours, axis), np.concatenate(theirs, axis, dtype=dtype))


@settings(max_examples=80)
@given(pairs(), dtypes)
def test_astype_and_the_like_forms(pair, dtype):
    a, x = pair
    if a.dtype.kind == "f" and "int" in dtype:  # C leaves a value that does not fit undefined.
        a, x = np.where(abs(a) < 99, a, 0).astype(a.dtype), jnp.where(abs(x) < 99, x, 0)
    assert_same(jnp.astype(x, dtype), a.astype(dtype))
    assert_same(np.zeros_like(x), np.zeros_like(a))
    assert_same(np.ones_like(x, dtype), np.ones_like(a, dtype))
    assert_same(np.full_like(x, -2.5), np.full_like(a, -2.5))
    assert (np.empty_like(x).shape, np.empty_like(x).dtype) == (a.shape, a.dtype)


@pytest.mark.parametrize(
    "make", [jnp.array, jnp.copy, jnp.Array.copy, copy.copy, copy.deepcopy, operator.pos, jnp.clip]
)
def test_a_copy_shares_nothing(make):
    x = jnp.ones(3)
    y = make(x)
    y[1] = 5
    assert (x.tolist(), y.tolist()) == ([1, 1, 1], [1, 5, 1])


def test_arange_and_full():
    assert_same(jnp.arange(5), np.arange(5, dtype="int32"))
    assert_same(jnp.arange(7, 0, -3, "int64"), np.arange(7, 0, -3))
    assert_same(jnp.arange(0, 1, 0.1), np.arange(0, 1, 0.1).astype("float32"))
    assert_same(jnp.full((2, 2), 0.1), np.full((2, 2), 0.1, "float32"))
    assert_same(jnp.full(2, True), np.full(2, True))
    assert_same(jnp.full((2, 2), [1, 2], "int8"), np.full((2, 2), [1, 2], "int8"))


def test_python_values_and_text():
    x = jnp.asarray([[1.5, 2], [3, 4]])
    assert (float(x.max()), int(x[0, 0]), bool(x.all()), range(jnp.asarray(2))) == (
        4,
        1,
        True,
        range(2),
    )
    assert repr(x) == f"Array([[1.5, 2. ],\n       [3. , 4. ]], dtype=float32, device={DEVICE!r})"
    assert "..., 0, 0, 0], shape=(5000,), dtype=int8" in repr(jnp.zeros(5000, "int8"))
    assert (str(x[0]), f"{x.sum():.2f}") == ("[1.5 2. ]", "10.50")
    jnp.sync()
    assert jnp.asnumpy(x).tolist() == jnp.asnumpy([[1.5, 2], [3, 4]]).tolist()


def test_a_seed_gives_numpys_numbers():
    jnp.random.seed(7)
    sources = (
        (jnp.random, np.random.RandomState(7)),
        (jnp.random.default_rng(7), np.random.default_rng(7)),
    )
    for ours, theirs in sources:
        for name, arguments in ("random", [5]), ("uniform", [-1, 2, (2, 3)]), ("normal", [3, 2, 4]):
            expected = getattr(theirs, name)(*arguments).astype("float32")
            assert_same(getattr(ours, name)(*arguments), expected)
        assert ours.uniform() == theirs.uniform()
    theirs = sources[0][1]
    assert_same(jnp.random.rand(2, 3), theirs.rand(2, 3).astype("float32"))
    assert_same(jnp.random.randn(4), theirs.randn(4).astype("float32"))


def test_importing_everything_keeps_pythons_own_names():
    names = {}
    exec("import random, copy, array\nfrom jumar.numpy import *", names)
    assert eval("max(1, 2), abs(-1), any([0]), round(1.2), random.__name__", names) == (
        *(2, 1, False, 1),
        "random",
    )


def test_the_work_stays_on_the_device():
    x = jnp.ones((2, 3))
    with jumar.record() as launches:
        np.where(np.exp(x) > 1, x, 0).max()
    builtins = [launch.variant for launch in launches if "Fill" not in launch.variant]
    expected = ["aclnnExp", "aclnnGtTensor", "aclnnSWhere", "aclnnAmax"]
    assert builtins == ([] if DEVICE == "cpu" else expected)


def test_the_example_prints_what_it_does_with_numpy():
    source = (ROOT / "examples/numpy_learning.py").read_text()
    with_numpy = source.replace("import jumar.numpy as np\n", "import numpy as np\n")
    assert with_numpy != source
    ours, theirs = (
        subprocess.check_output([sys.executable, "-c", text], text=True)
        for text in (source, with_numpy)
    )
    assert ours == theirs
    assert "accuracy 0.9" in ours

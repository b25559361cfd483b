"""jumar.numpy against NumPy. The suite "numpy" runs this on the NPU too."""

import itertools
import operator
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import jumar
import jumar.numpy as jnp
import jumar.reference
from jumar._operators import OPERATORS
from jumar._toolchains.ascend.pool import Pool, rounded
from jumar._verify.cases import Case, checked_options
from tests.support.baseline import judge
from tests.support.environments import FRAMEWORK_ON_DEVICE

DEVICE = "npu:0" if FRAMEWORK_ON_DEVICE else "cpu"
OPERATIONS = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul} | {
    "divide": operator.truediv
}
FLOATS = ("float32", "float16")
PAIRS = [*((a, b) for a in FLOATS for b in FLOATS), ("int32", "int32")]
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 65504.0, 6e-8, 1e-40, 3e38]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(shape, dtype, seed=0, special=True):
    random = np.random.default_rng(seed)
    if dtype == "int32":
        return random.integers(-(2**31), 2**31, shape, np.int32)
    array = np.asarray(random.standard_normal(shape))
    chosen = (random.random(shape) < 0.05) & special
    return np.where(chosen, random.choice(SPECIAL, shape), array).astype(dtype)


def assert_same(result, expected):
    assert (result.device, result.shape, result.dtype) == (DEVICE, expected.shape, expected.dtype)
    found, known = result.numpy(), ~np.isnan(expected)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(np.signbit(found)[known], np.signbit(expected)[known])


def assert_accurate(result, exact, baseline):
    assert (result.device, result.dtype) == (DEVICE, baseline.dtype)
    assert judge(result.numpy(), np.asarray(exact), np.asarray(baseline)).fault is None


@st.composite
def broadcastable(draw):
    sizes = st.sampled_from([0, 1, 2, 3, 3, 5, 8, 17])
    last = draw(st.sampled_from([1, 3, 16, 63, 64, 300, 1031]))
    whole = (*draw(st.lists(sizes, max_size=4 if last < 64 else 2)), last)

    def part():
        kept = whole[draw(st.integers(0, len(whole))) :] if draw(st.booleans()) else whole
        return tuple(size if draw(st.integers(0, 3)) else 1 for size in kept)

    return part(), part()


def check_arithmetic(name, dtypes, shapes):
    if (name, dtypes[0]) == ("divide", "int32"):
        name = "multiply"
    a, b = (
        values(shape, dtype, k) for k, (shape, dtype) in enumerate(zip(shapes, dtypes, strict=True))
    )
    x, y = jnp.asarray(a), jnp.asarray(b)
    # With an axis each, NumPy 1 promotes as NumPy 2 does.
    expected = OPERATIONS[name](a[None], b[None]).reshape(np.broadcast_shapes(*shapes))
    assert_same(OPERATIONS[name](x, y), expected)
    assert_same(x, a)
    assert_same(y, b)


@settings(max_examples=150)
@given(st.sampled_from(list(OPERATIONS)), st.sampled_from(PAIRS), broadcastable())
def test_arithmetic_gives_numpys_bits(backend, name, dtypes, shapes):
    check_arithmetic(name, dtypes, shapes)


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    "dtypes", [("float32",) * 2, ("float16",) * 2, PAIRS[2], PAIRS[-1]], ids=str
)
@pytest.mark.parametrize(
    ("large", "small", "variant"),
    [
        ((100003,), (100003,), "elementwise"),
        ((70001,), (1,), "elementwise"),
        ((3, 30011), (30011,), "broadcast"),
        ((3, 30011), (3, 1), "broadcast"),
        ((301, 500), (500,), "broadcast"),
        ((301, 500), (301, 1), "broadcast"),
        ((13001, 5), (13001, 1), "broadcast"),
        ((300, 1), (600,), "broadcast"),
        ((5, 30, 700), (5, 1, 700), "broadcast"),
        ((90001, 3), (3,), "joined_rows"),
        ((2640, 100), (100,), "joined_rows"),
    ],
    ids=str,
)
def test_each_way_of_broadcasting_over_many_tiles(backend, large, small, variant, dtypes):
    with jumar.record() as launches:
        check_arithmetic("subtract", dtypes, (large, small))
        check_arithmetic("divide", dtypes, (small, large))
    assert [launch.variant.split("/")[0] for launch in launches] == [variant] * 2


@pytest.mark.host_memory
@pytest.mark.parametrize("dtypes", PAIRS, ids=str)
def test_each_simd_level(simd_level, dtypes):
    for name in OPERATIONS:
        check_arithmetic(name, dtypes, ((3, 1031), (3, 1031)))
        check_arithmetic(name, dtypes, ((3, 1), (2, 3, 77)))


@settings(max_examples=80)
@given(
    st.sampled_from(list(OPERATIONS)), st.sampled_from((*FLOATS, "int32")), st.booleans(), st.data()
)
def test_a_python_number_takes_the_arrays_type(backend, name, dtype, swapped, data):
    integers = st.integers(-(2**31), 2**31 - 1)
    number = data.draw(integers if dtype == "int32" else integers | st.floats())
    function = OPERATIONS["add" if (name, dtype) == ("divide", "int32") else name]
    a = values((3, 70), dtype)
    operands = [(a, jnp.asarray(a)), (np.full(1, number).astype(dtype), number)]
    expected, result = (
        function(*side) for side in zip(*operands[:: -1 if swapped else 1], strict=True)
    )
    assert_same(result, expected)


def test_numpys_own_functions_stay_on_the_device(backend):
    a, b = values((4, 9), "float16", 1, False), values((9,), "float16", 2, False)
    x, y = jnp.asarray(a), jnp.asarray(b)
    for function in (np.add, np.subtract, np.multiply, np.divide):
        assert_same(function(x, y), function(a, b))
    assert_same(np.float32(0.1) * x, np.float32(0.1) * a.astype("float32"))
    assert_same(np.reshape(-x, (2, -1)), -a.reshape(2, 18))
    assert (np.sum(x, axis=0).shape, np.mean(x).shape, np.shape(x)) == ((9,), (), (4, 9))


@pytest.mark.parametrize("dtype", [*FLOATS, "int32"])
def test_a_change_in_place_is_seen_by_views(backend, dtype):
    a, b = values((90001, 3), dtype), values((3,), "int32" if dtype == "int32" else "float32", 1)
    x = jnp.asarray(a.copy())
    view = x.reshape(-1)
    for mine, theirs in ((jnp.asarray(b), b), (x, a), (3, 3)):
        x *= mine
        a *= theirs
    assert_same(view, a.reshape(-1))


@settings(max_examples=60)
@given(
    arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=9),
    st.sampled_from(FLOATS),
    st.sampled_from(["sum", "mean"]),
    st.booleans(),
    st.data(),
)
def test_sums_and_means(backend, shape, dtype, name, keepdims, data):
    axis = data.draw(st.none() | arrays.valid_tuple_axes(len(shape)))
    a = values(shape, dtype, special=False) + np.asarray(3, dtype)
    a = np.asarray(a, dtype)
    exact, baseline = (
        getattr(np, name)(a.astype(wide), axis, keepdims=keepdims)
        for wide in ("float64", "float32")
    )
    result = getattr(jnp.asarray(a), name)(axis, keepdims=keepdims)
    assert_accurate(result, exact, baseline.astype(dtype))


@settings(max_examples=60)
@given(
    arrays.mutually_broadcastable_shapes(
        signature=np.matmul.signature, max_dims=3, min_side=0, max_side=5
    ),
    st.sampled_from(PAIRS[:4]),
)
def test_matmul(shapes, dtypes):
    a, b = (
        np.abs(values(s, d, special=False))
        for s, d in zip(shapes.input_shapes, dtypes, strict=True)
    )
    with jumar.record() as launches:
        result = jnp.asarray(a) @ jnp.asarray(b)
    assert_accurate(result, a.astype("float64") @ b.astype("float64"), a @ b)
    if a.size and b.size:
        assert launches[-1].variant == ("aclnnMatmul" if FRAMEWORK_ON_DEVICE else "numpy")


@pytest.mark.parametrize("declared", OPERATORS.values(), ids=OPERATORS)
def test_the_fused_operators(backend, declared):
    for options, dtype in zip(checked_options(declared), itertools.cycle(FLOATS)):
        case = Case(declared, (33, 70), dtype, options)
        host = case.inputs()[0]

        def call(module, tensors, case=case):
            found = case.function_in(module)(**case.named(tensors), **case.keywords)
            return found if isinstance(found, tuple) else (found,)

        pairs = zip(call(jnp, map(jnp.asarray, host)), call(jumar.reference, host), strict=True)
        for result, expected in pairs:
            assert (result.device, result.dtype) == (DEVICE, expected.dtype)
            tolerance = 8 * np.finfo(expected.dtype).eps
            np.testing.assert_allclose(result.numpy(), expected, tolerance, 4 * tolerance)


@pytest.mark.parametrize("dtype", [*FLOATS, "int8", "int32", "int64"])
@pytest.mark.parametrize("shape", [(), 0, 5, (2, 0), (3, 1000)], ids=str)
def test_new_arrays(shape, dtype):
    jnp.ones(shape, dtype)  # leaves its block to the next
    assert_same(jnp.zeros(shape, dtype), np.zeros(shape, dtype))
    assert_same(jnp.ones(shape, dtype), np.ones(shape, dtype))
    assert jnp.empty(shape, dtype).shape == np.empty(shape).shape


def test_what_asarray_takes():
    a = values((4, 6), "float32")
    assert_same(jnp.asarray([[1, 2]]), np.array([[1, 2]], "int32"))
    assert_same(jnp.asarray(0.1), np.array(0.1, "float32"))
    assert_same(jnp.asarray(a.astype(">f8"), "float32"), a)
    assert_same(jnp.asarray(a[::-1, ::2].T) * 1, a[::-1, ::2].T)
    assert_same(jnp.asarray(torch.from_numpy(a)), a)
    assert_same(jnp.asarray(jnp.asarray(a), np.float16), a.astype("float16"))
    assert_same(jnp.asarray(jnp.asarray(a, device="cpu"), device=DEVICE), a)


def test_threads_share_the_device():
    def work(seed):
        a = values((40, 300), "float32", seed)
        total = jnp.asarray(a)
        for _ in range(10):
            total, a = total + seed, a + np.float32(seed)
        assert_same(total, a)

    with ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(work, range(8)))) == 8


REFUSALS = [
    ("i + f", TypeError, "add: NumPy's result for int32 and float32 is float64"),
    ("i / i", TypeError, "divide: NumPy's result for int32 and int32 is float64"),
    ("i * 0.5", TypeError, "for int32 and float is float64"),
    ("f / np.sqrt(2.0)", TypeError, "for float32 and float64 is float64"),
    ("i + 2**31", OverflowError, "2147483648 is out of bounds for int32"),
    ("i @ i", TypeError, "matmul: the arrays must be float32 or float16"),
    ("jnp.softmax(i)", TypeError, "softmax: x must be one of float32"),
    ("jnp.softmax(f, dtype='bfloat16')", TypeError, "for float32 and float16, not bfloat16"),
    ("jnp.gelu(np.ones(3))", TypeError, "gelu: x must be a jumar.numpy.Array, got ndarray"),
    ("f + jnp.ones(2)", ValueError, "add: the shapes (2, 3) and (2,) do not broadcast"),
    ("f @ f", ValueError, "matmul: the shapes (2, 3) and (2, 3) do not fit"),
    ("f.sum(2)", IndexError, "sum: axis must be from -2 to 1"),
    ("f.reshape(4)", ValueError, "cannot reshape"),
    ("f + np.ones(3, 'float32')", TypeError, "add: b must be a jumar.numpy.Array, got ndarray"),
    ("np.ones(3, 'float32') * f", TypeError, "multiply: a must be a jumar.numpy.Array"),
    ("np.add(f, f, out=np.ones((2, 3)))", TypeError, "add: out must be a jumar.numpy.Array"),
    ("jnp.add(f, f, jnp.ones(3))", ValueError, "add: out must have the shape (2, 3)"),
    ("jnp.add(f, f, i)", TypeError, "add: out must be float32, got int32"),
    ("jnp.add(1, 2)", TypeError, "add: a must be a jumar.numpy.Array, got int"),
    ("f + 1j", TypeError, "add: b must be a jumar.numpy.Array, got complex"),
    ("np.add.reduce(f)", TypeError, "does not support numpy.add.reduce"),
    ("np.add(f, f, where=True)", TypeError, "does not support the argument where"),
    ("jnp.asarray(np.ones(3))", TypeError, "int8, int32, int64 or bool, got float64"),
    ("jnp.asarray([128], 'int8')", OverflowError, "out of bounds for int8"),
    ("jnp.asarray([2.0**63], 'int64')", OverflowError, "out of bounds for int64"),
    ("f @ jnp.ones(3, 'int8')", TypeError, "must be float32 or float16, got int8"),
    ("jnp.asarray([2**31])", OverflowError, "out of bounds for int32"),
    ("jnp.asarray(f, 'int32')", TypeError, "float32 cannot become int32 unchecked"),
    ("i.mean()", TypeError, "mean: the dtype must be float32 or float16, got int32"),
    ("i.var()", TypeError, "var: NumPy's result for int32 is float64"),
    ("np.exp(i)", TypeError, "exp: NumPy's result for int32 is float64"),
    ("i < 0.5", TypeError, "less: NumPy's result for int32 and float is float64"),
    ("i ** (i - 1)", ValueError, "cannot be raised to a negative integer"),
    ("i & i", TypeError, "does not support bitwise_and of int32. Cure: call .numpy()"),
    ("i // 2", TypeError, "does not support // and %. Cure: call .numpy()"),
    ("(f > 0) - (f > 0)", TypeError, "does not subtract bools"),
    ("-(f > 0)", TypeError, "does not negate bools"),
    ("np.sort(f)", TypeError, "does not support numpy.sort. Cure: call .numpy()"),
    ("np.max(f, initial=0)", TypeError, "does not support this call of numpy."),
    ("np.where(f)", TypeError, "does not support this call of numpy.where"),
    ("jnp.sort", AttributeError, "no attribute 'sort'. Cure: call .numpy()"),
    ("jnp.random.shuffle", AttributeError, "no attribute 'shuffle'. Cure: call .numpy()"),
    ("f.cumsum", AttributeError, "no attribute 'cumsum'. Cure: call .numpy()"),
    ("f[f > 0]", TypeError, "does not support indexing by arrays or masks. Cure: call .numpy()"),
    ("f[[0, 1]]", TypeError, "does not support indexing by arrays or masks"),
    ("f[True]", TypeError, "does not support indexing by arrays or masks"),
    ("f[2]", IndexError, "index 2 is out of bounds for axis 0 with size 2"),
    ("f[0, 0, 0]", IndexError, "too many indices"),
    ("f[0.0]", IndexError, "an index must be an int, a slice, ... or None, got 0.0"),
    ("f.__setitem__(0, f)", ValueError, "the shape (2, 3) does not broadcast to (3,)"),
    ("i.__setitem__(0, 2**31)", OverflowError, "out of bounds for int32"),
    ("bool(f)", ValueError, "only one element can become a Python value, got shape (2, 3)"),
    ("list(f.sum())", TypeError, "no axes"),
    ("f.max((0, 0))", ValueError, "max: axis must not repeat"),
    ("f.argmin(2)", IndexError, "argmin: axis must be from -2 to 1, got 2"),
    ("f[:0].max()", ValueError, "zero-size array"),
    ("f.transpose(0, 0)", ValueError, "transpose: axes must name each of 2 axes once"),
    ("np.concatenate([f, f.T])", ValueError, "the shapes (2, 3) and (3, 2) differ beside axis 0"),
    ("np.stack([f, f[0]])", ValueError, "stack: the arrays must have one shape"),
    ("pickle.dumps(f)", TypeError, "does not support pickling"),
    ("jnp.zeros(-1)", ValueError, "zeros: shape must have up to 32 sizes, none negative"),
    ("jnp.zeros(2.0)", TypeError, "zeros: shape must be an int or ints"),
    ("jnp.empty(2**58)", MemoryError, ""),
    ("jnp.set_device('cuda')", ValueError, "device must be 'cpu', 'npu' or one such as 'npu:1'"),
    ("jnp.ones(1, device='npu:99')", RuntimeError, "Cure: "),
]


@pytest.mark.parametrize(("expression", "error", "message"), REFUSALS, ids=[r[0] for r in REFUSALS])
def test_what_is_refused(expression, error, message):
    names = {"np": np, "jnp": jnp, "pickle": pickle}
    names |= {"f": jnp.zeros((2, 3)), "i": jnp.zeros((2, 3), "int32")}
    with pytest.raises(error, match=re.escape(message) or None):
        eval(expression, names)


def test_the_limit_on_broadcasting(backend):
    check_arithmetic("add", PAIRS[0], ((2, 1) * 4, (1, 2) * 4))
    with pytest.raises(ValueError, match="at most 7 times"):
        jnp.zeros((2, 1) * 5) + jnp.zeros((1, 2) * 5)


@pytest.mark.host_memory
def test_the_host_shares_memory_through_dlpack():
    tensor = torch.arange(6.0).reshape(2, 3).T
    x = jnp.from_dlpack(tensor)
    tensor[0, 1] = 7
    assert x.numpy()[0, 1] == 7
    y = x + 1
    shared = (
        torch.from_dlpack(y).data_ptr(),
        np.from_dlpack(y).ctypes.data,
        np.asarray(y).ctypes.data,
    )
    assert set(shared) == {y.numpy().ctypes.data}
    assert np.shares_memory(jnp.asarray(y.numpy()).numpy(), y.numpy())


@pytest.mark.host_memory
@pytest.mark.parametrize("name", ["auto", "sim", "reference"])
def test_in_place_on_host_memory_that_overlaps_or_is_read_only(name):
    a = np.arange(3000, dtype="float32")
    expected = a[1:] - a[:-1]
    with jumar.backend(name):
        x = jnp.asarray(a[1:])
        x -= jnp.asarray(a[:-1])
        assert_same(x, expected)
        a.flags.writeable = False
        with pytest.raises(ValueError, match="read-only"):
            jnp.add(jnp.asarray(a), 1, out=jnp.asarray(a))


@pytest.mark.host_memory
def test_the_pool_gives_idle_blocks_back_only_after_waiting():
    held, events, gib = {}, [], 1 << 30

    def allocate(size):
        if sum(held.values()) + size <= 4 * gib:
            held[len(events)] = size
            events.append("allocate")
            return len(events) - 1

    pool = Pool(
        allocate,
        lambda a: events.append(f"free {held.pop(a) // gib}"),
        lambda: events.append("wait"),
    )
    kept = pool.take(2 * gib)
    first = pool.take(gib).address
    second = pool.take(gib - 5).address
    assert first == second != kept.address
    pool.take(2 * gib)  # fits only without the idle block
    del kept
    pool.take(1)  # most of the pool is idle
    assert events[2:] == ["wait", "free 1", "allocate", "wait", "free 2", "free 2", "allocate"]
    with pytest.raises(MemoryError, match="no room for"):
        pool.take(5 * gib)
    assert all(size <= rounded(size) <= size * 9 // 8 + 512 for size in (0, 1, 513, 9999, gib + 1))

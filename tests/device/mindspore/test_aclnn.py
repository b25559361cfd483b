"""The aclnn operators as a C program calls them, with any `parts` that it may choose."""

import ctypes
from ctypes import byref, c_bool, c_double, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jumar._toolchains.ascend import loading
from tests.support.calls import truths
from tests.support.strategy_cases import norm_case

ACL_TYPES = {"float32": 0, "float16": 1}
C_TYPES = {bool: c_bool, int: c_int64, float: c_double}
TO_DEVICE, TO_HOST, ND = 1, 2, 2
FORWARD = (0.0, 1e-5, False, 0)  # weight_offset, eps, round_before_weight, dtype


class Acl:
    def __init__(self):
        self.runtime, self.meta = ctypes.CDLL("libascendcl.so"), ctypes.CDLL("libnnopbase.so")
        self.operators = ctypes.CDLL(loading.library("aclnn").path)
        self.meta.aclCreateTensor.restype = c_void_p
        self.runtime.aclInit(None)
        assert self.runtime.aclrtSetDevice(0) == 0

    def upload(self, array):
        address, size = c_void_p(), c_size_t(array.nbytes)
        assert self.runtime.aclrtMalloc(byref(address), c_size_t(array.nbytes + 32), 0) == 0
        assert self.runtime.aclrtMemcpy(address, size, array.ctypes, size, TO_DEVICE) == 0
        shape, rank = array.ctypes.shape_as(c_int64), c_uint64(array.ndim)
        dtype, offset = ACL_TYPES[array.dtype.name], c_int64(0)
        tensor = self.meta.aclCreateTensor(
            shape, rank, dtype, None, offset, ND, shape, rank, address
        )
        return c_void_p(tensor), address

    def __call__(self, name, inputs, attributes, *shapes):
        """Returns the float32 outputs, or None if the first phase refuses."""
        outputs = [np.full(shape, np.nan, np.float32) for shape in shapes]
        tensors = [(None, None) if a is None else self.upload(a) for a in (*inputs, *outputs)]
        handles = [handle for handle, _ in tensors]
        handles[len(inputs) : len(inputs)] = [C_TYPES[type(value)](value) for value in attributes]
        size, executor = c_uint64(), c_void_p()
        plan = getattr(self.operators, f"aclnnJumar{name}GetWorkspaceSize")
        if plan(*handles, byref(size), byref(executor)) != 0:
            return None
        assert getattr(self.operators, f"aclnnJumar{name}")(None, size, executor, None) == 0
        assert self.runtime.aclrtSynchronizeStream(None) == 0
        for output, (_, address) in zip(outputs, tensors[len(inputs) :], strict=True):
            size = c_size_t(output.nbytes)
            assert self.runtime.aclrtMemcpy(output.ctypes, size, address, size, TO_HOST) == 0
        return outputs


@pytest.fixture(scope="module")
def acl():
    return Acl()


def part_count(length, parts):
    return -(-length // -(-length // parts)) if length else 0


@settings(max_examples=150)
@given(
    outer=st.sampled_from([1, 3, 50]),
    n=st.sampled_from([0, 1, 7, 100, 1001, 9000]),
    inner=st.sampled_from([1, 1, 5, 33]),
    parts=st.integers(1, 70),
)
def test_each_partial_sum_covers_its_piece(acl, outer, n, inner, parts):
    outer = min(outer, 500_000 // max(1, n * inner))
    x = np.random.default_rng(n).integers(-8, 9, (outer, n, inner)).astype(np.float16)
    count = part_count(n, parts)
    (partials,) = acl("ReduceSumPartial", [x], (1, -2, False, parts), (count, outer, inner))
    for index, partial in enumerate(partials):
        length = -(-n // parts)
        assert np.array_equal(partial, x[:, index * length :][:, :length].sum(1, np.float32))
    (total,) = acl("ReduceSum", [partials], (0, 0, False, 0), (outer, inner))
    (direct,) = acl("ReduceSum", [x], (1, 1, True, 0), (outer, 1, inner))
    assert np.array_equal(total, x.sum(1, np.float32))
    assert np.array_equal(direct[:, 0], total)


@settings(max_examples=60)
@given(
    rows=st.sampled_from([0, 1, 7, 53, 130]),
    width=st.sampled_from([17, 300, 2048, 8193]),
    parts=st.integers(1, 70),
)
@example(rows=53, width=17, parts=53)  # more parts than cores
def test_a_norm_is_right_for_any_parts(acl, rows, width, parts):
    """The Partial operator may run on short rows too, as it does in a dynamic graph."""
    (x, w, b), (dy,) = norm_case("tanh", (rows, width), ("float32", "float32")).inputs()
    scratch, sums = (rows and rows + 64, 16), (part_count(rows, parts), width)
    y, stats = acl("LayerNormGelu", [x, w, b], (-1, 1, 1, *FORWARD), x.shape, (2, rows))
    saved, options = [dy, x, w, b, stats], (-1, 1, 1, 0.0, parts)
    (partials,) = acl("LayerNormGeluBackwardPartial", saved, options, scratch)
    dx, dws, dbs = acl("LayerNormGeluBackward", [*saved, partials], options, x.shape, sums, sums)
    expected = truths("layer_norm_gelu", (x, w, b), dy, normalized_shape=width, approximate="tanh")
    for result, truth in zip((y, dx, dws.sum(0), dbs.sum(0)), expected, strict=True):
        np.testing.assert_allclose(result, truth, rtol=1e-4, atol=1e-4)


def test_rows_of_up_to_2048_need_no_partials(acl):
    (x, w, b), (dy,) = norm_case("erf", (3, 2048), ("float32", "float32")).inputs()
    _, stats = acl("LayerNormGelu", [x, w, b], (-1, 1, 0, *FORWARD), x.shape, (2, 3))
    shapes = x.shape, (1, 2048), (1, 2048)
    assert acl("LayerNormGeluBackward", [dy, x, w, b, stats, None], (-1, 1, 0, 0.0, 1), *shapes)
    assert acl("AddLayerNormBackward", [dy, dy, x, w, b, stats, None], (-1, 1, 0.0, 1), *shapes)


@pytest.mark.parametrize(("shape", "panels"), [((2, 20, 100), 4), ((7, 40, 1000), 56)])
def test_a_channels_first_norm_leaves_a_sum_for_each_panel(acl, shape, panels):
    (x, w), (dy,) = norm_case("rms", shape, ("float32", "float32"), begin_dim=1).inputs()
    y, stats = acl("RmsNorm", [x, w], (1, 1, *FORWARD), shape, (2, *shape[::2]))
    dx, dws = acl(
        "RmsNormBackward", [dy, x, w, stats, None], (1, 1, 0.0, 1), shape, (panels, len(w))
    )
    expected = truths("rms_norm", (x, w), dy, normalized_shape=len(w), eps=1e-5, begin_dim=1)
    for result, truth in zip((y, dx, dws.sum(0)), expected, strict=True):
        np.testing.assert_allclose(result, truth, rtol=1e-4, atol=1e-4)


def test_a_bad_call_is_refused_in_the_first_phase(acl, capfd):
    (x, w), _ = norm_case("rms", (2, 9001), ("float32", "float32")).inputs()
    saved, results = [x, x, w, x[:, :2].copy(), None], [x.shape, (2, 2)]
    for name, inputs, attributes, shapes, message in [
        ("RmsNormBackward", saved, (1, 1, 0.0, 1), [x.shape, (1, 9001)], "need `partials`"),
        ("RmsNorm", [x, w[1:]], (1, 1, *FORWARD), results, "must have normalized"),
        ("RmsNorm", [x, w], (1, 2, *FORWARD), results, "axes must be from 1"),
        ("RmsNorm", [x, w], (2, 1, *FORWARD), results, "begin_dim is out of range"),
        ("Softmax", [x], (1, 3), [x.shape], "dtype must be ACL_FLOAT"),
        ("Gelu", [x], (2,), [x.shape], "approximate must be 0"),
        ("ReduceSum", [x], (1, 0, False, 0), [()], "comes after"),
        ("ReduceSum", [x], (2, 2, False, 0), [(2,)], "out of range"),
        ("ReduceSum", [x], (1, 1, False, 0), [(3,)], "wrong dtype or number of elements"),
        ("ReduceSumPartial", [x], (1, 1, False, 0), [(1, 2)], "parts must be at least 1"),
    ]:
        assert acl(name, inputs, attributes, *shapes) is None
        assert message in capfd.readouterr().err

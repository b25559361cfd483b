"""The oracle against torch in float64, and the policy that judges results by it."""

import ml_dtypes
import numpy as np
import pytest
import torch

from jumar import reference
from jumar._operators import OPERATORS
from tests.support.baseline import judge
from tests.support.calls import as_tuple, theirs, truths
from tests.support.families import elementwise_cases, label
from tests.support.strategy_cases import FAMILY

random = np.random.default_rng(0)


def assert_agrees_with_torch(name, arrays, **keywords):
    first, *_ = arrays.values()
    dys = tuple(random.standard_normal((OPERATORS[name].returned, *first.shape)))
    tensors = {key: torch.from_numpy(array) for key, array in arrays.items()}
    expected = theirs(name, tensors, tuple(map(torch.from_numpy, dys)), **keywords)
    public = as_tuple(getattr(reference, name)(**arrays, **keywords))
    pairs = [*zip(truths(name, arrays, dys, **keywords), expected, strict=True)]
    for result, value in [*pairs, *zip(public, expected[: len(dys)], strict=True)]:
        np.testing.assert_allclose(result, value.detach(), rtol=1e-11, atol=1e-14)


@pytest.mark.parametrize("flavour", FAMILY)
@pytest.mark.parametrize(
    ("row", "begin_dim"),
    [((5,), None), ((3, 5), None), ((2, 3, 5), None), ((3,), 1), ((2, 3), -3), ((5,), 2)],
)
def test_the_norms_and_their_gradients(flavour, row, begin_dim):
    name, options = FAMILY[flavour]
    arrays = {
        t.name: random.standard_normal(row if t.is_parameter else (2, 3, 5))
        for t in OPERATORS[name].tensors
        if not t.keyword_only or t.name in options
    }
    options = {key: value for key, value in options.items() if key not in (*arrays, "eps")}
    assert_agrees_with_torch(
        name, arrays, normalized_shape=row, eps=0.01, begin_dim=begin_dim, **options
    )


@pytest.mark.parametrize("dim", [-1, 1])
def test_softmax(dim):
    assert_agrees_with_torch("softmax", {"x": random.standard_normal((2, 3, 5))}, dim=dim)


@pytest.mark.parametrize("case", elementwise_cases((2, 3, 5), "float64"), ids=label)
def test_elementwise_operators(case):
    arrays = case.named([random.standard_normal(case.shape) for _ in case.tensors])
    assert_agrees_with_torch(case.operator.name, arrays, **case.keywords)


def test_the_roundings_that_the_options_ask_for():
    x, tiny = np.array([[1, 3]], ml_dtypes.bfloat16), np.full((1, 2), 2.0**-10, ml_dtypes.bfloat16)
    assert reference.add_rms_norm(x, tiny, 2)[1].tolist() == [[1, 3]]
    assert reference.add_rms_norm(x, tiny, 2, residual_dtype=np.float32)[1][0, 0] == 1 + 2.0**-10
    exact, rounded = (
        reference.rms_norm(x, 2, eps=0, out_dtype=np.float64, round_before_weight=rounds)[0, 0]
        for rounds in (False, True)
    )
    assert (exact, rounded) == (pytest.approx(0.2**0.5, rel=1e-15), 0.447265625)


@pytest.mark.parametrize("keepdim", [False, True])
@pytest.mark.parametrize("dim", [None, (), 0, -1, (2, 0)])
def test_sums(dim, keepdim):
    x = random.standard_normal((2, 3, 5))
    expected = torch.from_numpy(x).sum(dim, keepdim).numpy()
    result = reference.reduce_sum(x, dim, keepdim)
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=1e-13)


def test_results_are_computed_in_float64_and_rounded_once():
    total = reference.reduce_sum(np.ones(1000, ml_dtypes.bfloat16))
    assert (total.dtype.name, total) == ("bfloat16", 1000)
    assert reference.reduce_sum(np.array([1e8, 1, -1e8], np.float32)) == 1
    assert reference.reduce_sum(np.full(3, 100, np.int8)).dtype == np.int64
    y = reference.layer_norm(np.array([60000, -60000], np.float16), 2)
    assert (y.dtype, y.tolist()) == (np.float16, [1, -1])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_the_policy_accepts_rounding_and_refuses_faults(dtype):
    exact = random.standard_normal(100_000)
    exact[:2] = np.inf, np.nan
    rounded = exact.astype(dtype)

    def fault(change, baseline=rounded):
        result = exact.copy()
        change(result)
        return judge(result.astype(dtype), exact, baseline).fault

    ulp = float(ml_dtypes.finfo(dtype).eps)
    assert fault(lambda y: None) is None
    assert "relative error" in fault(lambda y: y.__imul__(1 + 5 * ulp))
    assert "relative error" in fault(lambda y: y.__setitem__(5, np.nan))
    assert "inf or NaN" in fault(lambda y: y.__setitem__(0, -np.inf))
    assert "inf or NaN" in fault(lambda y: y.__setitem__(1, 0))
    # One bad element among many is too little for the norm, but not for the elementwise standard.
    index = np.argmin(np.abs(exact[2:] - (0.005 if dtype is np.float32 else 0.2))) + 2
    factor = 1.002 if dtype is np.float32 else 1.1
    assert "elements" in fault(lambda y: y.__setitem__(index, y[index] * factor))
    assert "relative error" in fault(
        lambda y: y.__imul__(1 + 5 * ulp), np.full_like(rounded, np.nan)
    )
    assert "shape" in judge(rounded[1:], exact, rounded).fault


def test_a_poor_baseline_does_not_excuse_float16():
    exact = random.standard_normal(1000)
    poor = (exact * 1.002).astype(np.float16)
    assert "above 1.00e-03" in judge(poor, exact, poor).fault

"""The accuracy policy's bound passes every right result, and catches wrong ones."""

import operator
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from jumar._operators import DECLARED
from jumar._operators.arguments import Tensor
from jumar._operators.custom import CustomOperator
from jumar._operators.declaration import Backward, Definition
from jumar._operators.dtypes import KERNEL_DTYPES
from jumar._operators.registry import BUILT_IN
from jumar._tools.cli import main
from jumar._tools.cli.check import _host_runners
from jumar._verify.accuracy import judge_acceptance, judge_bound
from jumar._verify.cases import Case
from jumar._verify.checks import check, truths_of
from jumar.reference import _arrays
from jumar.reference._arrays import cast
from jumar.reference._truth import truths
from tests.support import ROOT
from tests.support.environments import simulated
from tests.verify import random_checks

HALVES = KERNEL_DTYPES[1:]


def case_of(name, shape, dtype, /, **options):
    return Case(DECLARED[name], shape, dtype, tuple(options.items()))


def test_our_kernels_pass_random_checks():
    rows = list(random_checks.rows_on_the_host(range(600)))
    assert len(rows) >= 1200
    assert [row for row in rows if row.faults] == []


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2, 3))])
def test_they_pass_on_a_device_that_rounds_otherwise(seed):
    script = "python", "-m", random_checks.__name__, "--npu", "--first", 1000 * seed, "--cases", 300
    result = simulated(*script, options=("--ulp-seed", seed), cwd=ROOT)
    assert result.stdout.startswith("300 of 300 checks pass"), result.stdout + result.stderr


@pytest.mark.parametrize(
    "command",
    [
        "check layer_norm 8x131072 --dtype float32 --device cpu",
        "tune layer_norm 8x131072 --dtype float32 --device model --dry-run",
        "check layer_norm 2x2 --device cpu",
        "check reduce_sum 8 --dtype float32 --device cpu",
    ],
)
def test_the_commands_pass_at_shapes_where_chance_decides_a_comparison(command):
    assert main(command.split()) == 0


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_the_bound_holds_over_the_whole_range_of_gelu(dtype, approximate):
    x = np.unique(cast(np.linspace(-14, 14, 100_001), dtype).astype(np.float32))
    case = case_of("gelu", x.shape, dtype, approximate=approximate)
    inputs = (cast(x, dtype),), (cast(np.ones_like(x), dtype),)
    expected = truths_of(case, *inputs).values()
    for name, runner in _host_runners(case):
        pairs = zip(runner(case, *inputs), expected, strict=True)
        assert [judge_bound(*pair).fault for pair in pairs] == [None, None], name


def assert_tells_apart(case, right, wrong, change=lambda x: x):
    """Both compute the first result from the case's tensors, in NumPy's float32."""
    (x, *others), dys = case.inputs()
    tensors = cast(change(x.astype(np.float32)), case.dtype), *others
    truth = truths_of(case, tensors, dys)["y"]

    def fault_of(function):
        with np.errstate(all="ignore"):
            result = function(*(tensor.astype(np.float32) for tensor in tensors))
        return judge_bound(cast(result, truth.low.dtype.name), truth).fault

    assert fault_of(right) is None
    assert "out of tolerance" in fault_of(wrong)


def mean(x):
    return x.mean(-1, keepdims=True)


def centred(x):
    return (x - mean(x)) - mean(x - mean(x))


def deviation(x):
    return np.sqrt(mean(x * x) + np.float32(1e-5))


def layer_norm(x, weight, bias, centred=centred, deviation=deviation):
    return centred(x) / deviation(centred(x)) * weight + bias


def with_dropped_bits(y, dtype, added=0):
    """Truncates normal numbers. Adding half a ULP first sends ties away from zero."""
    dropped = 23 - ml_dtypes.finfo(_arrays.dtype_named(dtype)).nmant
    return ((y.view(np.int32) + int(added * 2**dropped)) >> dropped << dropped).view(np.float32)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("shape", [(2, 8), (3, 20001)])
def test_truncation_is_caught(dtype, shape):
    case = case_of("layer_norm", shape, dtype)
    assert_tells_apart(case, layer_norm, lambda *t: with_dropped_bits(layer_norm(*t), dtype))


@pytest.mark.parametrize("dtype", HALVES)
def test_ties_that_go_away_from_zero_are_caught(dtype):
    case = case_of("add", (100,), dtype, other="same")
    assert_tells_apart(case, operator.add, lambda x, y: with_dropped_bits(x + y, dtype, 0.5))


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("shape", [(197, 100), (3, 20001)])
@pytest.mark.parametrize(
    "wrong",
    [lambda x: x.astype(np.float16).cumsum(-1)[:, -1], lambda x: x[:, :-1].sum(-1)],
    ids=["in float16", "without the tail"],
)
def test_a_wrong_sum_is_caught(dtype, shape, wrong):
    case = case_of("reduce_sum", shape, dtype, dim=-1, dtype="float32")
    assert_tells_apart(case, lambda x: x.sum(-1), wrong)


NORM_FAULTS = {
    "eps outside the root": {"deviation": lambda x: np.sqrt(mean(x * x)) + np.float32(1e-5)},
    "no eps": {"deviation": lambda x: np.sqrt(mean(x * x))},
    "unbiased": {"deviation": lambda x: np.sqrt(x.var(-1, ddof=1, keepdims=True) + 1e-5)},
    "a short tail": {"centred": lambda x: x - x[:, :-1].sum(-1, keepdims=True) / x.shape[-1]},
    "float16 squares": {"deviation": lambda x: deviation(x.astype(np.float16))},
}


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("shape", [(197, 100), (9, 4097)])
@pytest.mark.parametrize("fault", NORM_FAULTS)
def test_a_wrong_statistic_is_caught(dtype, shape, fault):
    case = case_of("layer_norm", shape, dtype)
    assert_tells_apart(case, layer_norm, lambda *t: layer_norm(*t, **NORM_FAULTS[fault]))


def test_a_single_mean_is_caught_in_float32():
    def wrong(*tensors):
        return layer_norm(*tensors, centred=lambda x: x - mean(x))

    case = case_of("layer_norm", (9, 100), "float32")
    assert_tells_apart(case, layer_norm, wrong, lambda x: x + 1000)


def test_squares_that_overflow_are_caught():
    def right(x, weight, bias):
        return layer_norm(x.astype(np.float64), weight, bias)

    assert_tells_apart(
        case_of("layer_norm", (9, 100), "bfloat16"),
        right,
        layer_norm,
        lambda x: x * np.float32(1e25),
    )


@pytest.mark.parametrize("dtype", HALVES)
def test_a_rounding_that_is_left_out_is_caught(dtype):
    def rms_norm(x, weight, rounded_to=dtype):
        return _arrays.rounded(x / deviation(x), rounded_to) * weight

    case = case_of("rms_norm", (4, 100), dtype, eps=1e-5, round_before_weight=True)
    assert_tells_apart(case, rms_norm, lambda x, weight: rms_norm(x, weight, "float32"))
    assert_tells_apart(
        case_of("add_layer_norm", (4, 100), dtype),
        lambda x, residual, *others: layer_norm(_arrays.rounded(x + residual, dtype), *others),
        lambda x, residual, *others: layer_norm(x + residual, *others),
    )


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
def test_a_total_that_is_not_rescaled_is_caught(dtype):
    def softmax(x, rescales=True):
        first, top = x[:, :50].max(-1, keepdims=True), x.max(-1, keepdims=True)
        total = mean(np.exp(x[:, :50] - first)) * np.exp((first - top) * rescales)
        return np.exp(x - top) / (50 * (total + mean(np.exp(x[:, 50:] - top))))

    assert_tells_apart(case_of("softmax", (9, 100), dtype), softmax, lambda x: softmax(x, False))


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("name", ["gelu", "layer_norm_gelu"])
def test_tanh_for_erf_is_caught_in_results_and_gradients(name, dtype):
    case = case_of(name, (9, 100), dtype)
    (*_, (_, right)) = _host_runners(case)

    def wrong(_, *inputs):
        return right(case_of(name, case.shape, dtype, approximate="tanh"), *inputs)

    (row,) = check(case, [("sim", wrong)])
    assert {"y", "dx"} <= {fault.split()[0] for fault in row.faults}


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("name", BUILT_IN)
def test_one_wrong_element_or_row_of_any_result_is_caught(name, dtype):
    case = Case(DECLARED[name], (9, 1001), dtype, DECLARED[name].examples.variants[0])
    (*_, (_, runner)) = _host_runners(case)
    expected = truths_of(case, *case.inputs()).values()
    for result, truth in zip(runner(case, *case.inputs()), expected, strict=True):
        assert judge_bound(result, truth).fault is None
        largest = np.abs(truth.value).argmax()
        share = max(1e-4, 3 * float(ml_dtypes.finfo(result.dtype).eps))
        for value in (truth.value.flat[largest] * (1 + share), np.nan, np.inf):
            spoiled = result.copy()
            spoiled.flat[largest] = value
            assert f" 1 of {result.size} elements" in judge_bound(spoiled, truth).fault
        repeated = np.concatenate([result[:-1], result[-2:-1]])
        assert judge_bound(repeated, truth).fault
        assert result.ndim == 1 or judge_acceptance(repeated, truth).fault
        assert "has shape" in judge_bound(result[1:], truth).fault


def test_inf_and_nan_must_be_where_the_formula_has_them():
    x = np.float32([[np.nan, 0], [-np.inf, 0]])
    (truth,), _ = truths(DECLARED["softmax"], (x,), (-1, None))
    assert judge_bound(np.float32([[np.nan, np.nan], [0, 1]]), truth).fault is None
    for wrong in ([[np.nan, 0], [0, 1]], [[np.nan, np.nan], [0, 0.999]]):
        assert judge_bound(np.float32(wrong), truth).fault


def test_a_build_is_accepted_a_little_outside_the_bound():
    case = case_of("gelu", (1000,), "float32")
    truth = truths_of(case, *case.inputs())["y"]
    result = np.float32(truth.value * 1.00001)
    assert judge_bound(result, truth).fault
    assert judge_acceptance(result, truth).fault is None


FORMULAS = {
    "swiglu": lambda arrays, x, y: x * arrays.sigmoid(x) * y,
    "rotary": lambda arrays, x, y: x * y - x[..., ::-1] * y[..., ::-1],
    "log-sum-exp": lambda arrays, x, y: arrays.log(arrays.total(arrays.exp(x), (1,), True)) - y,
    "powers": lambda arrays, x, y: x**3 * (arrays.mean(y**2, (1,)) + 1e-6) ** -0.5,
    "a step": lambda arrays, x, y: arrays.where((x * 0.1 * 10 > x) | (y < -1), y, 2 / (3 + x * x)),
    "a mask": lambda arrays, x, y: (x >= 0) * arrays.sqrt(abs(y)) + arrays.at_most(x, 0.1),
    "beyond Arrays": lambda arrays, x, y: np.tanh(x) + y.sum(1, keepdims=True),
}


@pytest.mark.parametrize("dtype", KERNEL_DTYPES)
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_alone_gets_a_bound(name, dtype, tmp_path):
    tensors = Tensor("x"), Tensor("y")
    declared = replace(
        DECLARED["gelu"],
        arguments=tensors,
        definition=Definition(FORMULAS[name]),
        backward=Backward.FORMULA,
        custom=CustomOperator(name, tmp_path, tensors, (), (), (), ("T",) * len(tensors), ("T",)),
    )

    def right(x, y):
        return FORMULAS[name](_arrays, x, y)

    assert_tells_apart(Case(declared, (50, 100), dtype), right, lambda *t: right(*t) * 1.0002)

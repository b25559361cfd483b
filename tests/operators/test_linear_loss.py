"""`linear_cross_entropy` gives what a head and a loss give, a chunk of rows at a time."""

import numpy as np
import pytest
import torch
from torch.nn import functional

import jumar
import jumar.numpy as jnp
from jumar._operators import losses
from jumar.torch import _chunked_loss, linear_cross_entropy
from tests.support.calls import TORCH_DTYPES, with_gradients

ROWS, WIDTH, CLASSES = 37, 4, 101
OPTIONS = [{}, {"ignore_index": 3, "label_smoothing": 0.1, "softcap": 2.0}]
REDUCTIONS = ["mean", "sum", "none"]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(losses, "_LEAST_ROWS", 1)
    monkeypatch.setattr(losses, "_LEAST_ELEMENTS", 1)
    monkeypatch.setattr(_chunked_loss, "_SLAB_ELEMENTS", 40 * WIDTH)


def problem(dtype=torch.float32, ignore_index=-100, **_):
    torch.manual_seed(0)
    tensors = torch.randn(ROWS, WIDTH), torch.randn(CLASSES, WIDTH) / 4, torch.randn(CLASSES)
    labels = torch.randint(CLASSES, (ROWS,))
    labels[::5] = ignore_index
    return [t.to(dtype) for t in tensors], labels


def unfused(x, weight, labels, bias, softcap=None, **options):
    logits = functional.linear(x, weight, bias).to(torch.promote_types(x.dtype, torch.float32))
    logits = logits if softcap is None else softcap * torch.tanh(logits / softcap)
    return functional.cross_entropy(logits, labels, **options)


def results(function, tensors, labels, dy, **options):
    def call(x, weight, bias):
        return function(x, weight, labels, bias, **options)

    return with_gradients(call, tensors, dy)


def incoming(reduction):
    return torch.linspace(-1, 2, ROWS) if reduction == "none" else torch.tensor(0.75)


@pytest.mark.parametrize("dtype", TORCH_DTYPES)
@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_it_is_as_accurate_as_the_two_steps(backend, small_chunks, reduction, options, dtype):
    (tensors, labels), dy = problem(dtype, **options), incoming(reduction)
    options = options | {"reduction": reduction}
    with jumar.record() as launches:
        found = results(linear_cross_entropy, tensors, labels, dy, **options)
    assert {launch.backend for launch in launches} == {backend}
    assert [launch.op for launch in launches].count("cross_entropy_backward") > 2
    truths = results(unfused, [t.double() for t in tensors], labels, dy.double(), **options)
    baselines = results(unfused, tensors, labels, dy, **options)
    for result, truth, baseline in zip(found, truths, baselines, strict=True):
        assert result.dtype == baseline.dtype
        least = torch.finfo(result.dtype).eps * truth.norm()
        assert (result - truth).norm() <= 2 * max((baseline - truth).norm(), least)


def products(tensors, labels):
    """Returns the shapes of the operands of each matrix product, forward and backward."""
    with torch.profiler.profile(record_shapes=True) as profile:
        linear_cross_entropy(*tensors, labels).backward()
    return [e.input_shapes[:2] for e in profile.events() if e.name == "aten::mm"]


def test_ignored_rows_and_a_frozen_weight_cost_no_product():
    (x, weight, _), labels = problem()
    counted = int((labels != -100).sum())
    forward, dx = [[counted, WIDTH], [WIDTH, CLASSES]], [[counted, CLASSES], [CLASSES, WIDTH]]
    assert products((x.requires_grad_(), weight), labels) == [forward, dx]
    dweight = [[CLASSES, counted], [counted, WIDTH]]
    assert products((x, weight.requires_grad_()), labels) == [forward, dx, dweight]


def test_with_every_row_ignored_the_gradients_are_zero(backend):
    tensors, labels = problem()
    loss, *gradients = results(linear_cross_entropy, tensors, labels * 0 - 100, torch.tensor(1.0))
    assert loss.isnan()
    assert [int(gradient.count_nonzero()) for gradient in gradients] == [0, 0, 0]


@pytest.mark.parametrize("reduction", REDUCTIONS)
def test_it_compiles_into_one_graph(reduction):
    (tensors, labels), dy = problem(), incoming(reduction)
    compiled = torch.compile(linear_cross_entropy, fullgraph=True, backend="aot_eager")
    found, expected = (
        results(function, tensors, labels, dy, reduction=reduction)
        for function in (compiled, unfused)
    )
    torch.testing.assert_close(found, expected)


def test_a_retained_graph_gives_its_gradients_again(backend):
    (x, weight, bias), labels = problem()
    leaves = x.requires_grad_(), weight.requires_grad_()
    loss = 3 * linear_cross_entropy(x, weight, labels, bias)
    expected = torch.autograd.grad(3 * unfused(x, weight, labels, bias), leaves)
    for retains in (True, True, False):
        found = torch.autograd.grad(loss, leaves, retain_graph=retains)
        torch.testing.assert_close(found, expected)
        for gradient in found:
            gradient.zero_()


def test_a_second_derivative():
    def curvature(function):
        (x, weight, bias), labels = problem()
        loss = function(x.requires_grad_(), weight.requires_grad_(), labels, bias)
        (dx,) = torch.autograd.grad(loss, x, create_graph=True)
        return torch.autograd.grad(dx.square().sum(), (x, weight))

    torch.testing.assert_close(curvature(linear_cross_entropy), curvature(unfused))


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("module", [jumar.reference, jnp])
def test_on_arrays(small_chunks, module, reduction):
    (x, weight, bias), labels = problem(**OPTIONS[1])
    options = OPTIONS[1] | {"reduction": reduction}
    convert = jnp.asarray if module is jnp else np.asarray
    loss = module.linear_cross_entropy(
        *(convert(t.numpy()) for t in (x, weight, labels.int(), bias)), **options
    )
    expected = unfused(x, weight, labels, bias, **options)
    np.testing.assert_allclose(loss.numpy() if module is jnp else loss, expected, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"weight": torch.ones(CLASSES, 5)}, ValueError, "weight must have a row for each class"),
        ({"weight": torch.ones(CLASSES, WIDTH).half()}, TypeError, "weight must be float32"),
        ({"bias": torch.ones(3)}, ValueError, "bias must have the shape"),
        ({"labels": torch.ones(ROWS)}, TypeError, "labels must be"),
        ({"labels": torch.full((ROWS,), CLASSES)}, IndexError, "labels must be from 0 to 100"),
        ({"x": [1.0]}, TypeError, "x must be a torch.Tensor"),
        ({"reduction": "batchmean"}, ValueError, "reduction must be"),
        ({"softcap": 0.0}, ValueError, "softcap must be"),
    ],
)
def test_a_bad_argument_is_named(change, error, message):
    (x, weight, bias), labels = problem()
    with pytest.raises(error, match=message):
        linear_cross_entropy(**{"x": x, "weight": weight, "labels": labels, "bias": bias} | change)

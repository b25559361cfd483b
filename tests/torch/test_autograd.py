import itertools
from dataclasses import replace
from functools import partial

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.checkpoint import checkpoint

import jumar
from jumar._tools.peers import torch_baseline
from jumar.torch import add_rms_norm, layer_norm, reduce_sum, rms_norm, softmax
from tests.support.calls import (
    NORMS,
    as_tuple,
    assert_all_equal,
    case_in_torch,
    check_call,
    norm,
    ours,
    with_gradients,
)
from tests.support.families import elementwise_cases
from tests.support.strategy_cases import map_case, norm_case


def own(flavour):
    name, options = NORMS[flavour]
    return lambda x, shape, w=None, b=None: torch_baseline(
        name, x, weight=w, bias=b, normalized_shape=shape, **options
    )


@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("shape", [(70, 33), (3, 9000)])
def test_every_subset_of_gradients(backend, shape, flavour):
    tensors, dy = [torch.randn(shape), *torch.randn(2, shape[1])], torch.randn(shape)
    _, *expected = with_gradients(lambda x, w, b: norm(flavour)(x, shape[1], w, b), tensors, dy)
    for needed in list(itertools.product([False, True], repeat=3))[1:]:
        x, weight, bias = leaves = [
            t.clone().requires_grad_(n) for t, n in zip(tensors, needed, strict=True)
        ]
        norm(flavour)(x, shape[1], weight, bias).backward(dy)
        for leaf, gradient in zip(leaves, expected, strict=True):
            assert torch.equal(leaf.grad, gradient) if leaf.requires_grad else leaf.grad is None


@pytest.mark.parametrize("row", [(4,), (3, 4), (2, 3, 4)])
def test_gradients_of_more_than_two_dimensions(backend, row):
    x, dy = torch.randn(2, 2, 3, 4)
    assert len(check_call("layer_norm", [x, *torch.randn(2, *row)], dy, normalized_shape=row)) == 2


@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("shape", [(70, 33), (3, 9000)])
def test_inputs_and_incoming_gradients_are_not_written(backend, shape, flavour):
    a, b, g = torch.randn(3, *shape)
    weight, bias = torch.randn(2, shape[1])
    originals = [t.clone() for t in (b, g, weight, bias)]
    for leaf in (a, b, weight, bias):
        leaf.requires_grad_()
    (a + norm(flavour)(b, shape[1], weight, bias)).backward(g)
    assert_all_equal((b, g, weight, bias), originals)
    assert torch.equal(a.grad, originals[1])


HALVES = ("bfloat16", "float32")
CASES = [
    norm_case("rms", (70, 33), HALVES),
    norm_case("add", (3, 9000), HALVES, residual_dtype="float32"),
    norm_case("add rms", (2, 300, 33), HALVES, begin_dim=1),
    norm_case("residual", (2, 5, 33), HALVES, begin_dim=1),
    map_case("softmax", (70, 33), "float32"),
    map_case("softmax", (70, 33), "float32", dim=0),
    *elementwise_cases((70, 33), "float32"),
]
every_case = pytest.mark.parametrize("case", CASES, ids=str)


@every_case
def test_every_subset_of_each_operators_gradients(backend, case):
    (tensors, dys), keywords = case_in_torch(case), case.keywords_in(torch)
    originals = [t.clone() for t in (*tensors.values(), *dys)]
    expected = ours(case.operator.name, tensors, dys, **keywords)[len(dys) :]
    for needed in list(itertools.product([False, True], repeat=len(tensors)))[1:]:
        leaves = [
            t.detach().requires_grad_(n) for t, n in zip(tensors.values(), needed, strict=True)
        ]
        results = getattr(jumar.torch, case.operator.name)(**case.named(leaves), **keywords)
        torch.autograd.backward(results, dys)
        for leaf, gradient in zip(leaves, expected, strict=True):
            assert torch.equal(leaf.grad, gradient) if leaf.requires_grad else leaf.grad is None
        assert len({leaf.grad.data_ptr() for leaf in leaves if leaf.requires_grad}) == sum(needed)
    assert_all_equal((*tensors.values(), *dys), originals)


@every_case
def test_each_operators_higher_derivatives(backend, case):
    case = replace(case, shape=tuple(min(size, 6) for size in case.shape), dtype="float32")
    tensors, dys = case_in_torch(case)
    keywords = {key: value for key, value in case.keywords.items() if key != "residual_dtype"}

    def derivatives(function, dtype):
        leaves = [t.to(dtype).requires_grad_() for t in tensors.values()]
        results = as_tuple(function(**case.named(leaves), **keywords))
        loss = sum((y * dy).pow(3).sum() for y, dy in zip(results, dys, strict=True))
        for _ in range(2):
            gradients = torch.autograd.grad(loss, leaves, create_graph=True)
            loss = sum(g.square().mean() for g in gradients)
        return gradients

    results = derivatives(getattr(jumar.torch, case.operator.name), torch.float32)
    expected = derivatives(partial(torch_baseline, case.operator.name), torch.float64)
    for result, value in zip(results, expected, strict=True):
        assert (result - value).norm() < 1e-5 * value.norm()


@pytest.mark.parametrize("used", [0, 1], ids=["y", "sum"])
def test_either_result_of_an_add_norm_may_go_unused(backend, used):
    x, residual, dy = torch.randn(3, 4, 8)
    results = with_gradients(lambda x, r: add_rms_norm(x, r, 8)[used], [x, residual], dy)
    expected = with_gradients(lambda x, r: (rms_norm(x + r, 8), x + r)[used], [x, residual], dy)
    assert_all_equal(results, expected)


def test_an_unused_result_spoils_nothing(backend):
    x, weight = (
        torch.tensor([[1, torch.inf]], requires_grad=True),
        torch.ones(2, requires_grad=True),
    )
    add_rms_norm(x, torch.zeros(1, 2), 2, weight)[1].sum().backward()
    assert (x.grad.tolist(), weight.grad) == ([[1, 1]], None)


@pytest.mark.parametrize("choice", ["auto", "sim", "reference"])
def test_a_rounding_does_not_round_the_gradient(choice):
    x, dy = torch.tensor([[1e3, 2e3, 3e3]]).half(), torch.tensor([[1e3, 0, 0]])
    options = {"round_before_weight": True, "out_dtype": torch.float32, "residual": x * 0}
    with jumar.backend(choice):
        _, dx = with_gradients(
            lambda x: rms_norm(x, 3, torch.full((3,), 100.0), **options), [x], dy
        )
        assert rms_norm(x * torch.inf, 3, **options).isnan().all()
        _, slope = with_gradients(jumar.torch.gelu, [x * torch.nan], x)
    assert dx[0].tolist() == pytest.approx([42.98, -6.613, -9.920], rel=1e-3)
    assert slope.isnan().all()


def test_a_permuted_result_may_be_changed_in_place(backend):
    x, parameter = torch.randn(3, 4), torch.ones(4, 3, requires_grad=True)
    with torch.no_grad():
        y = jumar.torch.gelu(x.T)
    y += parameter
    y.sum().backward()
    assert parameter.grad.eq(1).all()


def test_changing_a_result_that_is_kept_is_noticed(backend):
    x = torch.randn(4, 8, requires_grad=True)
    y, total = add_rms_norm(x, x, 8)
    total += 1
    for result in (y, softmax(x).mul_(2)):
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.sum().backward()


def curve(t):
    x = torch.stack([t, torch.zeros_like(t)])
    return reduce_sum(layer_norm(x, 2, torch.tensor([1.0, 2.0]), None, 0.25))


def test_second_derivative(backend):
    t = torch.tensor(0.7, requires_grad=True)
    (slope,) = torch.autograd.grad(curve(t), t, create_graph=True)
    assert torch.autograd.grad(slope, t)[0].item() == pytest.approx(0.774914, abs=1e-5)


@pytest.mark.parametrize("outer", [torch.func.jacfwd, torch.func.jacrev])
@pytest.mark.parametrize("inner", [torch.func.jacfwd, torch.func.jacrev])
def test_second_derivative_in_every_mode(outer, inner):
    assert outer(inner(curve))(torch.tensor(0.7)).item() == pytest.approx(0.774914, abs=1e-5)


@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("present", [2, 3])
def test_a_gradient_penalty_and_its_gradient(backend, flavour, present):
    def derivatives(function, tensors):
        leaves = [t.detach().requires_grad_() for t in tensors]
        loss = function(leaves[0], (16,), *leaves[1:]).pow(3).sum()
        for _ in range(2):
            gradients = torch.autograd.grad(loss, leaves, create_graph=True)
            loss = sum(g.square().mean() for g in gradients)
        return gradients

    tensors = [torch.randn(5, 16), *torch.randn(2, 16)][:present]
    expected = derivatives(own(flavour), [t.double() for t in tensors])
    for result, value in zip(derivatives(norm(flavour), tensors), expected, strict=True):
        assert (result - value).norm() < 1e-5 * value.norm()


@pytest.mark.parametrize("flavour", NORMS)
def test_the_formula_passes_gradcheck_in_float64(flavour):
    tensors = [torch.randn(s, dtype=torch.float64, requires_grad=True) for s in [(3, 5), 5, 5]]

    def function(x, weight, bias):
        return reduce_sum(norm(flavour)(x, 5, weight, bias), 0)

    assert torch.autograd.gradcheck(function, tensors, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(function, tensors)


@pytest.mark.parametrize("flavour", NORMS)
def test_transforms_take_the_formula(flavour):
    x, tangent = torch.randn(2, 4, 8)
    weights = torch.randn(4, 8)

    def results(function):
        with forward_ad.dual_level():
            dual = forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent), (8,)))
        mapped = torch.func.vmap(lambda x, w: function(x, (8,), w))(x, weights)
        jacobian = torch.autograd.functional.jacobian(
            lambda x: function(x, (8,)), x, vectorize=True
        )
        return *dual, mapped, jacobian

    torch.testing.assert_close(results(norm(flavour)), results(own(flavour)))


def test_changing_an_input_in_place_is_noticed(backend):
    x = torch.randn(4, 8, requires_grad=True).clone()
    y = layer_norm(x, 8)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_the_result_may_be_changed_in_place(backend):
    x, dy = torch.randn(2, 4, 8)
    in_place = with_gradients(lambda x: layer_norm(x, 8).relu_(), [x], dy)
    assert_all_equal(in_place, with_gradients(lambda x: layer_norm(x, 8).relu(), [x], dy))


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.filterwarnings("ignore:Using backward")
def test_gradient_checkpointing(backend, reentrant, create_graph):
    x, dy = torch.randn(4, 8, requires_grad=True), torch.randn(4, 8)
    checkpoint(layer_norm, x, 8, use_reentrant=reentrant).backward(dy, create_graph=create_graph)
    assert torch.equal(x.grad, with_gradients(lambda x: layer_norm(x, 8), [x], dy)[1])


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_no_graph_is_built_without_gradients(backend, mode):
    with mode():
        assert not jumar.torch.LayerNorm(8)(torch.randn(4, 8)).requires_grad

"""Strides, alignment, empty and huge tensors, and memory."""

import dataclasses
import mmap

import pytest
import torch

import jumar
from jumar import _core
from jumar.torch import (
    _dispatch,
    _tensors,
    add_rms_norm,
    gelu,
    layer_norm,
    layer_norm_gelu,
    reduce_sum,
    rms_norm,
    softmax,
)
from tests.support.calls import (
    NORMS,
    assert_all_equal,
    case_in_torch,
    check_call,
    norm,
    ours,
    with_gradients,
)
from tests.support.families import elementwise_cases
from tests.support.strategy_cases import map_case, norm_case

VIEWS = {
    "every other": lambda t: t.repeat_interleave(2, -1)[..., ::2],
    "transposed": lambda t: t.transpose(-1, -2).contiguous().transpose(-1, -2),
    "expanded rows": lambda t: t[:1].expand(t.shape),
    "expanded columns": lambda t: t[..., :1].expand(t.shape),
    "unaligned": lambda t: torch.cat([t.new_zeros(1), t.flatten()])[1:].view(t.shape),
    "lazily negated": torch._neg_view,
}


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("which", range(4), ids=["x", "weight", "bias", "dy"])
@pytest.mark.parametrize("flavour", ["layer_norm", "erf"])
def test_a_view_gives_the_same_as_its_copy(backend, flavour, which, view):
    tensors = [torch.randn(shape).half() for shape in [(5, 4, 256), *[(4, 256)] * 2, (5, 4, 256)]]
    tensors[which] = VIEWS[view](tensors[which])
    copies = [t.resolve_neg().clone(memory_format=torch.contiguous_format) for t in tensors]

    def function(x, weight, bias):
        return norm(flavour)(x, (4, 256), weight, bias)

    assert_all_equal(
        with_gradients(function, tensors[:3], tensors[3]),
        with_gradients(function, copies[:3], copies[3]),
    )


HALVES = ("float16", "float16")
CASES = [
    norm_case("rms", (5, 4, 256), HALVES),
    norm_case("add", (5, 4, 256), HALVES),
    norm_case("residual", (5, 4, 256), HALVES),
    map_case("softmax", (5, 4, 256), "float16"),
    map_case("softmax", (5, 4, 256), "float16", dim=1),
    *elementwise_cases((5, 4, 256), "float16"),
]
CHANNELS_FIRST = norm_case("add rms", (5, 4, 256), HALVES, begin_dim=1)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("case", [*CASES, CHANNELS_FIRST], ids=str)
def test_each_tensor_in_turn_as_a_view(backend, case, view):
    tensors, dys = case_in_torch(case)

    def results(values):
        given = dict(zip(tensors, values, strict=False))
        return ours(case.operator.name, given, values[len(tensors) :], **case.keywords)

    for which, tensor in enumerate(originals := [*tensors.values(), *dys]):
        moved = VIEWS[view](tensor[None])[0] if tensor.ndim == 1 else VIEWS[view](tensor)
        copy = moved.resolve_neg().clone(memory_format=torch.contiguous_format)
        pair = [results([*originals[:which], t, *originals[which + 1 :]]) for t in (moved, copy)]
        # A transposed x is read along its other direction, which rounds differently.
        exact = (case, view, which) != (CHANNELS_FIRST, "transposed", 0)
        torch.testing.assert_close(*pair, **dict.fromkeys(("rtol", "atol"), 0 if exact else 2e-3))


@pytest.mark.parametrize("case", [*CASES, CHANNELS_FIRST], ids=str)
@pytest.mark.parametrize("shape", [(3, 0, 8), (0, 3, 8), (3, 2, 0)])
def test_empty_tensors(backend, case, shape):
    case = dataclasses.replace(case, shape=shape)
    results = ours(case.operator.name, *case_in_torch(case), **case.keywords)
    assert [t.shape for t in results] == [spec.shape for spec in (*case.results, *case.specs)]
    assert not any(t.any() for t in results)


def test_a_scalar(backend):
    x = torch.tensor(-3.0)
    assert [t.item() for t in with_gradients(softmax, [x], x)] == [1, 0]
    assert gelu(x).item() == pytest.approx(-0.004050, abs=1e-6)


def allocations(function):
    with torch.profiler.profile(profile_memory=True) as profile:
        result = function()
    names = ("aten::empty", "aten::empty_strided")
    return result, sorted(e.cpu_memory_usage for e in profile.events() if e.name in names)


@pytest.mark.parametrize(
    ("order", "begin_dim", "down_columns"),
    [((0, 1, 2, 3), 1, True), ((0, 3, 1, 2), 1, False), ((0, 2, 3, 1), -1, True)],
    ids=["channels first", "channels last", "transposed"],
)
@pytest.mark.host_memory
def test_begin_dim_needs_no_transposing_copy(backend, order, begin_dim, down_columns):
    x, dy = (t.permute(order) for t in torch.randn(2, 3, 20, 5, 24))
    weight = torch.randn(x.shape[begin_dim])

    def function(x, weight):
        return layer_norm_gelu(x, len(weight), weight, begin_dim=begin_dim)

    with jumar.record() as launches:
        (y, dx, _), sizes = allocations(lambda: with_gradients(function, [x, weight], dy))
    assert sizes == [weight.nbytes, 2 * x.nbytes // len(weight), x.nbytes, x.nbytes]
    assert y.stride() == dx.stride() == x.stride()
    assert {launch.variant.startswith(("panels", "columns")) for launch in launches} == {
        down_columns
    }
    check_call(
        "layer_norm_gelu", [x, weight, None], dy, normalized_shape=weight.shape, begin_dim=begin_dim
    )


@pytest.mark.host_memory
def test_gelu_keeps_its_inputs_layout_as_torchs_does(backend):
    x = torch.randn(3, 20, 5).transpose(0, 1)
    y, sizes = allocations(lambda: gelu(x))
    assert (y.stride(), sizes) == (x.stride(), [x.nbytes])
    assert torch.equal(y, gelu(x.contiguous()))


@pytest.mark.host_memory
def test_a_residual_leaves_no_sum_behind_unless_a_gradient_needs_it(backend):
    x, residual = torch.randn(2, 64, 1000)
    assert allocations(lambda: rms_norm(x, 1000, residual=residual))[1] == [2 * 4 * 64, x.nbytes]
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        total = add_rms_norm(x.requires_grad_(), residual, 1000)[1]
        y = softmax(x)
    assert [t.data_ptr() for t in saved[::2]] == [total.data_ptr(), y.data_ptr()]
    assert saved[1].shape == (2, 64)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("dim", [0, 1, 2, (0, 2), None])
def test_the_sum_of_a_view(backend, view, dim):
    x = VIEWS[view](torch.randint(-9, 9, (5, 4, 33)).float())
    assert torch.equal(reduce_sum(x, dim), x.sum(dim))


def test_a_gradient_of_stride_zero(backend):
    x, weight = torch.randn(6, 40, requires_grad=True), torch.randn(40)
    layer_norm(x, 40, weight).sum().backward()
    _, expected = with_gradients(lambda x: layer_norm(x, 40, weight), [x], torch.ones(6, 40))
    assert torch.equal(x.grad, expected)


@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("shape", [(3, 0, 8), (3, 2, 0)])
def test_an_empty_batch_gives_zero_parameter_gradients(backend, shape, flavour):
    tensors = [torch.empty(shape), torch.ones(shape[-1]), torch.ones(shape[-1])]
    y, dx, *parameters = with_gradients(
        lambda x, w, b: norm(flavour)(x, shape[-1], w, b), tensors, torch.empty(shape)
    )
    assert y.shape == dx.shape == shape
    assert_all_equal(parameters, torch.zeros(2, shape[-1]))


def test_the_sum_of_nothing_is_zero(backend):
    assert torch.equal(reduce_sum(torch.empty(3, 0, 8), 1), torch.zeros(3, 8))
    assert reduce_sum(torch.empty(3, 0, 8), 2).shape == (3, 0)


@pytest.mark.host_memory
def test_any_rank(backend):
    x = torch.randn(3, 5).view(3, *[1] * 62, 5)
    assert torch.equal(layer_norm(x, 5).view(3, 5), layer_norm(x.view(3, 5), 5))
    assert torch.equal(reduce_sum(x, -1).view(3), reduce_sum(x.view(3, 5), -1))


@pytest.mark.parametrize(
    ("shape", "variants"),
    [
        ((1, 65537), {"cpu": "split_rows", "sim": "split_row", "cuda": "split_row"}),
        ((65536, 4), {"cpu": "rows", "sim": "multi_row", "cuda": "registers"}),
    ],
)
def test_very_wide_and_very_many_rows(backend, shape, variants):
    torch.set_num_threads(2)
    x, dy = torch.randn(2, *shape)
    launches = check_call(
        "layer_norm", [x, *torch.randn(2, shape[1])], dy, normalized_shape=shape[1:]
    )
    assert launches[0].variant.split("/")[0] == variants.get(backend, variants["sim"])


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32], ids=str)
@pytest.mark.parametrize("width", [64, 9000])
@pytest.mark.parametrize("stride", [2**30, 2**31 + 1])
@pytest.mark.host_memory
def test_rows_that_are_gigabytes_apart(backend, stride, width, dtype):
    no_reserve = getattr(mmap, "MAP_NORESERVE", 0x4000)
    untouched = mmap.mmap(-1, (2 * stride + width) * dtype.itemsize, mmap.MAP_PRIVATE | no_reserve)
    x = torch.frombuffer(untouched, dtype=dtype).as_strided((3, width), (stride, 1))
    x.copy_(torch.randn(3, width))
    weight = torch.randn(width)

    def function(x, weight):
        return layer_norm_gelu(x, width, weight, residual=x)

    dense = x.contiguous()
    assert_all_equal(
        with_gradients(function, [x, weight], x), with_gradients(function, [dense, weight], dense)
    )


@pytest.mark.slow
@pytest.mark.parametrize("rows", [2**19 + 1, 2**20 + 1])
def test_more_elements_than_32_bits_count(rows):
    """x doubles as dy, and y is dropped early, to stay within twice x's 4 or 8 GiB."""
    last = torch.randn(1, 4096).half()
    x = torch.zeros(rows, 4096, dtype=torch.float16)
    x[-1] = last
    weight = torch.randn(4096)
    expected_y, *expected = with_gradients(
        lambda x, w: layer_norm(x, 4096, w), [last, weight], last
    )
    with jumar.record() as launches:
        y = layer_norm(x.requires_grad_(), 4096, weight.requires_grad_())
        assert torch.equal(y[-1:], expected_y)
        y.untyped_storage().resize_(0)
        dx, dweight = torch.autograd.grad(y, (x, weight), x.detach())
        assert_all_equal((dx[-1:], dweight), expected)
        del dx
        with torch.no_grad():
            assert torch.equal(softmax(x)[-1:], softmax(last))
            assert torch.equal(gelu(x)[-1:], gelu(last))
            lines = rms_norm(x[:, None], 1, begin_dim=1)[-1:]
            assert torch.equal(lines, rms_norm(last[:, None], 1, begin_dim=1))
            del lines
        assert torch.equal(reduce_sum(x.detach(), 0), last[0])
        assert torch.equal(reduce_sum(x.detach(), 1)[-1:], reduce_sum(last, 1))
    assert {launch.backend for launch in launches} == {"cpu"}


@pytest.mark.parametrize("rows", [slice(None), slice(None, None, 2)], ids=["dense", "spaced"])
@pytest.mark.host_memory
def test_a_forward_pass_allocates_only_its_result_and_statistics(backend, rows):
    x, weight = torch.randn(64, 1000)[rows].requires_grad_(), torch.randn(1000)
    y, sizes = allocations(lambda: layer_norm_gelu(x, 1000, weight))
    assert sizes == [2 * 4 * len(x), y.nbytes]


@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.host_memory
def test_the_backward_pass_saves_no_second_activation(backend, flavour):
    x, weight, bias = torch.randn(64, 1000, requires_grad=True), *torch.randn(2, 1000)
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t) or t, lambda t: t):
        norm(flavour)(x, 1000, weight, bias)
        reduce_sum(x, 0)
    assert [t.data_ptr() for t in saved[:3]] == [t.data_ptr() for t in (x, weight, bias)]
    assert [t.shape for t in saved[3:]] == [(2, 64)]


@pytest.mark.host_memory
def test_a_torch_without_the_dlpack_exchange_api(backend, monkeypatch):
    x, weight = torch.randn(6, 80).bfloat16()[:, ::2], torch.randn(40)

    def results():
        return with_gradients(lambda x, w: reduce_sum(layer_norm(x, 40, w), 0), [x, weight], x[0])

    expected = results()
    older = dataclasses.replace(_tensors.ADAPTER, exchange_api=None)
    forward, backward = _core.torch_shortcut(dataclasses.replace(_dispatch.HOOKS, adapter=older))
    monkeypatch.setattr(_dispatch, "_forward", forward)
    monkeypatch.setattr(_dispatch, "_backward", backward)
    monkeypatch.setattr(_dispatch, "_run_generally", None)
    assert_all_equal(results(), expected)

"""Mixed types, autocast, and what falls back to the reference."""

import itertools

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn import functional

import jumar
from jumar._operators import OPERATORS
from jumar._tools.peers import torch_baseline
from jumar._verify.cases import Case
from jumar.torch import (
    add_layer_norm,
    layer_norm,
    layer_norm_gelu,
    reduce_sum,
    rms_norm,
    softmax,
)
from tests.support.calls import NORMS, TORCH_DTYPES, case_in_torch, check_call, ours, ran, theirs
from tests.support.families import elementwise_cases


@pytest.mark.parametrize("dtypes", list(itertools.product(TORCH_DTYPES, repeat=3)), ids=str)
@pytest.mark.parametrize("flavour", ["layer_norm", "erf"])
def test_every_mix_of_types(backend, flavour, dtypes):
    tensors = [
        torch.randn(shape).to(d) for shape, d in zip([(9, 201), 201, 201], dtypes, strict=True)
    ]
    name, options = NORMS[flavour]
    dy = torch.randn_like(tensors[0])
    assert len(check_call(name, tensors, dy, normalized_shape=(201,), **options)) == 2


@pytest.mark.parametrize("dtypes", list(itertools.product(TORCH_DTYPES, repeat=3)), ids=str)
@pytest.mark.parametrize("begin_dim", [0, 1])
def test_every_mix_of_input_residual_and_weight(backend, begin_dim, dtypes):
    shapes = [(37, 201), (37, 201), (37, 201)[begin_dim]]
    x, residual, _ = tensors = [torch.randn(s).to(d) for s, d in zip(shapes, dtypes, strict=True)]
    dys = torch.randn_like(x), torch.randn_like(x + residual)
    assert (
        len(
            check_call(
                "add_rms_norm", tensors, dys, normalized_shape=shapes[2:], begin_dim=begin_dim
            )
        )
        == 2
    )


@pytest.mark.parametrize("dtypes", list(itertools.product(TORCH_DTYPES, repeat=3)), ids=str)
def test_every_mix_of_input_sum_and_result(backend, dtypes):
    x, residual = torch.randn(2, 9, 201).to(dtypes[0])
    y, total = add_layer_norm(x, residual, 201, residual_dtype=dtypes[1], out_dtype=dtypes[2])
    assert torch.equal(total, (x.float() + residual.float()).to(dtypes[1]))
    torch.testing.assert_close(y, functional.layer_norm(total.double(), (201,)).to(dtypes[2]))


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
@pytest.mark.parametrize("source", [*TORCH_DTYPES, torch.int64], ids=str)
def test_softmax_converts_its_input_as_torch_does(backend, source, dtype):
    x = (torch.randn(5, 33) * 4).to(source)
    expected = torch.softmax(x.to(dtype).double(), 1).to(dtype)
    torch.testing.assert_close(softmax(x, dtype=dtype), expected)


@pytest.mark.parametrize(
    "layer", [jumar.torch.LayerNorm, jumar.torch.LayerNormGELU, jumar.torch.RMSNorm]
)
def test_autocast_stays_on_the_kernels(backend, layer):
    model = torch.nn.Sequential(torch.nn.Linear(8, 32), layer(32))
    with jumar.record() as launches:
        with torch.autocast("cpu", torch.bfloat16):
            y = model(torch.randn(4, 8))
        y.sum().backward()
    assert len(launches) == 2
    assert (y.dtype, model[1].weight.grad.dtype) == (torch.bfloat16, torch.float32)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
def test_autocast_gives_the_dtype_that_torch_gives(device, dtype):
    """Fake tensors stand in for the GPU, and torch's own autocast rules apply to them."""
    torch.set_autocast_enabled(device, True)
    try:
        with FakeTensorMode() if device == "cuda" else torch.no_grad():
            x = torch.empty(4, 8, dtype=dtype, device=device)
            expected = functional.layer_norm(x, (8,))
            assert layer_norm(x, 8).dtype == layer_norm_gelu(x, 8).dtype == expected.dtype
            assert [t.dtype for t in add_layer_norm(x, x, 8)] == [expected.dtype, dtype]
            assert rms_norm(x, 8).dtype == functional.rms_norm(x, (8,)).dtype
            assert softmax(x).dtype == torch.softmax(x, -1).dtype
            for case in elementwise_cases():
                name, tensors = case.operator.name, [x] * len(case.tensors)
                baseline = torch_baseline(name, **case.named(tensors), **case.keywords)
                assert getattr(jumar.torch, name)(*tensors, **case.keywords).dtype == baseline.dtype
            assert reduce_sum(x, 0).dtype == x.sum(0).dtype
            assert reduce_sum(x, dtype=torch.float16).dtype == torch.float16
    finally:
        torch.set_autocast_enabled(device, False)
    assert expected.dtype == (torch.float32 if device == "cuda" else dtype)


SUM_DTYPES = [*TORCH_DTYPES, torch.float64, torch.int64, torch.int8, torch.bool, torch.complex64]


@pytest.mark.parametrize("dtype", [None, *SUM_DTYPES], ids=str)
@pytest.mark.parametrize("source", SUM_DTYPES[:-1], ids=str)
def test_a_sum_converts_its_input_as_torch_does(source, dtype):
    x = torch.tensor([[100.5, 2049.0, -2048.0], [100.0, 100.0, 0.0]]).to(source)
    with jumar.record() as launches:
        y = reduce_sum(x, 1, dtype=dtype)
    torch.testing.assert_close(y, x.sum(1, dtype=dtype), rtol=0, atol=0)
    assert [launch.backend for launch in launches] == [
        "cpu" if y.dtype in TORCH_DTYPES else "reference"
    ]


@pytest.mark.parametrize("choice", ["auto", "sim"])
def test_float64_takes_the_reference(choice):
    x = torch.randn(4, 8, dtype=torch.float64)
    with jumar.backend(choice), jumar.record() as launches:
        torch.testing.assert_close(
            layer_norm(x, 8), functional.layer_norm(x, (8,)), rtol=1e-13, atol=1e-14
        )
    assert ran(launches) == [("layer_norm", "reference", "formula")]


@pytest.mark.parametrize("name", OPERATORS)
def test_every_operator_keeps_the_precision_of_float64(name):
    case = Case(OPERATORS[name], OPERATORS[name].examples.adapt((4, 8)), "float64")
    tensors, dys = case_in_torch(case)
    with jumar.record() as launches:
        results = ours(name, tensors, dys, **case.keywords)
    assert {launch.backend for launch in launches} == {"reference"}
    expected = theirs(name, tensors, dys, **case.keywords)
    torch.testing.assert_close(results, expected, rtol=1e-12, atol=1e-13)


def test_a_float64_result_or_residual_takes_the_reference():
    x = torch.randn(4, 8)
    with jumar.record() as launches:
        y = rms_norm(x, 8, eps=0, out_dtype=torch.float64)
        total = add_layer_norm(x, x.double() * 1e-12, 8)[1]
        small = rms_norm(torch.full((2,), 1e-5), 2, residual=torch.zeros(2).double())
    assert small.tolist() == pytest.approx([1, 1], rel=1e-5)
    torch.testing.assert_close(y, functional.rms_norm(x.double(), (8,), eps=0), rtol=1e-13, atol=0)
    assert torch.equal(total, x + x.double() * 1e-12)
    assert {launch.backend for launch in launches} == {"reference"}


def test_a_tensor_subclass_takes_the_reference_and_keeps_its_type():
    class Marked(torch.Tensor):
        pass

    x = torch.randn(4, 8)
    with jumar.record() as launches:
        y = layer_norm(x.as_subclass(Marked), 8)
    assert type(y) is Marked
    torch.testing.assert_close(y.as_subclass(torch.Tensor), functional.layer_norm(x, (8,)))
    assert ran(launches) == [("layer_norm", "reference", "formula")]


def test_a_host_tensor_takes_the_kernels_whatever_the_default_device(backend):
    x = torch.tensor([1.5, 0, 0, 0])
    with torch.device("meta"):
        y, total = layer_norm(x, 4), reduce_sum(x)
    assert y.tolist() == pytest.approx([1.732, -0.577, -0.577, -0.577], abs=1e-3)
    assert total.item() == 1.5

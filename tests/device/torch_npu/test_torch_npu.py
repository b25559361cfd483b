"""torch's features on "npu"."""

import pytest
import torch
import torch_npu
from torch.nn import functional

import jumar
from jumar._tools.timing.tuning_file import text_of
from jumar.torch import gelu, group_norm, layer_norm, layer_norm_gelu, reduce_sum, rms_norm, softmax
from tests.support.calls import ran, with_gradients

FRACTAL_NZ = 29


def test_a_host_tensor_takes_the_cpu_kernels():
    with jumar.record() as launches:
        layer_norm(torch.randn(3, 8), 8)
    assert [launch.backend for launch in launches] == ["cpu"]


@pytest.mark.parametrize(("suffix", "variant"), [("", "split_row"), ("-other", "multi_row")])
def test_tuning_is_looked_up_by_the_chips_name(suffix, variant):
    x = torch.randn(4, 1024).npu()
    rms_norm(x, 1024)  # The first call loads the extension.
    key = f"{torch.npu.get_device_name()}{suffix} rms_norm 4x1024x1 float32"
    torch.ops.jumar_npu.activate_tuning(text_of({key: {"tile_columns": 256, "segments": 2}}))
    try:
        with jumar.record() as launches:
            rms_norm(x, 1024)
    finally:
        torch.ops.jumar_npu.activate_tuning(text_of({}))
    assert [launch.variant for launch in launches] == [variant]


def test_the_choice_of_back_end():
    x = torch.randn(3, 8).npu()
    with jumar.record() as launches:
        with jumar.backend("reference"):
            formula = layer_norm(x, 8)
        with jumar.backend("sim"):
            torch.testing.assert_close(layer_norm(x, 8), formula)
        assert reduce_sum(torch.arange(5).npu()).item() == 10
    assert [launch.backend for launch in launches] == ["reference", "ascend", "reference"]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_autocast_gives_the_dtypes_of_torchs_own(dtype):
    x, linear = torch.randn(4, 16).npu(), torch.nn.Linear(16, 16).npu()
    with torch.autocast("npu", dtype), jumar.record() as launches:
        hidden = linear(x)
        pairs = [(layer_norm(hidden, 16), functional.layer_norm(hidden, [16]))]
        pairs += [(reduce_sum(hidden, 1), hidden.sum(1)), (softmax(hidden), hidden.softmax(1))]
        assert group_norm(hidden, 2).dtype == functional.group_norm(hidden, 2).dtype
        assert gelu(hidden).dtype == functional.gelu(hidden).dtype
        assert rms_norm(hidden, 16).dtype == functional.rms_norm(hidden, [16]).dtype
    assert hidden.dtype == dtype
    assert {launch.backend for launch in launches} == {"ascend"}
    for ours, theirs in pairs:
        torch.testing.assert_close(ours.cpu(), theirs.cpu(), rtol=1e-3, atol=1e-3)
    pairs[0][0].square().sum().backward()
    assert linear.weight.grad.dtype == torch.float32


@pytest.mark.parametrize("rank", [3, 4, 5])
def test_every_plain_format_is_read_in_place(rank):
    x = torch.randn([3] * (rank - 1) + [200])
    on_npu = x.npu()
    torch.npu.reset_peak_memory_stats()
    y = layer_norm(on_npu, 200)
    assert torch.npu.max_memory_allocated() == torch.npu.memory_allocated()
    torch.testing.assert_close(y.cpu(), functional.layer_norm(x, [200]))


def test_a_private_format_is_refused():
    torch.npu.config.allow_internal_format = True
    try:
        private = torch_npu.empty_with_format((20, 20), device="npu", acl_format=FRACTAL_NZ)
    finally:
        torch.npu.config.allow_internal_format = False
    assert private.is_contiguous()
    with pytest.raises(ValueError, match=r"layer_norm: .* private format.*npu_format_cast"):
        layer_norm(private, 20)
    assert layer_norm(torch.ones(2, 8).npu(), 8).count_nonzero() == 0


def test_a_lazily_negated_tensor():
    x = torch.randn(3, 8)
    torch.testing.assert_close(reduce_sum(torch._neg_view(x.npu()), 1).cpu(), -x.sum(1))


def test_a_second_derivative():
    def curvature(x, norm):
        x.requires_grad_()
        (slope,) = torch.autograd.grad(norm(x).pow(3).sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), x)[0].cpu()

    x = torch.randn(3, 8)
    ours = curvature(x.npu(), lambda x: layer_norm_gelu(x, 8))
    theirs = curvature(x, lambda x: functional.gelu(functional.layer_norm(x, [8])))
    torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=1e-3)


def test_the_general_route_reaches_the_same_kernels():
    x, weight = torch.randn(70, 96).npu().requires_grad_(), torch.randn(96).npu()
    with jumar.record() as launches:
        y = torch.ops.jumar.layer_norm(x, [96], weight)
        y.backward(y)
    assert ran(launches) == [
        (op, "ascend", "multi_row") for op in ("layer_norm", "layer_norm_backward")
    ]
    assert torch.equal(y, layer_norm(x, 96, weight))


@pytest.mark.parametrize("swaps", [False, True])
def test_the_compile_back_end(swaps):
    torch.compiler.reset()

    def block(x):
        return head(x * (norm(x + x @ matrix) @ matrix))

    norm, matrix = torch.nn.RMSNorm(16).npu(), torch.randn(16, 16).npu()
    head = torch.nn.Sequential(torch.nn.LayerNorm(16), torch.nn.GELU()).npu()
    x, dy = torch.randn(4, 16).npu(), torch.randn(4, 16).npu()
    expected = [tensor.cpu() for tensor in with_gradients(block, [x], dy)]
    if swaps:
        for layer in (norm, head):
            assert jumar.swap(layer, example_inputs=x).ran
    with jumar.record() as launches:
        results = with_gradients(torch.compile(block, backend="jumar", fullgraph=True), [x], dy)
    torch.testing.assert_close([tensor.cpu() for tensor in results], expected, rtol=1e-3, atol=1e-3)
    ops = ["rms_norm", "layer_norm_gelu", "layer_norm_gelu_backward", "rms_norm_backward"]
    assert [(launch.op, launch.backend) for launch in launches] == [(op, "ascend") for op in ops]


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
def test_the_norms_of_image_models_are_compiled(layout):
    torch.compiler.reset()

    def block(x, scale):
        y = torch.nn.functional.silu(torch.nn.functional.group_norm(x, 2))
        return torch.nn.functional.layer_norm(y, (8,)) * (1 + scale)

    x, dy = torch.randn(2, 2, 4, 3, 8)
    tensors = x.contiguous(memory_format=layout), torch.randn(2, 1, 1, 8)
    expected = with_gradients(block, tensors, dy)
    compiled = torch.compile(block, backend="jumar", fullgraph=True)
    with jumar.record() as launches:
        results = with_gradients(compiled, [tensor.npu() for tensor in tensors], dy.npu())
    torch.testing.assert_close([t.cpu() for t in results], list(expected), rtol=1e-3, atol=1e-3)
    ops = ["group_norm", "adaptive_layer_norm"]
    ops += [f"{op}_backward" for op in reversed(ops)]
    assert [(launch.op, launch.backend) for launch in launches] == [(op, "ascend") for op in ops]


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 3, 1, 2)], ids=["first", "last"])
def test_a_swapped_group_norm(order):
    norm, x = torch.nn.GroupNorm(2, 4), torch.randn(2, 4, 4, 4)
    expected = norm(x.permute(order))
    jumar.swap(norm.npu())
    with jumar.record() as launches:
        torch.testing.assert_close(norm(x.npu().permute(order)).cpu(), expected)
    assert [(launch.op, launch.backend) for launch in launches] == [("group_norm", "ascend")]


def test_opcheck():
    # Its test of autograd's registration refuses this device; the host's tests run that one.
    tests = ("test_schema", "test_faketensor", "test_aot_dispatch_dynamic")
    tensors = (torch.randn(shape).npu().requires_grad_() for shape in ((4, 8), (4, 8), 8))
    arguments = (*tensors, None, [8], 1e-5, None, 0.0, False, None, "auto", 7)
    torch.library.opcheck(torch.ops.jumar._layer_norm_forward.default, arguments, test_utils=tests)

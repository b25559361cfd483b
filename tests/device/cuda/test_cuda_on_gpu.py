"""What only a GPU can show: streams, graphs, devices and the compiler."""

import copy

import pytest
import torch
from torch.nn import functional

import jumar
from jumar.torch import layer_norm, layer_norm_gelu, reduce_sum
from tests.support.calls import assert_all_equal, with_gradients


@pytest.fixture(autouse=True)
def _only_cuda_kernels():
    with jumar.record() as launches:
        yield
    assert {launch.backend for launch in launches} == {"cuda"}


def step(x, weight):
    """It needs workspaces, for the weight's gradient and the sum."""
    results = with_gradients(lambda x, w: layer_norm_gelu(x, len(w), w), [x, weight], x)
    return *results, reduce_sum(x)


def operands():
    return torch.randn(4096, 768, device="cuda"), torch.randn(768, device="cuda")


def test_a_side_stream_orders_the_launches():
    x, weight = operands()
    expected, late = step(x, weight), torch.zeros_like(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        results = step(late.copy_(x), weight)
    torch.cuda.synchronize()
    assert_all_equal(results, expected)


def test_a_captured_graph_follows_its_inputs():
    x, weight = operands()
    step(x, weight)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = step(x, weight)
    x.normal_()
    graph.replay()
    assert_all_equal(results, step(x, weight))


def test_the_last_device_while_the_first_is_current():
    x = torch.tensor([1.5, 0, 0, 0], device=f"cuda:{torch.cuda.device_count() - 1}")
    assert layer_norm(x, 4).tolist() == pytest.approx([1.732, -0.577, -0.577, -0.577], abs=1e-3)
    assert torch.cuda.current_device() == 0


def test_a_full_graph_compiles():
    x, weight = operands()

    def function(x, weight):
        return layer_norm_gelu(x, 768, weight)

    compiled = with_gradients(torch.compile(function, fullgraph=True), [x, weight], x)
    assert_all_equal(compiled, with_gradients(function, [x, weight], x))


def test_autocast_gives_torchs_result():
    x = operands()[0].bfloat16()
    with torch.autocast("cuda"):
        torch.testing.assert_close(layer_norm(x, 768), functional.layer_norm(x, [768]))


def test_a_swapped_layer():
    plain, x = torch.nn.Sequential(torch.nn.LayerNorm(768)).cuda(), operands()[0]
    jumar.swap(swapped := copy.deepcopy(plain))
    torch.testing.assert_close(swapped(x), plain(x))


def test_more_elements_than_32_bits_count():
    x = torch.zeros(2**19 + 1, 4096, dtype=torch.float16, device="cuda")
    x[-1].normal_()
    assert torch.equal(layer_norm(x, 4096)[-1], layer_norm(x[-1], 4096))
    assert torch.equal(reduce_sum(x, 0), x[-1])

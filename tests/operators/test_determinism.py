"""The same bits, whatever the batch, the thread count or the process."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
import torch

import jumar
from jumar.torch import add_rms_norm, layer_norm, reduce_sum, softmax
from tests.support.calls import (
    DTYPES,
    NORMS,
    TORCH_DTYPES,
    assert_all_equal,
    case_in_torch,
    norm,
    ours,
    through_columns,
    with_gradients,
)
from tests.support.environments import python
from tests.support.families import elementwise_cases, label


def everything(flavour, x, weight, bias, dy):
    results = with_gradients(lambda x, w, b: norm(flavour)(x, len(w), w, b), [x, weight, bias], dy)
    others = [
        *with_gradients(lambda x: add_rms_norm(x, dy, len(weight), weight), [x], (dy, dy)),
        *with_gradients(softmax, [x], dy),
        *with_gradients(through_columns(lambda x, **k: softmax(x, 0)), [x], dy),
        *with_gradients(lambda x, w: through_columns(norm(flavour))(x, len(w), w), [x, weight], dy),
    ]
    by_row = [*results[:2], reduce_sum(x, 1), *others[:-1]]
    return by_row, [*by_row, *results[2:], others[-1], *(reduce_sum(x, dim) for dim in (0, None))]


def inputs(shape, dtype):
    x, dy = torch.randn(2, *shape).to(dtype)
    x[::3] += 5
    return x, *torch.randn(2, shape[1]).to(dtype), dy


@pytest.mark.sampled
@pytest.mark.parametrize(
    ("shape", "dtype", "flavour"),
    [
        ((4096, 4096), torch.float32, "layer_norm"),
        ((600, 37), torch.bfloat16, "erf"),
        ((600, 72), torch.float16, "layer_norm"),
        ((70, 40001), torch.float32, "tanh"),
    ],
)
def test_a_cpu_row_does_not_depend_on_its_batch(simd_level, shape, dtype, flavour):
    torch.set_num_threads(2)
    x, weight, bias, dy = inputs(shape, dtype)
    whole, _ = everything(flavour, x, weight, bias, dy)
    for chunk in (1, 255):
        for start in range(0, shape[0], max(chunk, shape[0] // 20)):
            rows = slice(start, start + chunk)
            part, _ = everything(flavour, x[rows], weight, bias, dy[rows])
            # A single column is a row, and so is not compared with several.
            count = len(part) if len(x[rows]) > 1 else -4
            for result, expected in zip(part[:count], whole[:count], strict=True):
                assert torch.equal(result, expected[rows])


@pytest.mark.parametrize("dtype", TORCH_DTYPES, ids=str)
@pytest.mark.parametrize("flavour", NORMS)
@pytest.mark.parametrize("shape", [(1000, 333), (2, 100_003)], ids=str)
def test_cpu_results_do_not_depend_on_the_thread_count(shape, flavour, dtype):
    tensors, results = inputs(shape, dtype), []
    with jumar.record() as launches:
        for threads in (1, 2, 5):
            torch.set_num_threads(threads)
            results.append(everything(flavour, *tensors)[1])
    assert {launch.backend for launch in launches} == {"cpu"}
    for result in results[1:]:
        assert_all_equal(result, results[0])


@pytest.mark.sampled
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("case", elementwise_cases((1100, 2061)), ids=label)
def test_an_element_depends_on_neither_its_batch_nor_the_thread_count(simd_level, case, dtype):
    """The whole is large enough to be streamed past the caches, and the few rows are not."""
    name, (tensors, dys) = case.operator.name, case_in_torch(replace(case, dtype=dtype))
    torch.set_num_threads(2)
    whole = ours(name, tensors, dys, **case.keywords)
    torch.set_num_threads(1)
    for rows in (slice(None), slice(7, 10)):
        part = [t[rows] for t in tensors.values()], [dy[rows] for dy in dys]
        assert_all_equal(ours(name, *part, **case.keywords), [t[rows] for t in whole])


@pytest.mark.parametrize("shape", [(300, 333), (2, 30_003)], ids=str)
def test_results_repeat_from_eight_threads_at_once(backend, shape):
    tensors = inputs(shape, torch.float32)
    expected = everything("erf", *tensors)[1]

    def work(_):
        with jumar.backend("sim" if backend == "sim" else "auto"):
            return everything("erf", *tensors)[1]

    with ThreadPoolExecutor(8) as pool:
        for results in pool.map(work, range(16)):
            assert_all_equal(results, expected)


class _Normalised(torch.utils.data.Dataset):
    def __init__(self, x):
        self.x = x

    def __len__(self):
        return 1

    def __getitem__(self, index):
        torch.set_num_threads(2)  # the workers of the parent's OpenMP did not survive the fork
        with jumar.record() as launches:
            y = layer_norm(self.x, 1024)
        torch.set_num_threads(1)
        return y, launches[0].backend


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_does_not_hang(backend):
    torch.set_num_threads(2)
    x = torch.randn(4096, 1024)
    expected = layer_norm(x, 1024)
    loader = torch.utils.data.DataLoader(
        _Normalised(x), batch_size=None, num_workers=1, timeout=60, multiprocessing_context="fork"
    )
    y, child_backend = next(iter(loader))
    assert torch.equal(y, expected)
    assert child_backend == backend


@pytest.mark.parametrize("dtype", TORCH_DTYPES)
@pytest.mark.parametrize("inner", [1024, 2061])
def test_streamed_columns_have_the_same_bits(simd_level, dtype, inner):
    torch.set_num_threads(1)
    x, dy = torch.randn(2, 2**22 // (37 * inner * dtype.itemsize) + 3, 37, inner).to(dtype)
    for function in (lambda x: softmax(x, 1), lambda x: norm("erf")(x, 37, begin_dim=1)):
        pieces = [
            with_gradients(function, [a], b) for a, b in zip(x.chunk(3), dy.chunk(3), strict=True)
        ]
        for whole, *parts in zip(with_gradients(function, [x], dy), *pieces, strict=True):
            assert torch.equal(whole, torch.cat(parts))


def test_the_kernels_start_the_threads_that_torch_allows():
    script = """
import os, numpy, torch, jumar.torch
torch.set_num_threads(1)
x = torch.from_numpy(numpy.ones((4096, 1024), numpy.float32))
before = len(os.listdir("/proc/self/task"))
for threads in (1, 3):
    torch.set_num_threads(threads)
    if threads > 1:
        before = len(os.listdir("/proc/self/task"))
    jumar.torch.layer_norm(x, 1024)
    print(len(os.listdir("/proc/self/task")) - before)
"""
    result = python("-c", script)
    assert result.stdout.split() == ["0", "2"], result.stderr


@pytest.mark.parametrize("dtype", TORCH_DTYPES)
@pytest.mark.parametrize("width", [64, 1061, 131_075])
def test_a_result_too_large_for_the_caches_has_the_same_bits(simd_level, dtype, width):
    """It is streamed past them, and the widest rows go a panel at a time."""
    torch.set_num_threads(1)
    rows = 2**22 // (width * dtype.itemsize) + 3
    (x, dy), (weight, bias) = torch.randn(2, rows, width).to(dtype), torch.randn(2, width).to(dtype)

    def run(x, dy):
        return with_gradients(lambda x: norm("layer_norm")(x, width, weight, bias), [x], dy)

    pieces = map(run, x.chunk(4), dy.chunk(4))
    for whole, parts in zip(run(x, dy), zip(*pieces, strict=True), strict=True):
        assert torch.equal(whole, torch.cat(parts))
    for function in (softmax, jumar.torch.gelu, lambda x: add_rms_norm(x, x, width, weight)[0]):
        assert torch.equal(function(x), torch.cat(list(map(function, x.chunk(4)))))
    last = (x[-1:].double(), (width,), weight.double(), bias.double())
    torch.testing.assert_close(run(x, dy)[0][-1:], torch.layer_norm(*last).to(dtype))

"""Dtypes, many results, a workspace, two launches and export. The NPU's suites run this too."""

import contextlib
import importlib
import re

import numpy as np
import pytest
import torch

import jumar
import jumar.numpy as jnp
from jumar._tools.tensors import to_mindspore, to_numpy, to_torch
from tests.custom.mixed import mixed
from tests.support import ROOT
from tests.support.environments import FRAMEWORK_ON_DEVICE, environment_with, python

INPUTS = (
    np.float16([[1, 2, 3], [-4, 5, 600], [7, -800, 0], [2, 2, 2]]),
    np.float32([0.25, 0.5, 1.125]),
    np.int8([-128, 5, 127]),
    np.int32([2, 0]),
    np.int64([3, -100]),
)
# With a scale of 2, the second result has a tie each way, and saturates at each end.
RESULTS = (
    np.float16([[0.5, 2, 6.75], [-2, 5, 1350], [3.5, -800, 0], [1, 2, 4.5]]),
    np.int8([[0, 2, 7], [-2, 5, 127], [4, -128, 0], [1, 2, 4]]),
    np.float32([[3, -791, 1361.25]]),
    np.int32([127, -128]),
    np.int64([3 * 2**40 + 3, -100 * 2**40 - 100]),
)
# These are the gradients of the sum of the two floating results.
GRADIENTS = np.float16([[1, 2, 4.5]] * 4), np.float32([24, -3164, 2420])
BACKEND, REACHED = ("auto", "ascend") if FRAMEWORK_ON_DEVICE else ("sim", "sim")
TORCH_DEVICE = "npu" if FRAMEWORK_ON_DEVICE else "cpu"
ROUTES = ["kernel", "formula"]


@contextlib.contextmanager
def on_the(route):
    backend, reached = (BACKEND, REACHED) if route == "kernel" else ("reference", "reference")
    with jumar.backend(backend), jumar.record() as launches:
        yield
    assert {(each.op, each.backend) for each in launches} == {("mixed", reached)}


def assert_same(found, expected=RESULTS):
    for array, right in zip(found, expected, strict=True):
        np.testing.assert_array_equal(array, right, strict=True)


def model(x, weight, offsets, places, ids):
    return mixed(x, weight, offsets, places, ids, 2.0, 2**40 + 1)


class Module(torch.nn.Module):
    def forward(self, *tensors):
        return model(*tensors)


def assert_runs_in_a_new_process(loading, folder):
    """`loading` defines `run`, which takes and gives NumPy's arrays."""
    np.savez(folder / "inputs.npz", *INPUTS)
    script = f"""
import jumar, numpy as np, tests.custom.mixed
{loading}
with jumar.backend("{BACKEND}"), jumar.record() as launches:
    np.savez("results.npz", *run(np.load("inputs.npz").values()))
print(*[launch.backend for launch in launches])
"""
    path = ":".join(filter(None, (str(ROOT), environment_with().get("PYTHONPATH"))))
    result = python("-c", script, cwd=folder, env=environment_with(PYTHONPATH=path))
    assert result.stdout.split()[-1:] == [REACHED], result.stderr
    with np.load(folder / "results.npz") as results:
        assert_same(results.values())


def test_in_numpy():
    assert_same(model(*INPUTS))
    with on_the("kernel"):
        assert_same([result.numpy() for result in model(*map(jnp.asarray, INPUTS))])


@pytest.mark.parametrize("how", [*ROUTES, "compiled"])
def test_in_torch(how):
    tensors = [torch.tensor(array).to(TORCH_DEVICE) for array in INPUTS]
    leaves = [tensor.requires_grad_() for tensor in tensors[:2]]
    run = torch.compile(model, backend="aot_eager", fullgraph=True) if how == "compiled" else model
    with on_the("formula" if how == "formula" else "kernel"):
        results = run(*tensors)
        gradients = torch.autograd.grad(results[0].sum() + results[2].sum(), leaves)
    assert_same([t.detach().cpu().numpy() for t in (*results, *gradients)], RESULTS + GRADIENTS)


def test_in_torch_export(tmp_path):
    tensors = tuple(torch.tensor(array).to(TORCH_DEVICE) for array in INPUTS)
    torch.export.save(torch.export.export(Module(), tensors), tmp_path / "program.pt2")
    loading = f"""
import jumar.torch, torch
program = torch.export.load("program.pt2").module()
def run(arrays):
    return [t.cpu() for t in program(*[torch.tensor(a).to("{TORCH_DEVICE}") for a in arrays])]
"""
    assert_runs_in_a_new_process(loading, tmp_path)


@pytest.mark.usefixtures("mindspore_directory")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("in_graph", [False, True])
def test_in_mindspore(in_graph, route):
    import mindspore

    def loss(x, weight, offsets, places, ids):
        results = model(x, weight, offsets, places, ids)
        return results[0].float().sum() + results[2].sum()

    def step(x, weight, offsets, places, ids):
        gradients = mindspore.grad(loss, (0, 1))(x, weight, offsets, places, ids)
        return model(x, weight, offsets, places, ids) + gradients

    with on_the(route):
        results = (mindspore.jit(step) if in_graph else step)(*map(mindspore.Tensor, INPUTS))
        assert_same([result.asnumpy() for result in results], RESULTS + GRADIENTS)


def test_in_mindspore_export(tmp_path, monkeypatch):
    """The graph also has an operator of ours, which the new process has not used either."""
    import mindspore

    import jumar.mindspore

    class Cell(mindspore.nn.Cell):
        def construct(self, x, weight, offsets, places, ids):
            same = jumar.mindspore.reduce_sum(weight[None], 0)
            return model(x, same, offsets, places, ids)

    monkeypatch.chdir(tmp_path)
    with jumar.backend(BACKEND):
        mindspore.export(
            Cell(), *map(mindspore.Tensor, INPUTS), file_name="m", file_format="MINDIR"
        )
    loading = """
import jumar.mindspore, mindspore
graph = mindspore.nn.GraphCell(mindspore.load("m.mindir"))
def run(arrays):
    return [t.asnumpy() for t in graph(*map(mindspore.Tensor, arrays))]
"""
    assert_runs_in_a_new_process(loading, tmp_path)


@pytest.mark.host_memory
@pytest.mark.parametrize(
    ("place", "dtype", "message"),
    [
        (0, torch.int32, "mixed: x must be one of float32, float16, bfloat16, float64, got int32"),
        (1, torch.float16, "mixed: weight must be float32, got float16"),
        (2, torch.uint8, "mixed: offsets must be int8, got uint8"),
        (3, torch.int64, "mixed: places must be int32, got int64"),
        (4, torch.float64, "mixed: ids must be int64, got float64"),
    ],
)
def test_a_wrong_dtype_is_refused(place, dtype, message):
    tensors = list(map(torch.tensor, INPUTS))
    tensors[place] = tensors[place].to(dtype)
    with jumar.backend("sim"), pytest.raises(TypeError, match=re.escape(message)):
        model(*tensors)


@pytest.mark.host_memory
@pytest.mark.parametrize("dtype", ["int8", "int32", "int64"])
@pytest.mark.parametrize("framework", ["reference", "torch", "mindspore"])
def test_each_front_end_rounds_and_saturates_alike(framework, dtype):
    arrays, limits = importlib.import_module(f"jumar.{framework}._arrays"), np.iinfo(dtype)
    convert = {"torch": to_torch, "mindspore": to_mindspore}.get(framework, np.asarray)
    for values, expected in (
        (np.float32([0.5, 1.5, -2.5, 2.6, np.nan]), [0, 2, -2, 3, 0]),
        (np.float32([limits.max, np.inf, limits.min, -1e30]), [limits.max] * 2 + [limits.min] * 2),
        (np.int64([2**63 - 1, -(2**63), 7]), [limits.max, limits.min, 7]),
    ):
        found = arrays.as_integers(convert(values), dtype)
        assert_same(
            [found if framework == "reference" else to_numpy(found)], [np.array(expected, dtype)]
        )


@pytest.mark.host_memory
def test_what_a_mindir_file_holds_of_an_operator_does_not_move():
    custom = mixed._declaration.custom
    assert custom.text == (
        "mixed : rows n, n, n, k, k : rows n, rows n, 1 n, k, k : step : scale : "
        "T float32 int8 int32 int64 T int8 float32 int32 int64 : 2 : 1"
    )
    assert custom.identity == 186023195156486

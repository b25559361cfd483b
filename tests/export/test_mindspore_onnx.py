"""MindSpore's exporter writes standard nodes, or raises with the cure."""

import math
from itertools import accumulate

import mindspore
import numpy as np
import onnx
import pytest
from mindspore import Tensor, nn

import jumar
from tests.export.files import CASES, batch_axes, check_cases, node_types, run
from tests.support.mindspore_calls import Call, from_numpy, in_mode
from tests.swap.test_mindspore_swap import Llama, randn

pytestmark = pytest.mark.usefixtures("mindspore_directory")


def export(cell, inputs, are_batched):
    names = [f"input_{k}" for k in range(len(inputs))]
    axes = {name: {0: "batch"} for name, is_so in zip(names, are_batched, strict=True) if is_so}
    mindspore.onnx.export(cell, *inputs, file_name="cell", input_names=names, dynamic_axes=axes)
    return "cell.onnx"


class Calls(nn.Cell):
    def __init__(self, cases):
        super().__init__()
        self.calls = nn.CellList([Call(case) for case in cases])
        self.bounds = tuple(accumulate((len(case.tensors) for case in cases), initial=0))

    def construct(self, *tensors):
        results = ()
        for k in range(len(self.calls)):
            found = self.calls[k](*tensors[self.bounds[k] : self.bounds[k + 1]])
            results += found if isinstance(found, tuple) else (found,)
        return results


@pytest.mark.slow
def test_every_operator_with_every_option():
    cases = [case for case in CASES if case.name != "cross_entropy"]
    inputs = [from_numpy(array) for case in cases for array in case.inputs()[0]]
    are_batched = [is_so for case in cases for is_so in batch_axes(case)]
    path = export(Calls(cases), inputs, are_batched)
    # The exporter gives each output the example's shape, which misleads the runtime's planner.
    model = onnx.load(path)
    for output in model.graph.output:
        for size in output.type.tensor_type.shape.dim:
            size.Clear()
    onnx.save(model, path)
    check_cases(path, cases)


def test_the_loss_is_refused_and_leaves_no_file(tmp_path):
    case = next(case for case in CASES if case.name == "cross_entropy")
    inputs = list(map(from_numpy, case.inputs()[0]))
    with pytest.raises(RuntimeError, match=r"no nodes for cross_entropy\. Cure"):
        mindspore.onnx.export(Call(case), *inputs, file_name=str(tmp_path / "loss"))
    assert not list(tmp_path.iterdir())


class Gelu(nn.Cell):
    def construct(self, x):
        return jumar.mindspore.gelu(x)


def test_the_series_for_erf_is_as_good_as_float32():
    x = np.linspace(-12, 12, 2401, dtype=np.float32)
    exact = x * np.array([math.erfc(-float(value) / math.sqrt(2)) / 2 for value in x])
    (y,) = run(export(Gelu(), [Tensor(x)], [False]), x)
    assert (np.abs(y - exact) <= 4e-7 * np.abs(x)).all()


def swapped_cell():
    layers = nn.Dense(16, 16), nn.LayerNorm((16,)), nn.GELU(), nn.Dense(16, 16), Llama()
    cell = nn.SequentialCell(*layers, jumar.mindspore.LayerNormGELU((16,)))
    assert len(jumar.swap(cell).swapped) == 2
    return cell


def test_a_swapped_cell_at_two_batch_sizes():
    cell = swapped_cell()
    path = export(cell, [randn(2, 16)], [True])
    node_types(path)
    for x in (randn(2, 16), randn(7, 16)):
        np.testing.assert_allclose(run(path, x.asnumpy())[0], cell(x).asnumpy(), 2e-5, 2e-5)


def test_the_older_function_and_a_graph_afterwards():
    cell, x = swapped_cell(), randn(2, 16)
    mindspore.export(cell, x, file_name="./older", file_format="ONNX")
    with in_mode("graph", cell), jumar.record() as launches:
        y = cell(x).asnumpy()
    assert [launch.backend for launch in launches] == ["cpu"] * 3
    np.testing.assert_allclose(run("older.onnx", x.asnumpy())[0], y, 2e-5, 2e-5)

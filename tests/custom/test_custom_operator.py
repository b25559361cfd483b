"""A user's operator in each framework. The suites of the NPU run this too."""

import contextlib
import re

import numpy as np
import pytest
import torch

import jumar
import jumar.numpy as jnp
from tests.custom.weighted import weighted
from tests.support.environments import FRAMEWORK_ON_DEVICE

X, WEIGHT = (
    np.random.default_rng(k).standard_normal(s, np.float32) for k, s in enumerate([(5, 9), 9])
)
NUMBERS = {"times": 3, "negate": True, "shift": 0.25}
Y = X * WEIGHT - 0.75
TORCH_DEVICE = "npu" if FRAMEWORK_ON_DEVICE else "cpu"


@contextlib.contextmanager
def on_its_kernel(launch_count=None):
    with jumar.backend("auto" if FRAMEWORK_ON_DEVICE else "sim"), jumar.record() as launches:
        yield
    assert {(each.op, each.backend) for each in launches} == {
        ("weighted", "ascend" if FRAMEWORK_ON_DEVICE else "sim")
    }
    assert launch_count in (None, len(launches))


def assert_right(y, largest, dx=WEIGHT, dweight=None):
    np.testing.assert_allclose(y, Y, 1e-6)
    np.testing.assert_allclose(largest, Y.max(1), 1e-6)
    np.testing.assert_allclose(dx, np.broadcast_to(WEIGHT, dx.shape), 1e-6)
    if dweight is not None:
        np.testing.assert_allclose(dweight, X.sum(0), 1e-5)


def test_in_numpy():
    assert_right(*weighted(X, WEIGHT, **NUMBERS))
    with on_its_kernel(1):
        results = weighted(jnp.asarray(X), jnp.asarray(WEIGHT), 0.25, 3, True)
    assert_right(*(result.numpy() for result in results))


@pytest.mark.parametrize("compiled", [False, True])
def test_in_torch(compiled):
    x = torch.tensor(X.T.copy()).to(TORCH_DEVICE).T.requires_grad_()
    weight = torch.tensor(WEIGHT).to(TORCH_DEVICE).requires_grad_()

    def model(x, weight):
        return weighted(x, weight=weight, **NUMBERS)

    if compiled:
        model = torch.compile(model, backend="aot_eager", fullgraph=True, dynamic=True)
    with on_its_kernel(2):
        y, largest = model(x, weight)
        gradients = torch.autograd.grad(y.sum(), (x, weight))
    assert_right(*(t.detach().cpu().numpy() for t in (y, largest, *gradients)))


@pytest.mark.usefixtures("mindspore_directory")
@pytest.mark.parametrize("mode", ["pynative", "graph", "dynamic"])
def test_in_mindspore(mode):
    import mindspore

    def model(x, weight):
        return weighted(x, weight, 0.25, negate=True, times=3)

    def step(x, weight):
        y, largest = model(x, weight)
        differentiate = mindspore.ops.GradOperation(get_all=True, sens_param=True)(model)
        return y, largest, *differentiate(x, weight, (y * 0 + 1, largest * 0))

    if mode != "pynative":
        step = mindspore.jit(step, dynamic=int(mode == "dynamic"))
    with on_its_kernel():
        if mode == "dynamic":
            step(mindspore.Tensor(X[:2]), mindspore.Tensor(WEIGHT))
        results = [t.asnumpy() for t in step(mindspore.Tensor(X), mindspore.Tensor(WEIGHT))]
    assert_right(*results)


@pytest.mark.host_memory
def test_elsewhere_the_formula_runs():
    x, weight = torch.tensor(X), torch.tensor(WEIGHT)
    with jumar.record() as launches:
        assert_right(*(t.numpy() for t in weighted(x, weight, **NUMBERS)))
        assert_right(*(t.numpy() for t in weighted(jnp.asarray(X), jnp.asarray(WEIGHT), **NUMBERS)))
        with jumar.backend("sim"):
            assert weighted(x.double(), weight.double())[0].dtype == torch.float64
    assert [launch.backend for launch in launches] == ["reference"] * 3
    with jumar.backend("sim"):
        assert [t.shape for t in weighted(x[:0], weight)] == [(0, 9), (0,)]


@pytest.mark.host_memory
@pytest.mark.usefixtures("mindspore_directory")
def test_a_mindspore_graph_reads_a_formula_that_has_defaults():
    import mindspore

    def model(x, weight):
        return weighted(x, weight, 0.25, 3, True)

    with jumar.backend("reference"):
        results = mindspore.jit(model)(mindspore.Tensor(X), mindspore.Tensor(WEIGHT))
    assert_right(*(result.asnumpy() for result in results))


@pytest.mark.host_memory
def test_export():
    class Model(torch.nn.Module):
        def forward(self, x, weight):
            return weighted(x, weight, **NUMBERS)

    inputs = torch.tensor(X), torch.tensor(WEIGHT)
    program = torch.export.export(Model(), inputs).module()
    with on_its_kernel(1):
        assert_right(*(t.numpy() for t in program(*inputs)))


@pytest.mark.host_memory
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("x, w[:4]", ValueError, "weighted: weight must have the axes (n) with n = 9, got (4,)"),
        ("x, x", ValueError, "weighted: weight must have the axes (n) with n = 9, got (5, 9)"),
        ("x, w.half()", TypeError, "weighted: weight must be float32, as x is, got float16"),
        ("x", TypeError, "weighted: weight must be a torch.Tensor, got NoneType"),
        ("x, w, times=0.5", TypeError, "weighted: times must be an int, got 0.5"),
        ("x, w, times=2**62", ValueError, "weighted: times must be below 2**62"),
        ("x, w, 1.0, shift=1.0", TypeError, "weighted takes x, weight, shift, times, negate, each"),
        ("x, w, scale=1.0", TypeError, "weighted takes x, weight, shift"),
        ("*[w.repeat(5000)] * 2", ValueError, "weighted refuses the call: n must be at most 40000"),
    ],
)
def test_bad_calls(call, error, message):
    names = {"weighted": weighted, "x": torch.tensor(X), "w": torch.tensor(WEIGHT)}
    with jumar.backend("sim"), pytest.raises(error, match=re.escape(message)):
        eval(f"weighted({call})", names)


@pytest.mark.host_memory
@pytest.mark.parametrize(
    ("formula", "shapes", "error", "message"),
    [
        ("weighted(arrays, x)", None, ValueError, "has already declared weighted"),
        ("absent(arrays, x)", None, FileNotFoundError, "absent_kernel.h"),
        ("Bad(arrays, x)", None, ValueError, "Bad: its name must be"),
        ("f(arrays)", None, TypeError, "f: the formula must take `arrays`, 1 to 16 tensors"),
        ("f(arrays, *xs)", None, TypeError, "only plain parameters, got *xs"),
        ("f(arrays, x, bias=None)", None, TypeError, "bias must default to a bool, an int or a"),
        ("f(arrays, x, backend=1)", None, ValueError, "a parameter cannot be called backend"),
        ("f(arrays, x)", "n", ValueError, "f: shapes must be like '... n, n -> ... n'"),
        ("f(arrays, x)", "n -> m", ValueError, "the axis m in a result and in no input"),
        ("f(arrays, x)", "... ... -> ...", ValueError, "with ... at most once"),
        ("f(arrays, x)", "n, n -> n", ValueError, "shapes must have 1 inputs"),
        ("f(arrays, x)", "n -> n" + ", n" * 16, ValueError, "and 1 to 16 results"),
    ],
)
def test_bad_declarations(formula, shapes, error, message):
    names, folder = {}, weighted._declaration.custom.folder
    exec(f"def {formula}: pass", names)
    with pytest.raises(error, match=re.escape(message)):
        jumar.operator(folder, shapes=shapes)(names[formula.split("(")[0]])


@pytest.mark.host_memory
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"dtypes": "T"}, ValueError, "f: dtypes must be like 'T, float32 -> int8'"),
        ({"dtypes": "T -> uint8"}, ValueError, "int32, int64, int8, got 'uint8'"),
        ({"dtypes": "int8 -> T"}, ValueError, "has T in a result and in no input"),
        ({"dtypes": "T, T -> T"}, ValueError, "dtypes must have 1 inputs"),
        ({"dtypes": "T -> T, T", "shapes": "n -> n"}, ValueError, "the same number of results"),
        ({"dtypes": ["T", "T"]}, TypeError, "shapes and dtypes must be strings"),
        ({"launches": 0}, ValueError, "launches must be an int from 1 to 16, got 0"),
        ({"workspace": 1024}, TypeError, "workspace must be True or False, got 1024"),
        ({"adapt_inputs": 1}, TypeError, "adapt_inputs must be functions"),
    ],
)
def test_bad_options(options, error, message):
    def f(arrays, x):
        return x

    with pytest.raises(error, match=re.escape(message)):
        jumar.operator(".", **options)(f)

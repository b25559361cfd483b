from contextlib import contextmanager

import mindspore
import numpy as np
import pytest
from mindspore import Tensor, nn, ops

import jumar
from jumar._operators import OPERATORS
from jumar.mindspore import layer_norm, layer_norm_gelu, reduce_sum
from jumar.reference._arrays import cast
from tests.support.calls import NORMS, as_tuple, judge_arrays
from tests.support.environments import FRAMEWORK_ON_DEVICE
from tests.support.families import cases_of

mindspore.set_device("Ascend" if FRAMEWORK_ON_DEVICE == "mindspore" else "CPU")

every_mode = pytest.mark.parametrize(
    "mode", ["pynative", "graph", pytest.param("jit", marks=pytest.mark.slow)]
)
pynative_and_slow_graph = pytest.mark.parametrize(
    "mode", ["pynative", pytest.param("graph", marks=pytest.mark.slow)]
)


def from_numpy(array):
    if array.dtype == np.int64:
        return Tensor(array)
    return Tensor(np.asarray(array, np.float32)).astype(getattr(mindspore, array.dtype.name))


def to_numpy(tensor):
    return cast(tensor.astype(mindspore.float32).asnumpy(), str(tensor.dtype).lower())


class _Jitted(nn.Cell):
    def __init__(self, inner):
        super().__init__(auto_prefix=False)
        self.inner = inner

    @mindspore.jit
    def construct(self, *inputs):
        return self.inner(*inputs)


@contextmanager
def in_mode(mode, cell):
    """Gives the cell, to be run in "pynative", "graph" or "jit"."""
    mindspore.set_context(mode=mindspore.GRAPH_MODE if mode == "graph" else mindspore.PYNATIVE_MODE)
    try:
        yield _Jitted(cell) if mode == "jit" else cell
    finally:
        mindspore.set_context(mode=mindspore.PYNATIVE_MODE)


def with_gradients(cell, tensors, dy):
    gradients = ops.GradOperation(get_all=True, sens_param=True)(cell)
    return *as_tuple(cell(*tensors)), *gradients(*tensors, dy)


def check(case, cell, rows=...):
    """Judges the cell beside torch, and returns the operators that ran."""
    arrays, dys = case.inputs()
    arrays = [a if t.is_parameter else a[rows] for t, a in zip(case.tensors, arrays, strict=True)]
    dys = tuple(dy[rows] for dy in dys)
    given = tuple(map(from_numpy, dys))
    with jumar.record() as launches:
        results = with_gradients(
            cell, list(map(from_numpy, arrays)), given if given[1:] else given[0]
        )
    results = *results[: len(dys)], *case.differentiable(results[len(dys) :])
    judge_arrays(case, arrays, dys, list(map(to_numpy, results)))
    return {(launch.op, launch.variant.split("/")[0]) for launch in launches}


class Call(nn.Cell):
    """The case's function, of the tensors that are present."""

    def __init__(self, case):
        super().__init__()
        self.function = getattr(jumar.mindspore, case.operator.function_name)
        self.names = tuple(tensor.name for tensor in case.tensors)
        self.keywords = case.keywords_in(mindspore) | dict(case.operator.unreduced_by)

    def construct(self, *tensors):
        named = {self.names[k]: tensors[k] for k in range(len(self.names))}
        return self.function(**named, **self.keywords)


def cases_with_every_option(shape, dtype):
    """Leaves out the operators that have no backward kernel."""
    names = [name for name, operator in OPERATORS.items() if operator.backward_kernel]
    # MindSpore has no channels-last tensors.
    return [case for case in cases_of(names, shape, dtype) if "channels_last" not in case.keywords]


class Norm(nn.Cell):
    def __init__(self, flavour, width):
        super().__init__()
        self.approximate, self.width = NORMS[flavour][1].get("approximate"), width

    def construct(self, x, weight, bias):
        if self.approximate is None:
            return layer_norm(x, self.width, weight, bias)
        return layer_norm_gelu(x, [self.width], weight, bias, approximate=self.approximate)


class Sum(nn.Cell):
    def __init__(self, dim, keepdim=False, dtype=None):
        super().__init__()
        self.dim, self.keepdim, self.out_dtype = dim, keepdim, dtype

    def construct(self, x):
        return reduce_sum(x, self.dim, self.keepdim, dtype=self.out_dtype)

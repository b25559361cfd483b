from contextlib import contextmanager

import mindspore
import numpy as np
from mindspore import Tensor, nn, ops

import jumar
from environments import FRAMEWORK_ON_DEVICE
from jumar.mindspore import layer_norm, layer_norm_gelu, reduce_sum
from jumar.reference._arrays import cast
from support import NORMS, assert_accurate, to_torch, torch_own, truths
from support import to_numpy as torch_to_numpy
from support import with_gradients as torch_with_gradients

mindspore.set_device("Ascend" if FRAMEWORK_ON_DEVICE == "mindspore" else "CPU")


def from_numpy(array):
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
    return cell(*tensors), *ops.GradOperation(get_all=True, sens_param=True)(cell)(*tensors, dy)


def check(case, cell, rows=...):
    """Judges the cell beside torch, and returns the operators that ran."""
    (x, *parameters), dy = case.inputs()
    arrays, dy, name = (x[rows], *parameters), dy[rows], case.operator.name
    with jumar.record() as launches:
        results = with_gradients(cell, list(map(from_numpy, arrays)), from_numpy(dy))
    baselines = torch_with_gradients(
        lambda *args: torch_own(name, *args, **case.keywords),
        list(map(to_torch, arrays)),
        to_torch(dy),
    )
    expected = truths(name, arrays, dy, **case.keywords)
    for result, truth, baseline in zip(results, expected, baselines, strict=True):
        result, baseline = to_numpy(result), torch_to_numpy(baseline)
        assert result.dtype == baseline.dtype
        assert_accurate(result, truth, baseline)
    return {(launch.op, launch.variant.split("/")[0]) for launch in launches}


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

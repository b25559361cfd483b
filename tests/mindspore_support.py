from contextlib import contextmanager

import mindspore
import numpy as np
from mindspore import Tensor, nn

from jumar.reference._arrays import cast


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

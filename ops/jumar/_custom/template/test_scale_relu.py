"""Holds the kernel to the formula. A framework that is not installed is skipped."""

import unittest
from importlib.util import find_spec

import numpy as np

import jumar
import jumar.numpy as jnp
from scale_relu import scale_relu

# One element, a tail that fills no block, and several tiles on every core.
SHAPES = [(1,), (3, 7), (300, 4097)]


def example(shape: tuple[int, ...], dtype: str = "float32") -> np.ndarray:
    return np.random.default_rng(0).standard_normal(shape).astype(dtype)


class KernelTest(unittest.TestCase):
    def test_on_the_simulator(self) -> None:
        for shape in SHAPES:
            for dtype, tolerance in (("float32", 1e-6), ("float16", 1e-3)):
                x = example(shape, dtype)
                with self.subTest(shape=shape, dtype=dtype):
                    with jumar.backend("sim"), jumar.record() as launches:
                        y = scale_relu(jnp.asarray(x, device="cpu"), -0.5)
                    assert [launch.backend for launch in launches] == ["sim"]
                    # On NumPy's arrays it is the formula, in float64.
                    np.testing.assert_allclose(y.numpy(), scale_relu(x, -0.5), rtol=tolerance)

    @unittest.skipUnless(find_spec("torch"), "needs torch")
    def test_from_torch(self) -> None:
        import torch

        x, found = torch.from_numpy(example((3, 7))).requires_grad_(), {}
        for backend in ("sim", "reference"):
            with jumar.backend(backend):
                y = scale_relu(x, scale=3.0)
            found[backend] = y, torch.autograd.grad(y, x, torch.ones_like(y))
        torch.testing.assert_close(found["sim"], found["reference"])

    @unittest.skipUnless(find_spec("mindspore"), "needs MindSpore")
    def test_from_mindspore(self) -> None:
        import mindspore

        x = example((3, 7))
        with jumar.backend("sim"):
            y = scale_relu(mindspore.Tensor(x), scale=3.0)
        np.testing.assert_allclose(y.asnumpy(), scale_relu(x, scale=3.0), rtol=1e-6)

"""Holds the kernel to the formula, whatever its arguments. A missing framework is skipped."""

import subprocess
import sys
import unittest
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import jumar
from scale_relu import scale_relu as OPERATOR

# There is an array for each tensor. The first has this shape, and the numbers keep their defaults.
INPUTS = OPERATOR.example_inputs((3, 64))


def as_tuple(results: Any) -> tuple[Any, ...]:
    return results if isinstance(results, tuple) else (results,)


def assert_near_the_formula(results: list[np.ndarray], launches: list[Any]) -> None:
    assert {launch.backend for launch in launches} == {"sim"}
    # On NumPy's arrays it is the formula, in float64.
    for result, exact in zip(results, as_tuple(OPERATOR(*INPUTS)), strict=True):
        assert result.dtype == exact.dtype
        if exact.dtype.kind == "i":
            tolerance = 1  # A tie may round either way.
        else:
            tolerance = max(1e-4, 4 * np.finfo(exact.dtype).eps) * np.abs(exact).max()
        np.testing.assert_allclose(result.astype(float), exact, rtol=0, atol=tolerance)


class KernelTest(unittest.TestCase):
    def test_every_check(self) -> None:
        """This tries several shapes, each dtype, extreme values and the gradient."""
        declaration = Path(__file__).with_name("scale_relu.py")
        command = [sys.executable, "-m", "jumar", "check", declaration, "--device", "cpu"]
        outcome = subprocess.run(command, capture_output=True, text=True, check=False)
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr

    @unittest.skipUnless(find_spec("torch"), "needs torch")
    def test_from_torch(self) -> None:
        import torch

        with jumar.backend("sim"), jumar.record() as launches:
            results = as_tuple(OPERATOR(*map(torch.from_numpy, INPUTS)))
        assert_near_the_formula([result.numpy() for result in results], launches)

    @unittest.skipUnless(find_spec("mindspore"), "needs MindSpore")
    def test_from_mindspore(self) -> None:
        import mindspore

        with jumar.backend("sim"), jumar.record() as launches:
            results = as_tuple(OPERATOR(*map(mindspore.Tensor, INPUTS)))
        assert_near_the_formula([result.asnumpy() for result in results], launches)

"""Runs torch's own OpInfo samples and reference inputs for `group_norm`, with gradients.

python -m tests.operators.opinfo_group_norm
"""

import sys
import unittest
from importlib.util import find_spec

import torch

import jumar
from jumar.torch import group_norm
from tests.support.calls import TORCH_DTYPES, with_gradients

# torch's library needs this package only for the base class of its own tests.
if find_spec("expecttest") is None:
    sys.modules["expecttest"] = unittest

from torch.testing._internal.common_methods_invocations import op_db

(INFO,) = (info for info in op_db if info.name == "nn.functional.group_norm")
# Each is the largest error, as a share of the terms that make up a result.
TOLERANCES = {torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}


def check(sample, dtype, backend):
    keywords = dict(sample.kwargs)
    tensors = sample.input, keywords.pop("weight", None), keywords.pop("bias", None)
    dy = torch.randn(sample.input.shape, dtype=dtype)

    def call(function):
        return lambda x, weight, bias: function(x, *sample.args, weight, bias, **keywords)

    def exactly(x, groups, weight, bias, **others):
        # torch has no gradient for a bias without a weight.
        return INFO.op(
            x, groups, x.new_ones(x.shape[1]) if weight is None else weight, bias, **others
        )

    with jumar.backend("sim" if backend == "sim" else "auto"), jumar.record() as launches:
        results = with_gradients(call(group_norm), tensors, (dy,))
    assert [launch.backend for launch in launches] == [backend] * 2, launches
    wide = [None if tensor is None else tensor.double() for tensor in tensors]
    truths = with_gradients(call(exactly), wide, (dy.double(),))
    for result, truth in zip(results, truths, strict=True):
        assert result.dtype == dtype
        if not sample.input.numel():  # torch gives NaN for some of these empty sums.
            truth = torch.zeros_like(truth)
        size = max(1.0, float(truth.detach().abs().max())) if truth.numel() else 1.0
        torch.testing.assert_close(result.double(), truth, rtol=0, atol=TOLERANCES[dtype] * size)


def main():
    for backend in ("cpu", "sim"):
        count = 0
        for dtype in TORCH_DTYPES:
            for sample in (*INFO.sample_inputs("cpu", dtype), *INFO.reference_inputs("cpu", dtype)):
                check(sample, dtype, backend)
                count += 1
        print(f"{backend}: {count} samples pass")


if __name__ == "__main__":
    main()

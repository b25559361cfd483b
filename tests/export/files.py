"""Reads and runs exported files."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime

import jumar
from jumar._operators import OPERATORS
from tests.support.calls import as_tuple
from tests.support.families import cases_of

# Each is exported with this shape, and then also run with another batch.
# An ONNX tensor has no layout.
CASES = [c for c in cases_of(OPERATORS, (2, 4, 16), "float32") if "channels_last" not in c.keywords]


def with_batch(case, batch):
    return replace(case, shape=(batch, *case.shape[1:]))


def has_batch_axis(case):
    """Says whether the case is the same call when its first axis changes."""
    return with_batch(case, 5).keywords == case.keywords


def batch_axes(case):
    """Says for each tensor whether its first axis is the batch."""
    other = with_batch(case, 5) if has_batch_axis(case) else case
    return [a.shape != b.shape for a, b in zip(case.specs, other.specs, strict=True)]


def node_types(path):
    model = onnx.load(path)
    onnx.checker.check_model(model)
    assert {node.domain for node in model.graph.node} <= {"", "ai.onnx"}
    assert not model.functions
    return [node.op_type for node in model.graph.node]


def run(path, *arrays):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {i.name: a for i, a in zip(session.get_inputs(), arrays, strict=True)})


def check_cases(path, cases):
    """The file takes the tensors of all the cases, and gives all their results."""
    node_types(path)
    for batch in (2, 5):
        sized = [with_batch(case, batch) if has_batch_axis(case) else case for case in cases]
        inputs = [case.inputs(seed=batch)[0] for case in sized]
        found = iter(run(path, *(array for arrays in inputs for array in arrays)))
        for case, arrays in zip(sized, inputs, strict=True):
            function = case.function_in(jumar.reference)
            for expected in as_tuple(function(**case.named(arrays), **case.keywords)):
                result = next(found)
                assert (result.shape, result.dtype) == (expected.shape, expected.dtype), case
                np.testing.assert_allclose(result, expected, 2e-5, 2e-5, err_msg=str(case))
        assert next(found, None) is None

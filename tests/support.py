"""What the tests share: running a case in torch, and judging the results."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import jumar
import jumar.torch
from jumar._accuracy import judge
from jumar._operators import OPERATORS
from jumar.reference._arrays import cast
from jumar.reference._oracle import dtype_name, exact, exact_gradients

ROOT = Path(__file__).parent.parent
DTYPES = ("float32", "float16", "bfloat16")
TORCH_DTYPES = tuple(getattr(torch, name) for name in DTYPES)
NORMS = {
    "layer_norm": ("layer_norm", {}),
    "erf": ("layer_norm_gelu", {"approximate": "none"}),
    "tanh": ("layer_norm_gelu", {"approximate": "tanh"}),
}


def to_torch(array):
    return torch.tensor(np.asarray(array, np.float32), dtype=getattr(torch, array.dtype.name))


def to_numpy(tensor):
    if tensor is None:
        return None
    return cast(tensor.detach().double().numpy(), str(tensor.dtype).removeprefix("torch."))


def norm(flavour):
    name, options = NORMS[flavour]
    return lambda *args, **kwargs: getattr(jumar.torch, name)(*args, **kwargs, **options)


def torch_own(name, x, weight=None, bias=None, **keywords):
    """torch's result. It has few mixed types, so those are computed in float32 and rounded."""
    if name == "reduce_sum":
        return torch.sum(x, **keywords)
    approximate = keywords.pop("approximate", "none")
    inputs = x, weight, bias
    if any(t is not None and t.dtype != x.dtype for t in inputs):
        inputs = [None if t is None else t.float() for t in inputs]
    y = functional.layer_norm(inputs[0], weight=inputs[1], bias=inputs[2], **keywords)
    if name == "layer_norm_gelu":
        y = functional.gelu(y, approximate=approximate)
    return y.to(x.dtype)


def with_gradients(function, tensors, dy):
    """The result, and the gradient of each tensor that is present."""
    leaves = [None if t is None else t.detach().requires_grad_() for t in tensors]
    y = function(*leaves)
    return y, *torch.autograd.grad(y, [t for t in leaves if t is not None], dy)


def assert_accurate(result, truth, baseline, what="the result"):
    verdict = judge(result, truth, baseline)
    assert verdict.fault is None, f"{what} {verdict.fault}"


def truths(name, arrays, dy, **keywords):
    """The exact result, and the exact gradient of each array that is present."""
    operator = OPERATORS[name]
    values = tuple(keywords.get(a.name, a.default) for a in operator.attributes)
    attributes = operator.parse(values, dtype_name)
    gradients = exact_gradients(operator, dy, arrays, attributes)
    return exact(operator, arrays, attributes), *(g for g in gradients if g is not None)


def check_call(name, tensors, dy, **keywords):
    """Judges our result and gradients beside torch's, and returns the launches."""
    names = [tensor.name for tensor in OPERATORS[name].tensors]

    def ours(*args):
        return getattr(jumar.torch, name)(**dict(zip(names, args, strict=True)), **keywords)

    with jumar.record() as launches:
        results = with_gradients(ours, tensors, dy)
    baselines = with_gradients(lambda *args: torch_own(name, *args, **keywords), tensors, dy)
    expected = truths(name, tuple(map(to_numpy, tensors)), to_numpy(dy), **keywords)
    labels = ["y", *(f"d{n}" for n, t in zip(names, tensors, strict=True) if t is not None)]
    for label, result, truth, baseline in zip(labels, results, expected, baselines, strict=True):
        assert result.dtype == baseline.dtype
        assert_accurate(to_numpy(result), truth, to_numpy(baseline), label)
    return launches


def check_case(case, **input_options):
    arrays, dy = case.inputs(**input_options)
    return check_call(
        case.operator.name, list(map(to_torch, arrays)), to_torch(dy), **case.keywords
    )


def ran(launches):
    return [(launch.op, launch.backend, launch.variant) for launch in launches]


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=600, **options)

"""What the tests share: running a case in torch, and judging the results."""

from functools import partial

import numpy as np
import torch

import jumar
import jumar.torch
from jumar._operators import OPERATORS
from jumar._tools.peers import torch_baseline
from jumar._verify.cases import Case
from jumar.reference import _oracle
from jumar.reference._arrays import cast
from jumar.reference._oracle import exact, exact_gradients
from jumar.torch import _tensors
from tests.support.baseline import judge

DTYPES = ("float32", "float16", "bfloat16")
TORCH_DTYPES = tuple(getattr(torch, name) for name in DTYPES)
NORMS = {
    "layer_norm": ("layer_norm", {}),
    "erf": ("layer_norm_gelu", {"approximate": "none"}),
    "tanh": ("layer_norm_gelu", {"approximate": "tanh"}),
}


def to_torch(array):
    if array.dtype == np.int64:
        return torch.from_numpy(array)
    return torch.tensor(np.asarray(array, np.float32), dtype=getattr(torch, array.dtype.name))


def to_numpy(tensor):
    if tensor is None:
        return None
    return cast(tensor.detach().double().numpy(), str(tensor.dtype).removeprefix("torch."))


def norm(flavour):
    name, options = NORMS[flavour]
    return lambda *args, **kwargs: getattr(jumar.torch, name)(*args, **kwargs, **options)


def repeated(pattern, shape, dtype=torch.float32):
    return torch.tensor(pattern, dtype=dtype).repeat(shape[0], shape[1] // len(pattern))


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def through_add(name):
    """The plain norm `name`, as its add form with a residual of zeros."""
    function = getattr(jumar.torch, f"add_{name}")
    return lambda x, *args, **kwargs: function(x, torch.zeros_like(x), *args, **kwargs)[0]


def through_columns(function):
    """A norm of a matrix's rows, as the channels-first norm of its transpose."""
    return lambda x, *args, **kwargs: function(x.T.contiguous(), *args, **kwargs, begin_dim=0).T


def forms_of(name):
    """The ways to the same result that take different code."""
    plain = getattr(jumar.torch, name)
    return {"plain": plain, "add": through_add(name), "columns": through_columns(plain)}


def with_gradients(function, tensors, dys):
    """The results, and the gradient of each tensor that is present."""
    leaves = [None if t is None else t.detach().requires_grad_() for t in tensors]
    results = as_tuple(function(*leaves))
    return *results, *torch.autograd.grad(results, [t for t in leaves if t is not None], dys)


def named(name, tensors):
    """A dict as it is, or else the tensors by their names in the function's signature."""
    if isinstance(tensors, dict):
        return tensors
    names = [tensor.name for tensor in OPERATORS[name].tensors if not tensor.keyword_only]
    return dict(zip(names, tensors, strict=True))


def differentiable(name, tensors):
    """Picks from a dict the tensors that get a gradient, which labels and tables do not."""
    roles = {tensor.name: tensor.role for tensor in OPERATORS[name].tensors}
    return {n: t for n, t in tensors.items() if t is not None and roles[n].is_differentiable}


def results_of(function, name, tensors, dys, **keywords):
    """`with_gradients`, for a function that takes Jumar's keyword arguments."""
    tensors = named(name, tensors)
    varied = differentiable(name, tensors)

    def call(*leaves):
        return function(**tensors | dict(zip(varied, leaves, strict=True)), **keywords)

    return with_gradients(call, list(varied.values()), dys)


def function_of(name, front_end=jumar.torch):
    """Returns the public function that runs the operator, with no reduction after it."""
    return Case(OPERATORS[name], (), "").function_in(front_end)


def ours(name, tensors, dys, **keywords):
    return results_of(function_of(name), name, tensors, dys, **keywords)


def theirs(name, tensors, dys, **keywords):
    return results_of(partial(torch_baseline, name), name, tensors, dys, **keywords)


def assert_all_equal(results, expected):
    """Compares two sequences of tensors exactly. They must have one length, and not be empty."""
    pairs = list(zip(results, expected, strict=True))
    assert pairs
    for result, value in pairs:
        assert torch.equal(result, value)


def assert_accurate(result, truth, baseline, what="the result"):
    verdict = judge(result, truth, baseline)
    assert verdict.fault is None, f"{what} {verdict.fault}"


def truths(name, arrays, dys, **keywords):
    """The exact results, and the exact gradient of each array that is present."""
    operator, arrays = OPERATORS[name], named(name, arrays)
    values = tuple(keywords.get(a.name, a.default) for a in operator.attributes)
    attributes = operator.parse(values, lambda v: _tensors.dtype_name(v) or _oracle.dtype_name(v))
    names = [tensor.name for tensor in operator.tensors]
    placed = tuple(map(arrays.get, names))
    gradients = exact_gradients(operator, as_tuple(dys), placed, attributes)
    in_order = [gradients[names.index(n)] for n in differentiable(name, arrays)]
    return *exact(operator, placed, attributes), *in_order


def check_call(name, tensors, dys, **keywords):
    """Judges our results and gradients beside torch's, and returns the launches."""
    tensors, dys = named(name, tensors), as_tuple(dys)
    with jumar.record() as launches:
        results = ours(name, tensors, dys, **keywords)
    baselines = theirs(name, tensors, dys, **keywords)
    arrays = {n: to_numpy(t) for n, t in tensors.items()}
    expected = truths(name, arrays, tuple(map(to_numpy, dys)), **keywords)
    labels = [*["y", "sum"][: len(dys)], *(f"d{n}" for n in differentiable(name, tensors))]
    for label, result, truth, baseline in zip(labels, results, expected, baselines, strict=True):
        assert result.dtype == baseline.dtype
        assert_accurate(to_numpy(result), truth, to_numpy(baseline), label)
    return launches


def case_in_torch(case, **input_options):
    arrays, dys = case.inputs(**input_options)
    return case.named(list(map(to_torch, arrays))), tuple(map(to_torch, dys))


def check_case(case, **input_options):
    tensors, dys = case_in_torch(case, **input_options)
    return check_call(case.operator.name, tensors, dys, **case.keywords_in(torch))


def judge_arrays(case, arrays, dys, results, has_gradients=True):
    """Judges results and then gradients that were computed outside torch, beside torch's."""
    name = case.operator.name
    tensors = case.named(list(map(to_torch, arrays)))
    baselines = theirs(name, tensors, tuple(map(to_torch, dys)), **case.keywords_in(torch))
    expected = truths(name, case.named(arrays), dys, **case.keywords)
    if not has_gradients:
        expected, baselines = expected[: len(dys)], baselines[: len(dys)]
    for result, truth, baseline in zip(results, expected, map(to_numpy, baselines), strict=True):
        assert result.dtype == baseline.dtype
        assert_accurate(result, truth, baseline)


def ran(launches):
    return [(launch.op, launch.backend, launch.variant) for launch in launches]

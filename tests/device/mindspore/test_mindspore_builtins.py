"""CANN's own operators as `jumar sim` computes them, reached through MindSpore.

Each case is an expression. Its value and its gradients are compared with torch's on the CPU.
"""

import importlib.util
import re
import sys

import mindspore
import numpy as np
import pytest
import torch
from mindspore import Parameter, Tensor, mint, nn

from tests.support.calls import as_tuple
from tests.support.mindspore_calls import in_mode, pynative_and_slow_graph

pytestmark = pytest.mark.usefixtures("mindspore_directory")

_random = np.random.default_rng(0)
_SHAPES = {"x": (2, 3, 4), "y": (2, 3, 4), "row": (4,), "bias": (4,), "m": (5, 4), "n": (5, 4)}
VARIABLES = {name: _random.standard_normal(shape, np.float32) for name, shape in _SHAPES.items()}
VARIABLES |= {
    "positive": _random.uniform(0.5, 2, (3, 4)).astype(np.float32),
    "tenths": np.float32([0.1, 0.2, 0.3]),
    "mask": _random.random((3, 4)) < 0.5,
    "ids": np.int64([[4, 0, 4], [1, 4, 2]]),
    "places": np.int64([[[3, 0], [1, 1]], [[2, 3], [0, 2]]]),
    "labels": np.int64([3, 0, 1, 1, 2]),
    "pair": np.int64([1, 0]),
    "weights": np.float32([0.5, 1, 2, 3]),
}
CONSTANTS = ("weights", "tenths")

# These read the same in mint and in torch. `lib` is either, and `F` is its nn.functional.
MINT = [
    *(f"lib.{f}(x)" for f in ("neg", "abs", "sign", "floor", "exp", "sin", "cos", "erf", "erfc")),
    *(f"lib.{f}(positive)" for f in ("reciprocal", "sqrt", "rsqrt", "log", "square")),
    *(f"lib.{f}(x, positive)" for f in ("mul", "div", "maximum", "minimum")),
    *(f"lib.{f}(x, row, alpha=3), lib.{f}(x, 2.5)" for f in ("add", "sub")),
    *(f"lib.{f}(tenths, 0.2), lib.{f}(x, row)" for f in ("eq", "ne", "lt", "le", "gt", "ge")),
    "x * 3, x / 3, 1 - x, positive**1.5, 2**x, positive**row, ids // 2",
    "lib.div(ids - 3, 2, rounding_mode='floor'), lib.div(ids - 3, ids + 2, rounding_mode='trunc')",
    "lib.pow(2.0, x)",
    "lib.round(x * 3), lib.round(weights * 5), lib.round(x, decimals=1)",
    "lib.isfinite(lib.log(tenths - 0.15)), lib.logical_not(mask)",
    "lib.logical_and(mask, x > 0), lib.logical_or(mask, x > 0)",
    "lib.clamp(x, -0.5, 0.7), lib.clamp(x, min=0.1), lib.clamp(x, max=weights)",
    "lib.where(mask, x, y), x.masked_fill(mask, -7.0)",
    "lib.tril(x), lib.triu(x, 1), lib.tril(m, -2)",
    "x + lib.arange(1, 9, 2) + lib.ones((3, 1)) + lib.zeros((4,)) + lib.full((4,), 2.5)",
    *(f"F.{f}(x)" for f in ("relu", "tanh", "sigmoid", "silu", "gelu")),
    "F.gelu(x, approximate='tanh')",
    "F.softmax(x, 1), F.softmax(x * 30, -1), F.log_softmax(x, 0)",
    "lib.sum(x), lib.sum(x, (0, -1)), lib.mean(x), lib.mean(x, 1, True)",
    "lib.all(mask, 0), lib.any(mask, 1), lib.any(mask), lib.all(mask)",
    "lib.max(x), lib.min(x), lib.max(x, 1)[0], lib.max(x, 1)[1], lib.argmax(ids, 1)",
    "lib.amax(x, (0, 2)), lib.amin(x, 1)",
    "lib.norm(x), lib.norm(x, 1.0, 1), lib.linalg.vector_norm(x, 3.0, -1)",
    "lib.matmul(x, m.T), lib.matmul(x, row), lib.matmul(row, m.T), lib.mm(m.T, n)",
    "lib.bmm(x, lib.transpose(y, 1, 2))",
    "lib.baddbmm(row, lib.transpose(x, 1, 2), y, beta=2, alpha=3)",
    "F.linear(x, positive, tenths), F.linear(m, positive, tenths), F.linear(x, m)",
    "lib.permute(x, (2, 0, 1)) * 2, lib.broadcast_to(row, (3, 4)) * 2",
    "lib.cat((x, y[:, :2]), 1), lib.stack((x, y), -1), lib.stack((m, n))",
    "lib.split(x, 2, -1) + lib.split(x, 3, -1) + lib.split(y, (1, 2), 1) + lib.chunk(m, 2)",
    "x[1], x[:, 1:], x[..., ::2], x[:, -1, None], lib.narrow(x, 2, 1, 2)",
    "lib.tile(x, (2, 1, 2, 3)), F.pad(x, (1, 2, -1, 1), value=0.5)",
    "F.embedding(ids, m), F.embedding(ids, n, padding_idx=1, scale_grad_by_freq=True)",
    "lib.index_select(x, 1, pair), lib.gather(x, 2, places), F.one_hot(ids, 6)",
    "lib.scatter_add(x, 2, places, y[:, :2, :2])",
    "lib.scatter(x, 1, places[:, :1] // 2, y[:, :1, :2])",
    "m[ids], x[:, pair], x[pair, :, pair - 2], x[:, pair, pair]",
    "F.layer_norm(x, (4,), row, bias), F.layer_norm(y, (3, 4), eps=0.5)",
    *(f"F.mse_loss(x, y, reduction='{r}')" for r in ("none", "mean", "sum")),
    *(
        f"F.{f}(m, labels, weights, ignore_index=1, reduction='{r}')"
        for f in ("nll_loss", "cross_entropy")
        for r in ("none", "mean", "sum")
    ),
    "F.cross_entropy(m, labels), F.cross_entropy(n, labels, weights, label_smoothing=0.2)",
    "F.cross_entropy(lib.transpose(x, 1, 2), ids // 2)",
]
# MindSpore's older spellings, each with torch's.
OPS = {
    "ops.addn((x, y, x))": "2 * x + y",
    "ops.gelu(x), ops.gelu(x, 'tanh')": "F.gelu(x), F.gelu(x, approximate='tanh')",
    "ops.softmax(x, 1), ops.log_softmax(x, 1)": "F.softmax(x, 1), F.log_softmax(x, 1)",
    "ops.mean(x, 1), x.sum(), ops.square(x)": "x.mean(1), x.sum(), x * x",
    "ops.max(x, 1)[0], ops.amax(x, 1), ops.argmax(x, 1)": "x.amax(1), x.amax(1), x.argmax(1)",
    "ops.bias_add(x, tenths), ops.bias_add(m, row)": "x + tenths[:, None], m + row",
    "ops.matmul(x, m.T), ops.BatchMatMul(False, True)(x, y)": "x @ m.T, x @ y.mT",
    "ops.transpose(x, (2, 0, 1)), ops.tile(x, (1, 2, 1))": "x.permute(2, 0, 1), x.tile(1, 2, 1)",
    "ops.concat((x, y), 1), ops.stack((x, y), 1)": "lib.cat((x, y), 1), lib.stack((x, y), 1)",
    "ops.split(x, 2, -1) + ops.unstack(y, 1)": "x.split(2, -1) + y.unbind(1)",
    "ops.slice(x, (0, 1, 1), (2, 2, -1))": "x[:, 1:, 1:]",
    "ops.strided_slice(x, (1, 2, 0), (2, 0, 4), (1, -1, 3))": "x[1:, 1:, ::3].flip(1)",
    "ops.strided_slice(x, (0, 0, -2), (0, 0, -1), (1, 1, 1), 0, 0, 1, 2, 4)": "x[..., None, -2]",
    "ops.gather(m, ids, 0), ops.gather(x, pair, 2)": "m[ids], x[:, :, pair]",
    "ops.gather_elements(x, 2, places[:, :1].tile((1, 3, 1)))": "x.gather(2, places[:, [0] * 3])",
    "ops.one_hot(labels, 4), ops.one_hot(ids, 5, axis=0)": (
        "F.one_hot(labels), F.one_hot(ids).permute(2, 0, 1)"
    ),
    "ops.masked_fill(x, mask, 2.0), ops.select(x > 0, x, y)": (
        "x.masked_fill(mask, 2), x.where(x > 0, y)"
    ),
    "ops.tril(x), ops.triu(x, 1), ops.ones_like(x), ops.zeros_like(x), ops.full((2,), 3.0)": (
        "x.tril(), x.triu(1), x * 0 + 1, x * 0, lib.full((2,), 3.0)"
    ),
    "ops.arange(4) + ops.ones((4,)) + ops.zeros((4,)) + x": "lib.arange(1, 5) + x",
    # This operator's gradient ignores epsilon, as CANN's does.
    "ops.LayerNorm(2, 2, 1e-9)(x, row, bias)[0]": "F.layer_norm(x, (4,), row, bias, 1e-9)",
    "ops.LayerNorm(1, 2, 1e-9)(x, row, bias)[0]": "F.layer_norm(x, (3, 4), eps=1e-9) * row + bias",
    "ops.LayerNorm(0, 0, 0.1)(tenths, tenths, tenths)[0]": (
        "F.layer_norm(tenths, (3,), tenths, tenths, 0.1)"
    ),
    "ops.reciprocal(positive), ops.RealDiv()(x, positive)": "1 / positive, x / positive",
    "ops.gather_nd(x, places[0, 1:]), ops.identity(y)": "x[1:, 1], y",
    "ops.rms_norm(x, row, 0.1)[0]": "F.rms_norm(x, (4,), row, 0.1)",
    "ops.mse_loss(x, y), ops.mse_loss(x, y, 'sum')": "F.mse_loss(x, y), (x - y).square().sum()",
    "ops.cross_entropy(m, labels, weights, 1)": (
        "F.cross_entropy(m, labels, weights, ignore_index=1)"
    ),
    "ops.NLLLoss('sum')(m, labels, weights)[0]": "F.nll_loss(m, labels, weights, reduction='sum')",
    "nn.SoftmaxCrossEntropyWithLogits(True)(m, labels)": (
        "F.cross_entropy(m, labels, reduction='none')"
    ),
    "nn.SoftmaxCrossEntropyWithLogits(True, 'mean')(m, labels)": "F.cross_entropy(m, labels)",
}

_SOURCE = """from mindspore import mint as lib, nn, ops
from mindspore.mint.nn import functional as F

class Expression(nn.Cell):
    def construct(self, {names}):
        return {expression}
"""


def cell_of(expression, names, folder):
    """The graph compiler reads a Cell's source from its file."""
    path = folder / "expression.py"
    path.write_text(_SOURCE.format(names=", ".join(names), expression=expression))
    spec = importlib.util.spec_from_file_location(folder.name, path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.Expression()


class Weighted(nn.Cell):
    """Gives a Cell's results, after a weighted sum of them to differentiate."""

    def __init__(self, inner, weights):
        super().__init__()
        self.inner, self.weights = inner, weights

    def construct(self, *inputs):
        results = self.inner(*inputs)
        results = results if isinstance(results, tuple) else (results,)
        total = 0
        for k, weight in self.weights:
            total = total + (results[k] * weight).sum()
        return total


def assert_close(ours, theirs):
    assert ours.shape == theirs.shape
    np.testing.assert_allclose(ours.asnumpy(), theirs.detach().numpy(), rtol=2e-5, atol=2e-5)


@pynative_and_slow_graph
@pytest.mark.parametrize("expression", [*MINT, *OPS])
def test_values_and_gradients(expression, mode, tmp_path):
    names = [name for name in VARIABLES if re.search(rf"\b{name}\b", expression)]
    twins = {name: torch.tensor(VARIABLES[name]) for name in names}
    varied = [name for name in names if twins[name].is_floating_point() and name not in CONSTANTS]
    for name in varied:
        twins[name].requires_grad_()
    scope = {"lib": torch, "F": torch.nn.functional, **twins}
    expected = as_tuple(eval(OPS.get(expression, expression), scope))
    dys = {k: torch.randn(y.shape) for k, y in enumerate(expected) if y.requires_grad}

    tensors = [Tensor(VARIABLES[name]) for name in names]
    with in_mode(mode, cell_of(expression, names, tmp_path)) as cell:
        for ours, theirs in zip(as_tuple(cell(*tensors)), expected, strict=True):
            assert_close(ours, theirs)
        if dys:
            sum((expected[k] * dy).sum() for k, dy in dys.items()).backward()
            weighted = Weighted(cell, tuple((k, Tensor(dy.numpy())) for k, dy in dys.items()))
            gradients = mindspore.grad(weighted, tuple(map(names.index, varied)))(*tensors)
            for ours, name in zip(as_tuple(gradients), varied, strict=True):
                assert_close(ours, twins[name].grad)


def test_operators_in_place():
    def update(x, row, mask):
        x = x.add_(row, alpha=2).add_(1.5).sub_(row, alpha=3).sub_(0.25)
        x = x.mul_(row).mul_(3.0).div_(row + 9).div_(2.0).masked_fill_(mask, 0.5)
        x[0, 0].fill_(row[1])
        x[1, 0].fill_(4.0)
        x[1, 1, :2].zero_()
        x[:, 2, 1:] = row[:3]
        return x

    arrays = [VARIABLES[name] for name in ("x", "row", "mask")]
    assert_close(update(*(Tensor(a.copy()) for a in arrays)), update(*map(torch.tensor, arrays)))


@pytest.mark.parametrize("mode", ["pynative", "graph"])
@pytest.mark.parametrize("layer", [nn.Dropout, mint.nn.Dropout], ids=["nn", "mint"])
def test_dropout_drops_its_share_anew_at_each_call_and_so_does_its_gradient(layer, mode):
    x = Tensor(np.full((50, 81), 3, np.float32))
    with in_mode(mode, layer(p=0.25).set_train()) as cell:
        function = mindspore.value_and_grad(cell)
        (y, dx), (again, _) = function(x), function(x)
    y, dx, again = y.asnumpy(), dx.asnumpy(), again.asnumpy()
    assert set(y.ravel()) == {0, 4}
    # Each share may be off by five standard deviations.
    assert (y == 0).mean() == pytest.approx(0.25, abs=0.035)
    assert (y != again).mean() == pytest.approx(2 * 0.25 * 0.75, abs=0.04)
    np.testing.assert_allclose(dx * 3, y, rtol=1e-6)


def test_random_numbers_have_their_distribution_and_follow_the_seed():
    def draw():
        return mint.rand(4000).asnumpy(), mint.randn(4000).asnumpy()

    mindspore.manual_seed(1)
    (uniform, normal), later = draw(), draw()
    mindspore.manual_seed(1)
    assert np.array_equal(draw(), (uniform, normal))
    assert not np.array_equal(later, (uniform, normal))
    np.testing.assert_allclose(np.quantile(uniform, [0, 0.25, 1]), [0, 0.25, 1], atol=0.035)
    np.testing.assert_allclose(np.quantile(normal, [0.1587, 0.5, 0.8413]), [-1, 0, 1], atol=0.12)


@pytest.mark.parametrize("value", [1.0, np.inf, -np.inf, np.nan])
def test_amp_finds_an_overflow(value):
    gradients = Tensor(np.float32([1, value])), Tensor(np.float16([2, 3]))
    assert bool(mindspore.amp.all_finite(gradients)) == np.isfinite(value)


OPTIMIZERS = {
    "Adam": (lambda p: nn.Adam(p, 0.1), lambda p: torch.optim.Adam(p, 0.1)),
    "mint Adam": (lambda p: mint.optim.Adam(p, 0.1), lambda p: torch.optim.Adam(p, 0.1)),
    "mint AdamW": (
        lambda p: mint.optim.AdamW(p, 0.1, (0.8, 0.5), 0.01, 0.3, True, maximize=True),
        lambda p: torch.optim.AdamW(p, 0.1, (0.8, 0.5), 0.01, 0.3, True, maximize=True),
    ),
}


@pynative_and_slow_graph
@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizers(name, mode):
    ours, theirs = Parameter(Tensor(VARIABLES["m"].copy()), "m"), torch.tensor(VARIABLES["m"])
    twin = OPTIMIZERS[name][1]([theirs])
    with in_mode(mode, OPTIMIZERS[name][0]([ours])) as optimizer:
        for _ in range(4):
            theirs.grad = torch.randn(theirs.shape)
            optimizer((Tensor(theirs.grad.numpy()),))
            twin.step()
    assert_close(ours, theirs)


@pytest.mark.parametrize("mode", ["pynative", "graph"])
@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ("lib.cumsum(x, 0)", "Cumsum"),  # an aclnn operator
        ("ops.lgamma(x)", "Lgamma"),  # an aclop operator
        ("ops.unique(x.reshape(-1))[0]", "Unique"),  # one whose shape depends on its data
        ("ops.max_pool3d(x.reshape(1, 1, 2, 3, 4), 2)", "MaxPool3D"),  # one with lists
    ],
)
def test_a_missing_operator_is_named(expression, name, mode, tmp_path, capfd):
    with (
        in_mode(mode, cell_of(expression, ["x"], tmp_path)) as cell,
        pytest.raises(RuntimeError, match=name) as caught,
    ):
        cell(Tensor(VARIABLES["x"])).asnumpy()
    # For an aclop operator, MindSpore logs the runtime's message and raises one of its own.
    (missing,) = set(re.findall(r"jumar sim: (.*)", str(caught.value) + capfd.readouterr().err))
    assert re.fullmatch(rf"the built-in operator {name}\w* is not simulated", missing)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("F.embedding(ids + 1, m)", "aclnnEmbedding: index 5 is out of range for a size of 5"),
        ("F.nll_loss(m, ids[0, :1].tile((5,)))", "aclnnNLLLoss: index 4 is out of range"),
        ("ids * 2**30 * 2**30", r"arithmetic on integers from 2\^53 up is not simulated"),
    ],
)
def test_bad_values_are_a_fault_of_the_device(expression, message, tmp_path):
    cell = cell_of(expression, ["ids", "m"], tmp_path)
    result = cell(Tensor(VARIABLES["ids"]), Tensor(VARIABLES["m"]))
    with pytest.raises(RuntimeError, match=message):
        result.asnumpy()

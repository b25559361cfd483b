"""An operator with integer labels, declared here and taken through every front end's formula."""

import pkgutil
from importlib import import_module

import numpy as np
import pytest

import jumar
from jumar._operators import DECLARED, Operator, Spec
from jumar._operators.arguments import Integer, Role, Tensor
from jumar._operators.call import prepare
from jumar._operators.declaration import Definition, Examples
from jumar._operators.dtypes import ABSENT, DTYPES, by_code
from jumar._operators.registry import BUILT_IN
from jumar._verify.accuracy import judge_bound
from jumar._verify.cases import Case
from jumar._verify.checks import truths_of
from jumar.reference import _oracle

# float32 cannot tell this from the next integer, so a label that is cast gives a wrong result.
IGNORED = 2**24


def formula(arrays, logits, labels, ignore_index):
    loss = arrays.log(arrays.total(arrays.exp(logits), (1,), False))
    return arrays.where(labels != ignore_index, loss, loss * 0)


def gradient(arrays, dloss, logits, labels, ignore_index):
    terms = arrays.exp(logits)
    dloss = arrays.where(labels != ignore_index, dloss, dloss * 0).reshape(-1, 1)
    return dloss * terms / arrays.total(terms, (1,), True), None


LOSS = Operator(
    name="masked_log_sum_exp",
    arguments=(Tensor("logits"), Tensor("labels", Role.INDEX), Integer("ignore_index", 1)),
    definition=Definition(
        formula,
        gradient,
        lambda logits, labels, **_: (Spec(labels.shape, "float32"),) * 2,
    ),
    outputs=(Tensor("loss"), Tensor("log_sum", Role.STATISTIC)),
    examples=Examples(shapes=lambda shape: {"labels": shape[:-1]}),
)

LOGITS = np.random.default_rng(0).standard_normal((3, 5)).astype(np.float16)
LABELS = np.array([2, IGNORED, IGNORED + 1])
DLOSS = np.float32([1, 2, 3])
TERMS, COUNTED = np.exp(LOGITS.astype(float)), np.array([1, 0, 1])
EXPECTED = np.log(TERMS.sum(1)) * COUNTED
EXPECTED_GRADIENT = TERMS / TERMS.sum(1, keepdims=True) * (DLOSS * COUNTED)[:, None]

each_label_dtype = pytest.mark.parametrize("dtype", ["int64", "int32"])


def assert_right(loss, dlogits):
    assert loss.dtype == np.float32
    np.testing.assert_allclose(loss, EXPECTED, rtol=1e-6)
    np.testing.assert_allclose(dlogits, EXPECTED_GRADIENT, rtol=1e-3)


@pytest.fixture
def declared(monkeypatch):
    monkeypatch.setitem(DECLARED, LOSS.key, LOSS)


@each_label_dtype
def test_labels_reach_the_oracle_as_integers(dtype, declared):
    tensors = LOGITS, LABELS.astype(dtype)
    dlogits, dlabels = _oracle.exact_gradients(LOSS, (DLOSS,), tensors, (IGNORED,))
    assert_right(_oracle.run(LOSS.key, tensors, (IGNORED,)), dlogits)
    assert dlabels is None


@each_label_dtype
def test_labels_reach_torch_as_integers(dtype):
    torch = pytest.importorskip("torch")
    from jumar.torch import _ops, _reference

    logits, labels = torch.tensor(LOGITS, requires_grad=True), torch.tensor(LABELS.astype(dtype))
    loss = _ops.compute(LOSS, (logits, labels), (IGNORED,), "reference")
    loss.backward(dloss := torch.tensor(DLOSS))
    assert_right(loss.detach().numpy(), logits.grad.numpy())
    dlogits, dlabels = _reference.gradients(LOSS, (dloss,), (logits.detach(), labels), (IGNORED,))
    assert_right(loss.detach().numpy(), dlogits.numpy())
    assert dlabels is None


@each_label_dtype
@pytest.mark.parametrize("in_graph", [False, True])
def test_labels_reach_mindspore_as_integers(dtype, in_graph, declared):
    mindspore = pytest.importorskip("mindspore")
    from jumar.mindspore._dispatch import run

    def weighted(logits, labels, dloss):
        loss = run("masked_log_sum_exp", (logits, labels), (IGNORED,))
        return (loss * dloss).sum(), loss

    step = mindspore.grad(mindspore.jit(weighted) if in_graph else weighted, has_aux=True)
    with jumar.backend("reference"):
        dlogits, (loss,) = step(*map(mindspore.Tensor, (LOGITS, LABELS.astype(dtype), DLOSS)))
    assert_right(loss.asnumpy(), dlogits.asnumpy())


def test_each_role_has_its_own_dtypes():
    def prepared(logits, labels):
        return prepare(LOSS, (Spec((3, 5), logits), Spec((3,), labels)), (1,))

    assert prepared("bfloat16", "int64").uses_kernel("auto", "cpu")
    assert not prepared("float64", "int64").uses_kernel("auto", "cpu")
    with pytest.raises(TypeError, match="exp: labels must be one of int64, int32, got float32"):
        prepared("float32", "float32")
    with pytest.raises(TypeError, match="exp: logits must be one of float32, "):
        prepared("int64", "int64")


def test_examples_draw_labels_in_range_and_judge_no_gradient_of_them():
    case = Case(LOSS, (200, 5), "float32")
    (logits, labels), dys = case.inputs()
    assert (labels.dtype, labels.shape, set(labels)) == (np.int64, (200,), set(range(5)))
    truths = truths_of(case, (logits, labels), dys)
    assert list(truths) == ["loss", "dlogits"]
    loss = np.log(np.exp(logits).sum(1))
    assert judge_bound(loss * (labels != 1), truths["loss"]).fault is None
    assert judge_bound(loss, truths["loss"]).fault


def test_the_default_shape_rule_wants_one_shape_and_dtype():
    product = Operator("product", (Tensor("a"), Tensor("b")), Definition(lambda _, a, b: a * b))
    a = Spec((2, 3), "float16")
    assert prepare(product, (a, a), ()).outputs == (a,)
    with pytest.raises(ValueError, match=r"product: b must have the shape of a, \(2, 3\), got"):
        prepare(product, (a, Spec((3,), "float16")), ())
    with pytest.raises(TypeError, match="product: b must be float16, as a is, got float32"):
        prepare(product, (a, Spec((2, 3), "float32")), ())


def test_the_table_of_dtypes_has_the_released_codes_and_the_right_sizes():
    names = by_code(str)
    assert names[:5] == ("float32", "float16", "bfloat16", None, "int32")
    assert names.index(None) == ABSENT
    assert all(row.bytes * 8 == int(row.name.removeprefix(row.kind)) for row in DTYPES)


def test_the_registry_lists_every_file_that_declares_an_operator():
    files = pkgutil.iter_modules(jumar._operators.__path__, "jumar._operators.")
    values = [value for file in files for value in vars(import_module(file.name)).values()]
    assert {value for value in values if isinstance(value, Operator)} == set(BUILT_IN.values())

"""Bad input gets the same clear error everywhere, before anything runs."""

import re

import mindspore
import numpy as np
import pytest
import torch

import jumar
import jumar.mindspore
import jumar.reference
import jumar.torch
from jumar._operators import OPERATORS
from jumar._verify.cases import Case

LIBRARIES = {
    "torch": (jumar.torch, torch.from_numpy),
    "mindspore": (jumar.mindspore, mindspore.Tensor),
    "reference": (jumar.reference, np.asarray),
}
X, ROW = np.ones((2, 4), np.float32), np.ones(4, np.float32)

BAD_CALLS = [
    ("layer_norm", (X, 5), ValueError, "x must end with normalized_shape (5,), got shape (2, 4)"),
    ("layer_norm", (X, (1, 2, 4)), ValueError, "x must end with normalized_shape (1, 2, 4)"),
    ("layer_norm", (X, 2**70), ValueError, "x must end with normalized_shape"),
    ("layer_norm", (X, ()), ValueError, "normalized_shape must have one or more sizes"),
    ("layer_norm", (X, -1), ValueError, "normalized_shape must have one or more sizes, none neg"),
    ("layer_norm", (X, 4.0), TypeError, "normalized_shape must be an int or a sequence of ints"),
    ("layer_norm", (X, None), TypeError, "normalized_shape must be an int or a sequence of ints"),
    ("layer_norm", (X, 4, ROW[:3]), ValueError, "weight must have normalized_shape (4,), got sh"),
    ("layer_norm", (X, 4, None, X), ValueError, "bias must have normalized_shape (4,), got shape"),
    ("layer_norm", (X, 4, 1.0), TypeError, "weight must be a "),
    ("layer_norm", (X, 4, ROW.astype(np.int32)), TypeError, "weight must be one of float32, "),
    ("layer_norm", (X.astype(np.int64), 4), TypeError, "x must be one of float32, float16, bf"),
    ("layer_norm", ([1.0, 2.0], 2), TypeError, "x must be a "),
    ("layer_norm", (None, 2), TypeError, "x must be a "),
    ("layer_norm", (X, 4, None, None, -1e-5), ValueError, "eps must be from 0 to the largest f"),
    ("layer_norm", (X, 4, None, None, np.nan), ValueError, "eps must be from 0 to the largest f"),
    ("layer_norm", (X, 4, None, None, 10**400), ValueError, "eps must be from 0 to the largest f"),
    ("layer_norm", (X, 4, None, None, "1"), TypeError, "eps must be a number, got '1'"),
    ("layer_norm_gelu", (X, 4, None, None, 0, "erf"), ValueError, "approximate must be 'none' or"),
    ("layer_norm_gelu", (X, 4, None, None, 0, True), ValueError, "approximate must be 'none' or"),
    ("rms_norm", (X, 4, X), ValueError, "weight must have normalized_shape (4,), got shape (2, 4)"),
    ("layer_norm", (X, 4, None, None, None), TypeError, "eps must be a number, got None"),
    ("add_rms_norm", (X, None, 4), TypeError, "residual must be a "),
    (
        "add_rms_norm",
        (X, ROW, 4),
        ValueError,
        "residual must have the shape of x, (2, 4), got (4,)",
    ),
    ("add_layer_norm", (X, X.astype(np.int32), 4), TypeError, "residual must be one of float32"),
    ("softmax", (X, 2), IndexError, "dim must be from -2 to 1 for shape (2, 4), got 2"),
    ("softmax", (X, None), TypeError, "dim must be an int, got None"),
    ("softmax", (X.astype(np.int32),), TypeError, "x must be one of float32, float16, bfloat16"),
    ("gelu", (X, "sigmoid"), ValueError, "approximate must be 'none' or 'tanh', got 'sigmoid'"),
    ("gelu", (X.astype(np.int32),), TypeError, "x must be one of float32, float16, bfloat16"),
    ("reduce_sum", (X, 2), IndexError, "dim must be from -2 to 1 for shape (2, 4), got 2"),
    ("reduce_sum", (X, -(2**70)), IndexError, "dim must be from -2 to 1"),
    ("reduce_sum", (X, (1, -1)), ValueError, "dim must name each axis once, got (1, -1)"),
    ("reduce_sum", (X, [0] * 100), ValueError, "dim must name each axis once"),
    ("reduce_sum", (X, True), TypeError, "dim must be an int or a sequence of ints, got True"),
    ("reduce_sum", (X, X), TypeError, "dim must be an int or a sequence of ints"),
    ("reduce_sum", (X, 0, "yes"), TypeError, "keepdim must be True or False, got 'yes'"),
]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("name", "args", "error", "message"), BAD_CALLS, ids=range(len(BAD_CALLS)))
def test_bad_arguments(library, name, args, error, message):
    module, tensor = LIBRARIES[library]
    args = [tensor(a) if isinstance(a, np.ndarray) else a for a in args]
    with jumar.record() as launches, pytest.raises(error, match=re.escape(f"{name}: {message}")):
        getattr(module, name)(*args)
    assert launches == []


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("name", OPERATORS)
def test_a_bad_tensor_of_any_operator_is_named(library, name):
    (module, tensor), case = LIBRARIES[library], Case(OPERATORS[name], (2, 4), "float32")
    good = case.named(list(map(tensor, case.inputs()[0])))
    _, *others = case.specs
    mistakes = [(argument, 1.0, TypeError) for argument in good]
    mistakes += [
        (argument, tensor(np.ones(7, spec.dtype)), ValueError)
        for argument, spec in zip(list(good)[1:], others, strict=True)
    ]
    for argument, value, error in mistakes:
        # Of two tensors that must have one shape, the message may blame the later one.
        message = f"{case.operator.function_name}: ({argument} must |.* the shape of {argument},)"
        with jumar.record() as launches, pytest.raises(error, match=message):
            case.function_in(module)(**good | {argument: value}, **case.keywords)
        assert launches == []


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("option", "value", "error", "message"),
    [
        ("begin_dim", 2, IndexError, "begin_dim must be from -2 to 1 for shape (2, 4), got 2"),
        ("begin_dim", -(2**70), IndexError, "begin_dim must be from -2 to 1"),
        ("begin_dim", 0, ValueError, "x must have, from axis 0 on, normalized_shape (4,), got"),
        ("begin_dim", 1.0, TypeError, "begin_dim must be an int, got 1.0"),
        ("weight_offset", np.inf, ValueError, "weight_offset must be a finite float32, got inf"),
        ("weight_offset", None, TypeError, "weight_offset must be a number, got None"),
        ("round_before_weight", 1, TypeError, "round_before_weight must be True or False, got 1"),
        ("out_dtype", 3, TypeError, "out_dtype must be a dtype or None, got 3"),
        ("out_dtype", "int32", TypeError, "out_dtype must be one of float32, float16, bfloat16"),
        ("residual", 1.0, TypeError, "residual must be a "),
    ],
)
def test_bad_options(library, option, value, error, message):
    module, tensor = LIBRARIES[library]
    if value == "int32":
        value = tensor(X.astype(value)).dtype
    with pytest.raises(error, match=re.escape(f"rms_norm: {message}")):
        module.rms_norm(tensor(X), 4, **{option: value})


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_dtype_must_be_one(library):
    module, tensor = LIBRARIES[library]
    with pytest.raises(TypeError, match="reduce_sum: dtype must be a dtype or None, got 3"):
        module.reduce_sum(tensor(X), dtype=3)


@pytest.mark.parametrize("library", LIBRARIES)
def test_numpy_scalars_and_lists_are_accepted(library):
    module, tensor = LIBRARIES[library]
    y = module.layer_norm(tensor(X), [np.int64(4)], eps=np.float32(1e-5))
    assert tuple(module.reduce_sum(y, np.int32(0)).shape) == (4,)


def test_a_scalar_has_no_axis_to_normalise():
    with pytest.raises(
        ValueError, match=r"from axis 0 on, normalized_shape \(1,\), got shape \(\)"
    ):
        jumar.torch.rms_norm(torch.tensor(1.0), 1, begin_dim=0)


def test_tensors_that_torch_cannot_lend():
    x = torch.ones(2, 4)
    with pytest.raises(ValueError, match="weight must be on cpu, as x is, got meta"):
        jumar.torch.layer_norm(x, 4, torch.ones(4, device="meta"))
    with pytest.raises(TypeError, match=r"x must be dense, got torch\.sparse_coo"):
        jumar.torch.reduce_sum(x.to_sparse())
    with pytest.raises(TypeError, match="x must be dense, got a nested tensor"):
        jumar.torch.layer_norm(torch.nested.nested_tensor([x, x[:1]], layout=torch.jagged), 4)
    x.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match="storage has been freed"):
        jumar.torch.layer_norm(x, 4)


def test_the_private_operators_check_their_arguments_too():
    x, ops = torch.ones(2, 4), torch.ops.jumar
    stats, options = torch.ones(2, 2), (0.0, None, 0.0, False, None, "auto")
    for call in [
        lambda: ops._layer_norm_forward(x, None, torch.ones(3), None, [-1], *options, 7),
        lambda: ops._layer_norm_forward(x, None, None, None, [], *options, 7),
        lambda: ops._layer_norm_forward(x, x[:1], None, None, [4], *options, 7),
        lambda: ops._layer_norm_forward(x, None, None, None, [4], *options, 0),
        lambda: ops._rms_norm_forward(x, None, None, [2, 4], 0.0, 1, *options[2:], 7),
        lambda: ops._layer_norm_backward(x, None, x, None, None, stats[:1], [4], *options, 1),
        lambda: ops._layer_norm_backward(x, None, x, None, None, stats.half(), [4], *options, 1),
        lambda: ops._layer_norm_backward(x[:1], None, x, None, None, stats, [4], *options, 1),
        lambda: ops._layer_norm_backward(x, x[:1], x, None, None, stats, [4], *options, 1),
        lambda: ops._layer_norm_backward(x, None, None, None, None, stats, [4], *options, 1),
        lambda: ops._reduce_sum_forward(x, [2], False, None, "auto", 1),
        lambda: ops._reduce_sum_forward(x, [0], False, "int8", "auto", 1),
        lambda: ops._softmax_forward(x, 2, None, "auto", 1),
        lambda: ops._softmax_backward(x[:1], x, 0, None, "auto", 1),
        lambda: ops._gelu_backward(x.half(), x, "none", "auto", 1),
    ]:
        with pytest.raises(ValueError, match=r"must|wrong|not|range|too few"):
            call()


def test_layers_refuse_an_unknown_flavour_at_once():
    for layer in (jumar.torch.LayerNormGELU, jumar.mindspore.LayerNormGELU):
        with pytest.raises(ValueError, match="approximate must be 'none' or 'tanh', got 'quick'"):
            layer((4,), approximate="quick")

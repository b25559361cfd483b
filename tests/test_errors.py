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
def test_a_dtype_must_be_one(library):
    module, tensor = LIBRARIES[library]
    with pytest.raises(TypeError, match="reduce_sum: dtype must be a dtype or None, got 3"):
        module.reduce_sum(tensor(X), dtype=3)


@pytest.mark.parametrize("library", LIBRARIES)
def test_numpy_scalars_and_lists_are_accepted(library):
    module, tensor = LIBRARIES[library]
    y = module.layer_norm(tensor(X), [np.int64(4)], eps=np.float32(1e-5))
    assert tuple(module.reduce_sum(y, np.int32(0)).shape) == (4,)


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
    stats = torch.ones(2, 2)
    for call in [
        lambda: ops._layer_norm_forward(x, torch.ones(3), None, [-1], 0.0, "auto"),
        lambda: ops._layer_norm_forward(x, None, None, [], 0.0, "auto"),
        lambda: ops._layer_norm_backward(x, x, None, None, stats[:1], [4], 0.0, "auto", 1),
        lambda: ops._layer_norm_backward(x, x, None, None, stats.half(), [4], 0.0, "auto", 1),
        lambda: ops._layer_norm_backward(x[:1], x, None, None, stats, [4], 0.0, "auto", 1),
        lambda: ops._reduce_sum_forward(x, [2], False, None, "auto"),
        lambda: ops._reduce_sum_forward(x, [0], False, "int8", "auto"),
    ]:
        with pytest.raises(ValueError, match=r"must|wrong|not|range"):
            call()


def test_layers_refuse_an_unknown_flavour_at_once():
    for layer in (jumar.torch.LayerNormGELU, jumar.mindspore.LayerNormGELU):
        with pytest.raises(ValueError, match="approximate must be 'none' or 'tanh', got 'quick'"):
            layer((4,), approximate="quick")

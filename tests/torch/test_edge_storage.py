"""Tensors whose memory does not hold their values: freed, shrunk, lazy or uninitialised."""

import ctypes
import dataclasses
import sys

import mindspore
import numpy as np
import pytest
import torch
from mindspore.common.initializer import initializer

import jumar
import jumar.mindspore
import jumar.numpy as jnp
from jumar import _core
from jumar._operators import DECLARED
from jumar._runtime.native import bind
from jumar.torch import _tensors, add_layer_norm, gelu, layer_norm, softmax
from tests.support.environments import on_device

FREED = "storage has been freed, or is too small"


def view_of_buffer(shape, offset):
    return torch.randn(offset + int(np.prod(shape)))[offset:].view(shape)


def cut(tensor, missing_bytes):
    storage = tensor.untyped_storage()
    storage.resize_(0 if missing_bytes == "all" else storage.nbytes() - missing_bytes)
    return tensor


@pytest.mark.parametrize("missing_bytes", ["all", 1])
@pytest.mark.parametrize("offset", [0, 8])
@pytest.mark.parametrize("place", range(4))
@pytest.mark.parametrize("choice", ["auto", "sim"])
def test_any_input_may_have_lost_its_storage(choice, place, offset, missing_bytes):
    tensors = [view_of_buffer(shape, offset) for shape in ((4, 8), (4, 8), (8,), (8,))]
    cut(tensors[place], missing_bytes)
    with jumar.backend(choice), pytest.raises(ValueError, match=FREED):
        add_layer_norm(*tensors[:2], 8, *tensors[2:])


@pytest.mark.parametrize("lost", ["gradient", "saved weight"])
def test_a_backward_pass_checks_too(lost):
    weight, dy = view_of_buffer((8,), 8), view_of_buffer((4, 8), 8)
    y = layer_norm(torch.randn(4, 8, requires_grad=True), 8, weight)
    cut(dy if lost == "gradient" else weight, "all")
    with pytest.raises(ValueError, match=FREED):
        y.backward(dy)


def test_a_strided_or_negated_view_is_checked_before_it_is_copied():
    for view in (torch.randn(8, 9)[:, -1], torch.randn(8, dtype=torch.cfloat).conj().imag):
        with pytest.raises(ValueError, match=FREED):
            softmax(cut(view, 4), 0)


def test_the_route_for_an_older_torch_checks_too():
    older = _core.ArrayLibrary(dataclasses.replace(_tensors.ADAPTER, exchange_api=None))
    kernel = bind(DECLARED["gelu"], ("none",)).forward
    with pytest.raises(ValueError, match=FREED):
        kernel.run(older, (cut(view_of_buffer((8,), 8), "all"),), 1, False)


def test_storage_that_has_come_back_is_read_again():
    weight, x = cut(view_of_buffer((8,), 8), "all"), torch.randn(4, 8)
    weight.untyped_storage().resize_(64)
    assert torch.equal(layer_norm(x, 8, weight.fill_(2)), 2 * layer_norm(x, 8))


@pytest.mark.parametrize("offset", [0, 8])
def test_a_lazy_tensor_of_zeros_is_zeros(offset):
    zeros, x = torch._efficientzerotensor(offset + 8)[offset:], torch.randn(8, requires_grad=True)
    assert torch.equal(layer_norm(x, 8, None, zeros), layer_norm(x, 8))
    gelu(x).backward(zeros)
    assert x.grad.tolist() == jnp.asarray(zeros, device="cpu").numpy().tolist() == [0] * 8


ON_NPU = """
import pytest, torch, torch_npu, jumar.torch
x = torch.ones(4, 8).npu().requires_grad_()
for size in (0, 60):
    weight, dy = torch.ones(16).npu()[8:], torch.ones(5, 8).npu()[1:]
    y = jumar.torch.layer_norm(x, 8, weight)
    dy.untyped_storage().resize_(size)
    with pytest.raises(ValueError, match="storage has been freed"):
        y.backward(dy)
    weight.untyped_storage().resize_(size)
    with pytest.raises(ValueError, match="storage has been freed"):
        jumar.torch.layer_norm(x, 8, weight)
"""


@pytest.mark.slow
def test_the_torch_npu_extension_checks_too():
    result = on_device(sys.executable, "-c", ON_NPU)
    assert result.returncode == 0, result.stderr


@pytest.mark.usefixtures("mindspore_directory")
def test_mindspores_tensors_without_values():
    mindspore.set_device("CPU")
    x = mindspore.Tensor(np.arange(8, dtype="float32").reshape(2, 4))
    with pytest.raises(ValueError, match="uninitialised"):
        jumar.mindspore.layer_norm(x, 4, initializer("ones", [4]))
    gradient = mindspore.ops.GradOperation(sens_param=True)
    for function in (jumar.mindspore.gelu, lambda x: jumar.mindspore.layer_norm(x, 4)):
        with pytest.raises((RuntimeError, ValueError), match="uninitiali"):
            gradient(function)(x, initializer("ones", [2, 4])).asnumpy()
    freed = x + 1
    freed.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=FREED):
        jumar.mindspore.gelu(freed)


@pytest.mark.parametrize("convert", [jnp.from_dlpack, lambda t: jnp.asarray(t, device="cpu")])
def test_a_torch_tensor_becomes_an_array(convert):
    assert convert(torch.tensor([1 + 2j]).conj().imag).numpy().tolist() == [-2]
    for missing_bytes in ("all", 1):
        with pytest.raises(ValueError, match=FREED):
            convert(cut(view_of_buffer((8,), 8), missing_bytes))
    tensor = torch.ones(4)
    array = convert(tensor)
    array += 1
    assert tensor.tolist() == [2] * 4
    with pytest.raises(RuntimeError, match="not resizable"):
        tensor.resize_(1 << 20)


@pytest.mark.parametrize("make", [list, np.array, lambda v: np.array(v, object)])
@pytest.mark.parametrize(
    ("value", "error"),
    [(np.nan, ValueError), *((v, OverflowError) for v in (np.inf, 2.0**31, -(2**31) - 1, 2**70))],
)
def test_int32_is_never_made_up(make, value, error):
    with pytest.raises(error, match="int32"):
        jnp.asarray(make([1, value]), "int32", device="cpu")


def test_what_fits_int32_is_truncated_as_in_numpy():
    array = jnp.asarray([2**31 - 0.5, -(2**31) - 0.5, -1.9], "int32", device="cpu")
    assert array.numpy().tolist() == [2**31 - 1, -(2**31), -1]
    with pytest.raises(TypeError, match="complex128 cannot become float32"):
        jnp.asarray([1j], "float32", device="cpu")


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("name", ["int32", "float32", "float16"])
def test_a_byte_order_that_is_spelled_out(name, order):
    dtype = np.dtype(name).newbyteorder(order)
    for array in (np.arange(3).astype(dtype), [0, 1, 2]):
        for asked in (None, dtype):
            assert (jnp.asarray(array, asked, device="cpu") + 1).numpy().tolist() == [1, 2, 3]
    assert (jnp.ones(2, dtype, device="cpu") + 1).numpy().tolist() == [2, 2]


def test_memory_from_ctypes_is_shared_and_read_only_memory_is_kept():
    values = (ctypes.c_int32 * 3)(0, 1, 2)
    array = jnp.asarray(np.ctypeslib.as_array(values), device="cpu")
    array += 1
    assert list(values) == [1, 2, 3]
    constant = jnp.asarray(np.frombuffer(bytes(8), "float32"), device="cpu")
    with pytest.raises(ValueError, match="read-only"):
        constant += 1
    assert constant.numpy().tolist() == [0, 0]

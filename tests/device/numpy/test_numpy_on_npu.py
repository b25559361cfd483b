"""What jumar.numpy does only on an NPU."""

import ctypes
import os

import numpy as np
import pytest

import jumar.numpy as jnp
from jumar._toolchains.ascend import acl


def free_bytes():
    free, total, hbm = ctypes.c_size_t(), ctypes.c_size_t(), 1
    assert acl.runtime().aclrtGetMemInfo(hbm, ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value


def test_ten_thousand_operations_leave_device_memory_flat():
    x, w = jnp.ones((2, 16)), jnp.ones((16, 16)) / 16

    def five_operations(x):
        return (jnp.asarray(np.ones(16, "float32")) + x @ w - x.sum(0, keepdims=True) * 0.5) / 1

    for _ in range(3):
        x = five_operations(x)
    before = free_bytes()
    for _ in range(2000):
        x = five_operations(x)
    assert free_bytes() == before
    assert x.numpy().tolist() == [[1] * 16] * 2


def test_nothing_leaves_the_device_unnoticed():
    x = jnp.ones(3)
    for leave in (np.asarray, np.array, np.from_dlpack):
        with pytest.raises(TypeError, match=r"of an array on npu:0. Cure: call .numpy\(\)"):
            leave(x)
    with pytest.raises(ValueError, match="add: b must be on npu:0, got cpu"):
        x + jnp.ones(3, device="cpu")


@pytest.mark.simulated_only  # A real machine may have only one NPU.
def test_a_second_device_and_the_threads_own():
    first, current = jnp.ones(3), ctypes.c_int32()
    jnp.set_device("npu:1")
    try:
        second = jnp.ones(3, device="npu") * 2
    finally:
        jnp.set_device("npu:0")
    acl.runtime().aclrtGetDevice(ctypes.byref(current))
    assert (second.device, current.value) == ("npu:1", 0)
    with pytest.raises(ValueError, match="must be on npu:0, got npu:1"):
        first + second
    assert (first + jnp.asarray(second, device="npu:0")).numpy().tolist() == [3, 3, 3]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_is_refused():
    x = jnp.ones(3)
    if (child := os.fork()) == 0:
        try:
            x.numpy()
        except RuntimeError as error:
            os._exit(7 * ("Cure: start it with 'spawn'" in str(error)))
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

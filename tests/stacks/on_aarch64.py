"""Uses Jumar on an emulated Arm host, under `jumar sim`.

It is one process, because under qemu each import of torch takes a minute.
"""

import copy
import mmap
import platform

import torch
import torch_npu  # noqa: F401
from torch import nn

import jumar
from jumar._tools.cli import main

assert (platform.machine(), mmap.PAGESIZE) == ("aarch64", 65536)
assert main(["check", "--device", "cpu"]) == 0

torch.manual_seed(0)
plain = nn.Sequential(nn.Linear(96, 200), nn.LayerNorm(200), nn.GELU(), nn.RMSNorm(200))
x, dy = torch.randn(33, 96), torch.randn(33, 200)


def step(model, device):
    y = model.to(device)(x.to(device))
    gradients = torch.autograd.grad(y, list(model.parameters()), dy.to(device))
    return [tensor.cpu() for tensor in (y, *gradients)]


for device, choice, backend in [
    ("cpu", "auto", "cpu"),
    ("cpu", "sim", "sim"),
    ("npu", "auto", "ascend"),
]:
    jumar.swap(swapped := copy.deepcopy(plain))
    with jumar.backend(choice), jumar.record() as launches:
        results = step(swapped, device)
    torch.testing.assert_close(results, step(plain, "cpu"), rtol=1e-4, atol=1e-4)
    assert [launch.backend for launch in launches] == [backend] * 4, launches
    assert backend != "cpu" or launches[0].variant.endswith("/neon"), launches
    print(f"A swapped model trains on the {backend} back end.")

# This output is large enough for the kernel to advise the system about its pages.
large = torch.randn(1100, 2048)
torch.testing.assert_close(jumar.torch.layer_norm(large, 2048), torch.layer_norm(large, [2048]))

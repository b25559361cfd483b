"""Runs the CUDA kernels on the host under AddressSanitizer, and on a GPU if there is one."""

from itertools import chain

import pytest
import torch

from environments import run
from native_build import build
from test_device import ACCURACY_SUITE, pytest_command

SUITE = ["device/test_cuda_strategies.py", *chain(*ACCURACY_SUITE.values())]


@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
def test_on_the_host(marks):
    runtimes = [
        run("c++", f"-print-file-name={name}").stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    result = run(
        *pytest_command([*SUITE, "device/test_cuda_on_host.py"], "cuda", marks),
        JUMAR_TEST_FRAMEWORK="cuda",
        JUMAR_TEST_CUDA_ON_HOST=build("cuda_on_host"),
        LD_PRELOAD=" ".join(runtimes),
        ASAN_OPTIONS="detect_leaks=0:alloc_dealloc_mismatch=0:malloc_context_size=0",
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu():
    command = pytest_command([*SUITE, "device/test_cuda_on_gpu.py"], "cuda", "not slow")
    result = run(*command, JUMAR_TEST_FRAMEWORK="cuda")
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]

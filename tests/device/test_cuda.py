"""Runs the CUDA kernels on the host under AddressSanitizer, and on a GPU if there is one."""

import re
from itertools import chain
from pathlib import Path

import pytest
import torch

import whole_models
from tests.device.test_device import ACCURACY_SUITE, pytest_command
from tests.support import ROOT
from tests.support.environments import run
from tests.support.native_build import build

SUITE = ["device/cuda/test_cuda_strategies.py", *chain(*ACCURACY_SUITE.values())]
SWAP = "device/cuda/test_cuda_swap.py"
# `make gpu` picks these by name, and runs them side by side.
ON_A_GPU = {"swap": SWAP, "features": "device/cuda/test_cuda_on_gpu.py"} | {
    Path(file).stem.removeprefix("test_"): file for file in SUITE
}


@pytest.mark.parametrize("marks", ["not slow", pytest.param("slow", marks=pytest.mark.slow)])
def test_on_the_host(marks):
    runtimes = [
        run("c++", f"-print-file-name={name}").stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    result = run(
        *pytest_command([*SUITE, "device/cuda/test_cuda_on_host.py", SWAP], "cuda", marks),
        JUMAR_TEST_FRAMEWORK="cuda",
        JUMAR_TEST_CUDA_ON_HOST=build("cuda_on_host"),
        LD_PRELOAD=" ".join(runtimes),
        ASAN_OPTIONS="detect_leaks=0:alloc_dealloc_mismatch=0:malloc_context_size=0",
    )
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("part", ON_A_GPU)
def test_on_a_gpu(part):
    command = pytest_command([ON_A_GPU[part]], "cuda", "not slow")
    result = run(*command, JUMAR_TEST_FRAMEWORK="cuda")
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]


def test_make_gpu_has_limited_steps_that_ask_for_no_network():
    result = run("make", "--dry-run", "--always-make", "gpu", cwd=ROOT, MAKEFLAGS=None)
    assert result.returncode == 0, result.stderr
    limited = re.findall(r"^timeout .* (\d+) make .* on-gpu-(\w+)$", result.stdout, re.MULTILINE)
    steps = ["build", "check", "swap", "models", "bench", "accuracy", "compile"]
    assert [step for seconds, step in limited if int(seconds) < 600] == steps
    installs = [line for line in result.stdout.splitlines() if "pip install" in line]
    assert installs
    assert all("--no-index" in line and "--no-build-isolation" in line for line in installs)


@pytest.mark.parametrize("name", whole_models.MODELS)
def test_the_whole_model_benchmark_needs_no_checkpoint(name, monkeypatch, capsys):
    """It runs on the host here, with one layer of each model and a short prompt."""
    config = whole_models.MODELS[name]()
    config.num_hidden_layers, config.vocab_size = 1, 1000
    monkeypatch.setitem(whole_models.MODELS, name, lambda: config)
    for constant, value in {"PROMPT_LENGTH": 8, "SECONDS": 0, "LEAST_ROUNDS": 2}.items():
        monkeypatch.setattr(whole_models, constant, value)
    monkeypatch.delattr(whole_models, "load")
    whole_models.main(["--model", name, "--random-weights", "--mode", "eager"])
    rows = capsys.readouterr().out.splitlines()[2:]
    assert [row.split(" | ")[3] for row in rows] == ["3"] * (1 if "bert" in name else 2)

"""`jumar build cuda` with the real nvcc, what that generates, and doing without it."""

import ctypes
import json
import re
import warnings
from pathlib import Path

import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx

import jumar
import jumar.torch
from jumar._toolchains.cuda import build, loading, toolkit
from jumar._tools.cli import doctor_cuda, main
from jumar._verify import acceptance
from tests.support.environments import run
from tests.support.strategy_cases import map_case

A100 = toolkit.Gpu(0, "NVIDIA A100", (8, 0))
# A kernel for each operator's pass, strategy and alignment.
KERNEL_COUNT = 88


@pytest.fixture(scope="module")
def folder():
    result = run("jumar", "build", "cuda", "--json")
    assert result.returncode == 0, result.stderr
    return Path(json.loads(result.stdout)["folder"])


def is_aligned(kernel):
    """The loss has one kernel for every width, which steps to each row's first aligned element."""
    if "GroupKernel" in kernel:  # It reads only a few floats for each channel.
        return False
    kinds = r"(?:HeldRows|Streamed|RotaryKernel|GatedNormKernel|GatedWeightKernel)I|PackKernel\w+E"
    return "LossKernel" in kernel or re.search(rf"(?:{kinds})Lb([01])", kernel)[1] == "1"


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_every_kernel_compiles_and_no_aligned_one_spills(folder, architecture):
    report = (folder / build.RESOURCES).read_text()
    pattern = (
        rf"entry function '(\w+)' for '{architecture}'.*?(\d+) bytes stack frame, (\d+) bytes spill"
    )
    kernels = re.findall(pattern, report, re.DOTALL)
    assert len(kernels) == KERNEL_COUNT
    assert [k for k, *in_memory in kernels if is_aligned(k) and in_memory != ["0", "0"]] == []
    assert "warning" not in report


def test_aligned_kernels_move_16_bytes_at_once_and_none_uses_atomics(folder):
    text = (folder / build.PTX).read_text()
    kernels = re.findall(r"\.entry (\w+)(.*?)^}", text, re.DOTALL | re.MULTILINE)
    assert len(kernels) == KERNEL_COUNT
    for kernel, code in kernels:
        assert bool(re.search(r"ld\.global\.nc\.v4\.[ubf]32", code)) == is_aligned(kernel), kernel
        if is_aligned(kernel) and not re.search(
            "LineSum|ParameterGradients|ChannelMoments|ChannelGradients|LossKernelILb0", kernel
        ):
            assert re.search(r"st\.global\.v4\.[ubf]32", code), kernel
    assert not re.search(r"\b(atom|red)\.", text)


def test_the_library_has_mindspores_entries_and_links_to_no_toolkit(folder):
    library = ctypes.CDLL(folder / build.LIBRARY)
    assert all(hasattr(library, f"Jumar4To3{part}") for part in ("", "InferShape", "InferType"))
    headers = run("objdump", "-p", folder / build.LIBRARY).stdout
    assert "libc.so" in headers
    assert "libcud" not in headers


@pytest.fixture
def an_a100(monkeypatch):
    monkeypatch.setattr(toolkit, "find_gpu", lambda index=0: A100)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(loading, "_libraries", {})
    monkeypatch.setattr(loading, "_notices", set())


def notices_and_back_ends():
    """Fake tensors stand in for the GPU's."""
    with warnings.catch_warnings(record=True) as notices, jumar.record() as launches:
        warnings.simplefilter("always")
        with FakeTensorMode():
            for device in ("cuda:0", "cuda:0", "cuda:1"):
                jumar.torch.layer_norm(torch.empty(4, 8, device=device), 8)
    return [str(notice.message) for notice in notices], [launch.backend for launch in launches]


def test_with_no_nvcc_there_is_one_notice_and_the_reference(an_a100, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    (notice,), back_ends = notices_and_back_ends()
    assert re.search(r"reference back end.* no nvcc in .* Cure: install", notice)
    assert back_ends == ["reference"] * 3


def test_with_the_library_a_trace_holds_the_kernels(an_a100, monkeypatch):
    monkeypatch.setattr(loading, "library", lambda device: object())
    with FakeTensorMode():
        x = torch.empty(4, 8, device="cuda:0")
    graph = make_fx(lambda x: jumar.torch.softmax(x), tracing_mode="fake")(x).graph
    assert [str(node.target) for node in graph.nodes][1:-1] == ["jumar._softmax_forward.default"]
    assert torch._C._dispatch_has_kernel_for_dispatch_key("jumar::_softmax_forward", "CUDA")


@pytest.mark.parametrize(
    ("home", "detail"), [(None, "built, but have passed no check"), ("nowhere", "There is no nvcc")]
)
def test_doctor_says_how_far_the_kernels_are(folder, an_a100, monkeypatch, home, detail):
    monkeypatch.setattr(toolkit, "find_gpu", lambda: toolkit.Gpu(0, "unchecked card", (9, 0)))
    if home:
        monkeypatch.setenv("CUDA_HOME", home)
    gpu, kernels = doctor_cuda.findings()
    assert "unchecked card" in gpu.detail
    assert kernels.detail.startswith(detail)


def test_an_old_gpu_takes_the_reference(an_a100, monkeypatch):
    monkeypatch.setattr(toolkit, "find_gpu", lambda index=0: toolkit.Gpu(index, "T4", (7, 5)))
    (notice,), back_ends = notices_and_back_ends()
    assert "The T4 has compute capability 7.5" in notice
    assert back_ends == ["reference"] * 3


def test_kernels_that_cannot_run_are_refused(folder, an_a100, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setattr(
        acceptance, "acceptance_cases", lambda *_: [map_case("gelu", (8,), "float32")]
    )
    assert main(["build", "cuda"]) == 1
    assert "fail their check on the NVIDIA A100, and are refused" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (None, "There is no nvcc in"),
        ("echo 'release 11.7, V11.7.99'", "is CUDA 11.7.99. Cure: install"),
        ("exit 1", "does not say its version"),
        ("echo 'release 12.1, V12.1.0'; echo unsupported GNU; exit 1", "ends:\nrelease 12.1"),
    ],
)
def test_a_toolkit_that_will_not_do(script, message, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "cache"))
    if script:
        (nvcc := tmp_path / "bin" / "nvcc").parent.mkdir()
        nvcc.write_text(f"#!/bin/sh\n{script}\n")
        nvcc.chmod(0o755)
    assert main(["build", "cuda", "--toolkit", str(tmp_path)]) == 2
    assert message in capsys.readouterr().err
    assert not any(path.is_dir() for path in tmp_path.glob("cache/*"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["build", "cuda", "--chip", "910B3"], "--chip is for `jumar build ascend`"),
        (["build", "ascend", "--toolkit", "."], "--toolkit is for `jumar build cuda`"),
        (["check", "--device", "cuda"], "sees no GPU 0"),
        (["bench", "--device", "cuda"], "sees no GPU"),
    ],
)
def test_commands_that_cannot_run(arguments, message, monkeypatch, capsys):
    monkeypatch.setattr(toolkit, "find_gpu", lambda index=0: None)
    assert main(arguments) == 2
    assert message in capsys.readouterr().err

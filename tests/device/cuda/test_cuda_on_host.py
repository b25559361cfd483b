"""What can be seen of the CUDA library with its kernels on the host."""

import ctypes
import json

import pytest
import torch

import jumar
from jumar._operators import OPERATORS
from jumar._runtime import build_cache
from jumar._toolchains.cuda import build, loading, toolkit
from jumar._toolchains.cuda.arrays import host_runner
from jumar._tools.cli import main
from jumar._verify.cases import Case
from jumar.mindspore import _dispatch
from jumar.torch import layer_norm
from tests.device.cuda.detour import STREAM, host_device, library
from tests.operators import test_layouts
from tests.support.calls import check_case, judge_arrays
from tests.support.mindspore_calls import Call, cases_with_every_option, check, in_mode
from tests.support.strategy_cases import map_case, norm_case, sum_case


def test_launches_go_to_torchs_stream(backend):
    layer_norm(torch.ones(2, 8), 8)
    assert host_device.last_stream == STREAM


def test_launches_go_to_the_device_that_is_named():
    case = Case(OPERATORS["gelu"], (3, 8), "float32")
    arrays, dys = case.inputs()
    judge_arrays(case, arrays, dys, host_runner(library, 3)(case, arrays, dys))
    assert host_device.current == 3


@pytest.mark.parametrize(("stride", "width"), [(2**31 + 8, 64), (2**31 + 1, 33000)])
def test_offsets_have_64_bits(backend, stride, width):
    test_layouts.test_rows_that_are_gigabytes_apart(backend, stride, width, torch.float16)


def test_columns_in_many_parts(backend, monkeypatch):
    monkeypatch.setattr(host_device, "multiprocessors", 108)

    for case in (
        map_case("softmax", (3001, 72), "float16", dim=0),
        norm_case("add", (3001, 71), ("float32", "float32"), begin_dim=0),
    ):
        assert {launch.variant.split("/")[0] for launch in check_case(case)} == {"split_columns"}


@pytest.fixture
def as_if_built_for_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(toolkit, "find_gpu", lambda index=0: toolkit.Gpu(index, "host", (8, 0)))
    folder = build.Build(toolkit.find_nvcc()).folder
    build_cache.ensure(folder, lambda new: (new / build.LIBRARY).symlink_to(library.path))


def test_jumar_check(as_if_built_for_a_gpu, capsys):
    assert main(["check", "rms_norm", "5x304", "--device", "cuda", "--json"]) == 0
    assert {row["backend"] for row in json.loads(capsys.readouterr().out)["checks"]} == {"cuda"}


@pytest.mark.slow
def test_the_first_use_checks_the_library_once(as_if_built_for_a_gpu, capsys):
    assert loading._load(0).path.resolve() == library.path
    assert main(["build", "cuda"]) == 0
    assert capsys.readouterr().err.count("checking the cuda route") == 1


@pytest.fixture
def entries_on_the_cpu_target(monkeypatch, mindspore_directory):
    """MindSpore calls the CUDA library's entries as it would on a GPU, but with no stream."""
    target = _dispatch.Target(library=str(library.path))
    monkeypatch.setattr(_dispatch, "_aot_target", lambda *_: target)


@pytest.mark.parametrize(
    "case",
    [*cases_with_every_option((20, 5, 48), "float16"), sum_case((1101, 40), 0, "float32")],
    ids=str,
)
def test_mindspores_entries(entries_on_the_cpu_target, case):
    with in_mode("pynative", Call(case)) as cell, jumar.record() as launches:
        check(case, cell)
    assert {launch.backend for launch in launches} == {"cuda"}


def test_an_entry_launches_on_the_stream_that_it_is_given():
    name = b"gelu"
    x, y = torch.tensor([0.0, 20.0, -20.0, 30.0]), torch.empty(4)
    header = (0, 1, 1, 1, 0, 0, 1, 0, len(name), *name, 0)
    shapes = [(ctypes.c_int64 * len(shape))(*shape) for shape in (header, (4,), (4,))]
    status = library.native.Jumar1To1(
        3,
        (ctypes.c_void_p * 3)(None, x.data_ptr(), y.data_ptr()),
        (ctypes.c_int * 3)(*map(len, shapes)),
        (ctypes.c_void_p * 3)(*map(ctypes.addressof, shapes)),
        (ctypes.c_char_p * 3)(*[b"float32"] * 3),
        ctypes.c_void_p(0xABC),
        None,
    )
    assert (status, y.tolist(), host_device.last_stream) == (0, [0, 20, 0, 30], 0xABC)


def test_the_gpu_target_takes_the_cuda_library(monkeypatch):
    monkeypatch.setattr(loading, "library", lambda _: library)
    assert _dispatch._aot_target("GPU", "auto") == ("GPU", str(library.path), False)
    monkeypatch.setattr(loading, "library", lambda _: None)
    assert _dispatch._aot_target("GPU", "auto") is None

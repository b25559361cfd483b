"""Device code may call only device functions. g++ cannot tell, and clang's CUDA front end can."""

import shutil
import subprocess

import pytest

from jumar._toolchains import custom_sources, sources
from jumar._tools.cli import main
from jumar._tools.cli.operators import custom_named
from tests.custom.mixed import mixed
from tests.support import ROOT

CLANG = (
    *("clang++", "-std=c++17", "-x", "cuda", "--cuda-device-only", "-nocudainc", "-nocudalib"),
    *("-fsyntax-only", "-Xclang", "-fno-cuda-host-device-constexpr", "-DJUMAR_SIM_STRICT"),
    *(f"-I{ROOT}/tests/as_cuda", f"-I{ROOT}/sim/include"),
)


def errors_in(source, *options):
    assert shutil.which(CLANG[0]), "the tests need clang"
    result = subprocess.run([*CLANG, *options, source], capture_output=True, text=True)
    return result.stderr if result.returncode else ""


@pytest.fixture
def copy(tmp_path):
    sources.copy(sources.device_sources(), tmp_path / "sources")
    return tmp_path / "sources"


def test_our_kernels(copy):
    assert errors_in(copy / "kernels/ascend/generated/launch.asc") == ""


def test_the_entries_of_our_operator_project(copy):
    entries = sorted((copy / "kernels/ascend/generated/aclnn").glob("*.cpp"))
    assert entries
    (copy / "kernels/entries.cpp").write_text("".join(path.read_text() for path in entries))
    assert errors_in(copy / "kernels/entries.cpp") == ""


def assert_its_entries_are_device_code(operator, copy):
    custom_sources.stage(operator.custom, copy)
    custom = copy / "framework/custom"
    for entry in ("launch.asc", "aclnn/entry.cpp"):
        assert errors_in(custom / entry, f"-I{copy}/own", f"-I{custom}") == ""


def test_the_kernel_of_a_new_project(copy, tmp_path):
    assert main(["new", str(tmp_path / "probed")]) == 0
    assert_its_entries_are_device_code(*custom_named(str(tmp_path / "probed/probed.py")), copy)


def test_an_operator_with_a_workspace_and_two_launches(copy):
    assert_its_entries_are_device_code(mixed._declaration, copy)


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("enter.h", "__aicore__ inline void Enter", "inline void Enter"),
        ("sum.h", "__aicore__ inline void Process", "inline void Process"),
        # A constexpr function is the host's too.
        ("enter.h", "kernel.Process();", "CeilDiv(tiling.grid.rows, 2);"),
    ],
)
def test_a_call_of_a_host_function_is_caught(copy, file, before, after):
    path = copy / "kernels/ascend" / file
    assert before in path.read_text()
    path.write_text(path.read_text().replace(before, after, 1))
    assert "__host__ function" in errors_in(copy / "kernels/ascend/generated/launch.asc")

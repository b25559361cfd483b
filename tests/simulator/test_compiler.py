"""The simulated compiler, on programs that are laid out as the vendor's samples are."""

import codecs
import runpy

import pytest

from tests.support import ROOT
from tests.support.environments import simulated

rewrite = runpy.run_path(str(ROOT / "sim/cann/compiler/launches.py"))["rewrite"]

KERNEL = """
#include "utils/debug/asc_printf.h"
struct Tiling { int count = 8; };
// The cores' values share a line of the cache, and the two instructions have no barrier.
template <class T>
__global__ __vector__ void fill(__gm__ T* out, __gm__ Tiling* tiling) {
  AscendC::InitSocState();
  AscendC::LocalTensor<T> tile = AscendC::LocalMemAllocator<>().Alloc<T>(tiling->count);
  Duplicate<T>(tile, T(block_idx), tiling->count);
  AscendC::Adds(tile, tile, T(40), tiling->count);
  AscendC::GlobalTensor<T> to;
  to.SetGlobalBuffer(out);
  to.SetValue(block_idx, tile.GetValue(0));
}
void Fill(int* out, void* tiling, void* stream) { fill<<<2, 0, stream>>>(out, (Tiling*)tiling); }
"""
HOST = """
#include <cstdio>
#include "acl/acl.h"
void Fill(int* out, void* tiling, void* stream);
int main() {
  aclrtContext context;
  aclrtStream stream;
  void *out, *tiling;
  int count = 8, values[2];
  aclInit(nullptr);
  aclrtCreateContext(&context, 0);
  aclrtCreateStream(&stream);
  aclrtMalloc(&out, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMalloc(&tiling, sizeof count, ACL_MEM_MALLOC_HUGE_FIRST);
  aclrtMemcpy(tiling, sizeof count, &count, sizeof count, ACL_MEMCPY_HOST_TO_DEVICE);
  Fill(static_cast<int*>(out), tiling, stream);
  if (aclrtSynchronizeStream(stream) != ACL_SUCCESS) return 1;
  aclrtMemcpy(values, sizeof values, out, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
  std::printf("values %d %d\\n", values[0], values[1]);
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.16)
set(CMAKE_ASC_ARCHITECTURES dav-2201)
find_package(ASC REQUIRED)
project(sample LANGUAGES ASC CXX)
add_library(kernel STATIC kernel.asc)
add_executable(demo main.cpp)
target_include_directories(demo PRIVATE $ENV{ASCEND_HOME_PATH}/include)
target_link_libraries(demo PRIVATE kernel tiling_api register platform m dl)
"""


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a sample")
    for name, text in {"kernel.asc": KERNEL, "main.cpp": HOST, "CMakeLists.txt": PROJECT}.items():
        (folder / name).write_bytes(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode())
    command = "bisheng", "main.cpp", "kernel.asc", "-o", "demo", "--npu-arch=dav-2201"
    result = simulated(*command, cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder


def test_a_direct_call_builds_a_program_that_runs_as_compiled(sample):
    result = simulated("./demo", cwd=sample)
    assert (result.stdout, result.stderr) == ("values 40 41\n", "")


@pytest.mark.parametrize(
    ("option", "fault"),
    [
        ("--strict", "kernel.asc:10: core 0: missing sync"),
        ("--check-multicore", "kernel.asc:13: core 1: stale cache"),
    ],
)
def test_more_checks_can_be_asked_for(sample, option, fault):
    result = simulated("./demo", cwd=sample, options=(option,))
    assert result.returncode == 1
    assert fault in result.stderr


def test_a_cmake_project_builds_a_program(sample):
    result = simulated(
        "sh", "-c", "cmake -B build && cmake --build build && build/demo", cwd=sample
    )
    assert result.stdout.endswith("values 40 41\n"), result.stderr


@pytest.mark.parametrize(
    "statement",
    [
        "float f = bfloat16_t{};",
        "half h = half(1) + half(1);",
        "AscendC::DataCopyExtParams p{1, n, 0, 0, 0};",
    ],
)
def test_only_a_strict_build_refuses_what_cann_is_reported_to(tmp_path, statement):
    (tmp_path / "k.asc").write_text(f"__aicore__ void f(int n) {{ {statement} }}")
    command = "bisheng --npu-arch=dav-2201 -fsyntax-only -c k.asc"
    result = simulated(
        "sh", "-c", f"{command} && echo lenient && {command} -DJUMAR_SIM_STRICT", cwd=tmp_path
    )
    assert (result.returncode, result.stdout) == (1, "lenient\n"), result.stderr


@pytest.mark.parametrize(
    ("before", "kernel"),
    [
        ("", "k"),
        ("if (a < b) ", "space::k<T, Pair<A, (1 + 2)>>"),
        ("if (a)", "::k <half> "),
        ("case 1:", "k"),
        ("else ", "table[2]"),
        ("", "(*pointer)"),
        ('puts("<<<a>>>("); auto p = make<A<B<C>>>(1); ', "k\n"),
    ],
)
def test_a_launch_is_rewritten_where_it_stands(before, kernel):
    text = rewrite(f"{before}{kernel}<<<n >> 1, 0, s>>> (x);")
    assert text.startswith(f"{before}::jumar::sim::Chevrons(n >> 1, 0, s).Of(")
    assert text.endswith(f"{{ {kernel}(jumar_sim_arguments...); }}) (x);")

"""`jumar.sim.launch`, as the author of a kernel uses it."""

import codecs
import re
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from jumar.sim import CompileError, InOut, Out, launch
from tests.support import ROOT

FILE = ROOT / "tests/native/launched.cpp"
X = np.arange(32, dtype=np.float16)


def line_of(text):
    return next(n for n, line in enumerate(FILE.read_text().splitlines(), 1) if text in line)


def scale(mode=0, x=X, y=None, offset=0.5, count=32, factors=(0, 2), **options):
    settings = {"mode": mode, "factors": factors, "inner": {"count": count}}
    y = y or Out(32, np.float16)
    return launch(FILE, x, None, y, offset, settings, kernel="scale<half>", **options)


def test_it_gives_results_and_a_profile_and_leaves_its_arguments():
    y = np.full(48, 7, np.float16)
    run = scale(x=np.repeat(X, 2).astype(">f2")[::2], y=InOut(y))
    assert run.faults == []
    np.testing.assert_array_equal(run.results[0], [*(2 * X + 0.5), *[7] * 16])
    assert (y == 7).all()
    profile = run.profile
    assert (profile.loaded_bytes, profile.stored_bytes, profile.ub_bytes) == (64, 64, 1024)
    assert profile.untimed == ()
    assert "Modelled, not measured" in str(profile)


def test_the_profile_names_what_it_cannot_time():
    assert "leaves out the time of: Tanh." in str(scale(mode=1).profile)


def test_it_runs_on_after_faults_and_lists_each_once():
    run = scale(mode=2, count=16, blocks=3)
    assert [(fault.check, fault.line) for fault in run.faults] == [
        ("missing sync", line_of("DataCopy(to, tile")),
        ("unwritten output", None),
    ]
    assert run.faults[0].file == str(FILE)
    assert "no core wrote byte 32 of y" in run.faults[1].message
    np.testing.assert_array_equal(run.results[0], [*(2 * X[:16] + 0.5), *[np.nan] * 16])


def test_garbage_that_reaches_a_result_is_a_fault():
    (fault,) = scale(mode=5, count=16).faults
    assert fault.check == "uninitialised read"
    assert "16 elements of y are garbage" in fault.message


def test_strictly_it_wants_the_barriers_that_the_compiler_would_add():
    (fault,) = scale(strict=True).faults
    assert (fault.check, fault.line, fault.core) == ("missing sync", line_of("Adds("), 0)


def test_printf_dump_tensor_and_assert(capsys):
    run = scale(mode=3)
    assert capsys.readouterr().out == (
        f"core 0 has {-(2**40)} and 0.5 at first\n"
        "DumpTensor: desc=7, core=0, data_type=half, position=UB, dump_size=3\n[0.5, 2.5, 4.5]\n"
    )
    (fault,) = run.faults
    assert fault.line == line_of("assert(unused")
    assert "finds `unused != nullptr` false: it was given 32." in fault.message
    assert run.profile is None


def test_a_crash_is_a_fault():
    (fault,) = scale(mode=4).faults
    assert (fault.check, "SIGSEGV" in fault.message) == ("crash", True)


def test_gdb_stops_in_the_kernel_and_at_a_fault():
    script = "from tests.simulator.test_launch import scale; print(scale(2, debug=True).faults)"
    commands = "print settings.inner.count\ncontinue\nbacktrace\ncontinue\n"
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=commands, text=True, cwd=ROOT, timeout=120
    )
    assert f"launched.cpp:{line_of('TPipe pipe')}\n" in output
    assert "$1 = 32" in output
    assert re.search(
        rf"#\d+ .* scaling::scale<half> [^#]*launched.cpp:{line_of('DataCopy(to')}", output
    )
    assert "missing sync" in output.splitlines()[-1]


def test_in_the_profile_cores_wait_for_each_other():
    apart, together = (
        launch(
            FILE,
            Out(64 * 8192, np.int32),
            waits,
            kernel="staggered",
            blocks=2,
            check_multicore=True,
        )
        for waits in (0, 1)
    )
    assert apart.faults == together.faults == []
    assert 1.8 < together.profile.time_us / apart.profile.time_us < 2
    assert together.profile.untimed == ("SyncAll",)


def test_the_chip_limits_the_blocks_that_can_wait():
    arguments = FILE, Out(64 * 8192, np.float32), 1
    (fault,) = launch(*arguments, kernel="staggered", blocks=41, chip="910B4").faults
    assert "the launch has 41 blocks, and only 40 can run at once" in fault.message


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"blocks": 0}, ValueError, "blocks must be from 1 to 65535, got 0"),
        ({"blocks": 1.5}, TypeError, "blocks must be an integer"),
        ({"chip": "H100"}, ValueError, "chip must be one of Ascend910B1, "),
        ({"include": ["nowhere"]}, NotADirectoryError, "nowhere is not one"),
        ({"x": [1, 2]}, TypeError, "x must be a NumPy array"),
        ({"x": 1}, ValueError, "x is an address, so it must be an array or None"),
        ({"offset": X}, ValueError, "offset must be a number"),
        ({"mode": 128}, ValueError, "mode is an integer of a type that cannot hold 128"),
        ({"count": -1}, ValueError, "inner.count is an integer of a type that cannot hold -1"),
        ({"count": 1.5}, ValueError, "cannot hold 1.5"),
        ({"count": "1"}, TypeError, "inner.count must be a number"),
        ({"factors": [1, 2, 3]}, ValueError, "factors has room for 2 of its 3 values"),
        ({"tiling": {}}, TypeError, r"takes 5 arguments \(x, unused, y, offset, settings\), got 6"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(options, error, message):
    with pytest.raises(error, match=message):
        scale(**options)


def test_a_misspelt_field_is_refused():
    with pytest.raises(ValueError, match="Settings has no field 'mood'"):
        launch(FILE, X, None, None, 0, {"mood": 1}, kernel="scale<half>")


def test_a_file_in_utf_16_is_refused_with_the_cure(tmp_path):
    (tmp_path / "k.cpp").write_text("__global__ void k() {}", encoding="utf-16")
    with pytest.raises(ValueError, match="saved as UTF-8"):
        launch(tmp_path / "k.cpp")


def test_it_must_be_told_which_kernel():
    with pytest.raises(ValueError, match="kernel must be one of scaling::scale, staggered"):
        launch(FILE)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("AscendC::PhiloxRandom();", "outside the part that Jumar's simulator supports"),
        ("AscendC::TQue<AscendC::TPosition::A1, 1> queue;", "has no cube unit"),
        ("matmul::Matmul<int> product;", "has no cube unit"),
    ],
)
def test_what_is_left_out_does_not_compile(tmp_path, body, message):
    (tmp_path / "k.cpp").write_text(
        f'#include "lib/matmul_intf.h"\n__global__ void k() {{ {body} }}'
    )
    with pytest.raises(CompileError, match=message):
        launch(tmp_path / "k.cpp")


HOST_HEADER = """
#define\tTWO\t2
constexpr int HALF_OF_THEM = TWO;
BEGIN_TILING_DATA_DEF (Range)
\tTILING_DATA_FIELD_DEF (int32_t, first);  // 第一个
END_TILING_DATA_DEF;
BEGIN_TILING_DATA_DEF(PickTiling)
  TILING_DATA_FIELD_DEF_ARR(int16_t, 2 * HALF_OF_THEM, steps)
  TILING_DATA_FIELD_DEF_STRUCT(Range, range)
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(RangeOp, Range)
REGISTER_TILING_DATA_CLASS(PickOne, PickTiling)
"""
PROJECT_KERNEL = """
#include "kernel_operator.h"
constexpr int HALF_OF_THEM = 0;
extern "C" __global__ __aicore__ void pick_one(
    GM_ADDR inputX, GM_ADDR y, GM_ADDR work, GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  AscendC::SetSysWorkspace(work);
  AscendC::GlobalTensor<DTYPE_INPUT_X> from, kept;
  AscendC::GlobalTensor<DTYPE_Y> to;
  from.SetGlobalBuffer((__gm__ DTYPE_INPUT_X*)inputX);
  kept.SetGlobalBuffer((__gm__ DTYPE_INPUT_X*)AscendC::GetUserWorkspace(work));
  to.SetGlobalBuffer((__gm__ DTYPE_Y*)y);
  kept(0) = from(data.range.first + data.steps[3]);
#if ORIG_DTYPE_INPUT_X == DT_BF16
  if (TILING_KEY_IS(7)) to(0) = AscendC::ToFloat(kept.GetValue(0));
#endif
}
"""


def test_a_kernel_of_an_operator_project_as_saved_on_windows(tmp_path):
    project = tmp_path / 'my "算子" $HOME'
    for name, content in {
        "op_host/pick_one_tiling.h": HOST_HEADER.encode("gbk"),
        "op_kernel/pick_one.cpp": codecs.BOM_UTF8 + PROJECT_KERNEL.encode(),
    }.items():
        (project / name).parent.mkdir(parents=True)
        (project / name).write_bytes(content.replace(b"\n", b"\r\n"))
    arguments = project / "op_kernel/pick_one.cpp", X.astype(ml_dtypes.bfloat16), Out((), "float32")
    tiling = {"steps": np.arange(4), "range": {"first": 10}}
    run = launch(*arguments, workspace=2, tiling=tiling, tiling_key=7)
    assert (run.faults, run.results[0].tolist()) == ([], 13)
    as_bytes = np.int16([0, 0, 0, 1]).tobytes() + np.int32(4).tobytes()
    (fault,) = launch(*arguments, tiling=as_bytes, tiling_key=7).faults
    assert "touches bytes 0 to 2 of work, which has 0" in fault.message

"""Shows that the tests can fail: plants each of these faults in a copy, and runs them.

    python -m tests.stress.planted_faults [NAME]...

The tests must first pass on the copy as it is. The exit status is 1 if they miss a fault.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pybind11

from tests.support.environments import run

ROOT = Path(__file__).resolve().parents[2]
COPY = ROOT / "build" / "planted"
# The kernels' share of `make test`, without the campaign. A run ends at the first failure, so the
# random checks, which reach the most code in a few seconds, come first.
TESTS = [
    "tests/verify/test_bounds.py::test_our_kernels_pass_random_checks",
    *(f"tests/operators/test_{name}.py" for name in ("strategies", "softmax", "rms_norm")),
    *(f"tests/operators/test_{name}.py" for name in ("numerics", "dtypes")),
    "tests/numpy/test_numpy.py",
    *(f"tests/operators/test_{name}.py" for name in ("layouts", "properties", "determinism")),
    "tests/tools/test_tuning.py",
    "tests/operators/test_tiling.py",
]

# The file, its right text, and the wrong one.
FAULTS = {
    "no barrier after a widening": (
        "kernels/ascend/vector.h",
        "  VectorBarrier();\n  return spare;",
        "  return spare;",
    ),
    "no barrier after a fold of strips": (
        "kernels/ascend/matrix.h",
        "VectorBarrier();\n      column = whole",
        "column = whole",
    ),
    "no barrier before starting over": (
        "kernels/ascend/norm_forward.h",
        "AscendC::PipeBarrier<PIPE_ALL>();",
        "",
    ),
    "no wait before a scalar read": (
        "kernels/ascend/norm_forward.h",
        "Synchronise<AscendC::HardEvent::V_S>();",
        "",
    ),
    "a queue that does not wait": (
        "kernels/ascend/queue.h",
        "AscendC::WaitFlag<kFilled>(first_id_ + oldest_);",
        "",
    ),
    "a buffer that is never freed": (
        "kernels/ascend/norm_backward.h",
        "memory_.late_input.Free();",
        "",
    ),
    "float16 is truncated": (
        "kernels/ascend/vector.h",
        "<half>(), src, kToNearest",
        "<half>(), src, AscendC::RoundMode::CAST_TRUNC",
    ),
    "bfloat16 ties go away from zero": (
        "kernels/ascend/vector.h",
        "<BFloat16>(), src, kToNearest",
        "<BFloat16>(), src, AscendC::RoundMode::CAST_ROUND",
    ),
    "a row's tail is summed short": (
        "kernels/ascend/matrix.h",
        "{shape.rows, (shape.columns + kBlockFloats - 1) / kBlockFloats,",
        "{shape.rows, shape.columns / kBlockFloats,",
    ),
    "padding is not cleared": (
        "kernels/ascend/global_array.h",
        "byte = Copies::LoadedBytes(RowsOf(shape, 0)); byte < room;",
        "byte = room; byte < room;",
    ),
    "a gap overflows 32 bits": (
        "kernels/ascend/padded_copies.h",
        "gap < 0 || gap > 0xffffffffLL",
        "gap < 0",
    ),
    "a stride overflows 8 bits": (
        "kernels/ascend/global_array.h",
        "room / kBlockBytes <= UINT8_MAX ? shape.rows : 1",
        "shape.rows",
    ),
    "an odd row is left out of a fold": (
        "kernels/ascend/matrix.h",
        "rows == shape.rows && rows % 2 != 0",
        "rows == shape.rows && rows == 3",
    ),
    "a maximum starts from zero": (
        "kernels/ascend/matrix.h",
        "kMinusInfinity = 0xff800000",
        "kMinusInfinity = 0",
    ),
    "no second mean in float32": (
        "kernels/ascend/norm_forward.h",
        "TakesSecondMean() ? 2 : 1;",
        "1;",
    ),
    "bfloat16 squares may overflow": (
        "kernels/ascend/norm_forward.h",
        "sum_.Type() != DType::kFloat16",
        "IsFloat32()",
    ),
    "the sum is normalised unrounded": (
        "kernels/ascend/norm_forward.h",
        "vec::Round(values_, AsBytes(temporary_), sum_.Type(), n);",
        "",
    ),
    "pieces' means are not in the variance": (
        "kernels/ascend/moments.h",
        "vec::Add(deviation_, deviation_, distance, n);",
        "",
    ),
    "a softmax total is not rescaled": (
        "kernels/ascend/softmax.h",
        "vec::Mul(o.Vector(kTotal), o.Vector(kTotal), old, count);",
        "",
    ),
    "a column is read from its part's start": (
        "kernels/ascend/arithmetic.h",
        "HoldsWholeColumn() ? tile.row - tile.row_part * grid_.part_rows : 0",
        "0",
    ),
    "a full last tile is not the last": (
        "kernels/ascend/tiles.h",
        "rows_left <= grid_.tile_rows",
        "rows_left < grid_.tile_rows",
    ),
    "the first gap is not counted in UB": (
        "op_host/tiling/common.cpp",
        "TotalBytes(b) + kBankRowBytes / 2 <= UbBytes(chip)",
        "TotalBytes(b) <= UbBytes(chip)",
    ),
    "the last part is lost": (
        "op_host/tiling/common.cpp",
        "CeilDiv(matrix.rows, part.rows),",
        "std::max<int64_t>(1, matrix.rows / part.rows),",
    ),
    "no room for the statistics": (
        "op_host/tiling/norm.cpp",
        "tile_of(p_.out_dtype) + stats_bytes",
        "tile_of(p_.out_dtype)",
    ),
    "a pitch ignores the result's type": (
        "op_host/tiling/along_axis.cpp",
        "PitchUnit({problem.dtype, problem.out_dtype})",
        "PitchUnit({problem.dtype})",
    ),
    "more rows than an instruction repeats": (
        "op_host/tiling/common.h",
        "kMaxTileRows = kMaxRepeats / kBlockFloats * kBlockFloats",
        "kMaxTileRows = kMaxRepeats + 1",
    ),
    "float16 rows too long for an exact mean": (
        "op_host/tiling/norm.cpp",
        "(halves ? 1 : 2) * kMaxHalfColumns",
        "(halves ? 2 : 2) * kMaxHalfColumns",
    ),
    "a CPU tail of one is skipped": (
        "kernels/cpu/row.h",
        "if (i < end) body(i, Tail",
        "if (i + 1 < end) body(i, Tail",
    ),
    "CPU blocks are added in float32": (
        "kernels/cpu/row.h",
        "double first = 0, second = 0;",
        "float first = 0, second = 0;",
    ),
    "CPU threads share their scratch": (
        "kernels/cpu/columns.h",
        "scratch.data + worker * (partial_floats + spare_floats)",
        "scratch.data + worker * 0",
    ),
}


def checked(*command):
    result = run(*command, cwd=COPY)
    if result.returncode != 0:
        sys.exit(result.stdout[-4000:] + result.stderr[-4000:])


def copy_the_checkout():
    listing = "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]:
        source, target = ROOT / name, COPY / name
        if source.exists() and not (target.exists() and target.read_bytes() == source.read_bytes()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)
    checked(
        *("cmake", "-B", "build/native", "-G", "Ninja"),
        # With ccache, whatever a fault does not touch is compiled only once on this machine.
        f"-DCMAKE_CXX_COMPILER_LAUNCHER={shutil.which('ccache') or ''}",
        f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={COPY / 'ops/jumar'}",
        f"-DPython_EXECUTABLE={sys.executable}",
        f"-Dpybind11_DIR={pybind11.get_cmake_dir()}",
    )


def first_failure():
    checked("cmake", "--build", "build/native", "--target", "_core")
    options = "-qx", "-m", "not slow", "--tb=no", "-p", "no:cacheprovider"
    result = run(
        *(sys.executable, "-m", "pytest", *options, *TESTS),
        cwd=COPY,
        PYTHONPATH=COPY / "ops",
        OMP_WAIT_POLICY="passive",
    )
    if result.returncode < 0:
        return "a crash"
    failed = re.search(r"^(?:FAILED|ERROR) tests/([^ \[\n]+)", result.stdout, re.MULTILINE)
    if bool(failed) != bool(result.returncode):
        sys.exit(result.stdout + result.stderr)
    return failed and failed[1]


def main(names):
    copy_the_checkout()
    if failure := first_failure():
        sys.exit(f"{failure} fails without a fault")
    missed = 0
    for name in names:
        file, right, wrong = FAULTS[name]
        text = (COPY / file).read_text()
        (COPY / file).write_text(text.replace(right, wrong))
        failure = first_failure()
        (COPY / file).write_text(text)
        print(f"{name}: {failure or 'MISSED'}", flush=True)
        missed += not failure
    print(f"{len(names) - missed} of {len(names)} faults were caught")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or FAULTS))

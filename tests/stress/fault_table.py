"""The faults that planted_faults.py plants, and the tests that must catch them.

Each fault is a file, its right text, and the wrong one.
"""


def _files(folder, *names):
    return [f"tests/{folder}/test_{name}.py" for name in names]


# These are the kernels' share of `make test`, without the campaign. A run ends at the first
# failure, so the random checks, which reach the most code in a few seconds, come first.
KERNEL_TESTS = [
    "tests/verify/test_bounds.py::test_our_kernels_pass_random_checks",
    *_files("operators", "language_operators", "glu", "group_norm", "adaptive_norm"),
    *_files("operators", "strategies", "softmax", "rms_norm", "numerics", "dtypes"),
    "tests/numpy/test_numpy.py",
    *_files("operators", "layouts", "properties", "determinism"),
    "tests/tools/test_tuning.py",
    "tests/operators/test_tiling.py",
    # These ask for the accuracy of the wider SIMD levels, and the copy has only the portable one.
    "--deselect=tests/operators/test_numerics.py::test_squares_do_not_overflow[cpu",
    "--deselect=tests/operators/test_properties.py::test_the_norm_family_is_accurate[cpu",
]
SWAP_TESTS = [
    *_files("swap", "swap_changes", "swap_glus", "swap_rotary", "swap_state", "swap_recognition"),
    *_files("swap", "swap_sites", "swap_steering", "swap_classes", "fused_loss", "swap"),
    "tests/swap/test_fused_loss_by_hand.py",
]

KERNEL_FAULTS = {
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
        "room / kBlockBytes <= UINT8_MAX ? kMaxRepeats : 1",
        "kMaxRepeats",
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
    "a rotary gradient turns the same way": (
        "kernels/ascend/rotary.h",
        "const int32_t less = p_.backward ? half : 0,",
        "const int32_t less = 0,",
    ),
    "rotary gathers before its offsets are written": (
        "kernels/ascend/rotary.h",
        "Synchronise<AscendC::HardEvent::S_V>();",
        "",
    ),
    "rotary gathers neighbours in place of halves": (
        "kernels/ascend/rotary.h",
        "p_.interleaved ? 1 : half;",
        "1;",
    ),
    "labels are overwritten while they are read": (
        "kernels/ascend/cross_entropy.h",
        "Synchronise<AscendC::HardEvent::S_MTE2>();",
        "",
    ),
    "a label equal to the class count is used": (
        "kernels/ascend/cross_entropy.h",
        "label < p_.classes;",
        "label <= p_.classes;",
    ),
    "smoothing forgets that the maximum rose": (
        "kernels/ascend/cross_entropy.h",
        "vec::Add(part, part, old, rows);",
        "",
    ),
    "a softcap has no slope": (
        "kernels/ascend/cross_entropy.h",
        "if (p_.softcap != 0.0f) vec::Mul(z_, z_, slope, n);",
        "",
    ),
    "SiLU of -inf is not clamped": (
        "kernels/ascend/swiglu.h",
        "vec::Maxs(x, x, -kSiluLimit, n);",
        "",
    ),
    "GeGLU's gradient leaves out up": (
        "kernels/ascend/geglu.h",
        "vec::Mul(gate, gate, up, s.n);",
        "",
    ),
    "a long gated row keeps only its last tile": (
        "kernels/ascend/gated_norm.h",
        "if (!tile.left) vec::Add(Vector(index), Vector(index), Vector(kPart), tile.shape.rows);",
        "",
    ),
    "the gated norm does not round before its weight": (
        "kernels/ascend/gated_norm.h",
        "if (p_.round_before_weight) vec::Round(values_, AsBytes(spare), p_.dtype, n);",
        "",
    ),
    "a shift is read at the scale's pitch": (
        "kernels/ascend/modulation.h",
        "sample * p.shift_pitch + tile.column",
        "sample * p.scale_pitch + tile.column",
    ),
    "a sample's scale is not repeated": (
        "kernels/ascend/modulation.h",
        "if (!IsPerToken()) RepeatRow(operand, rows.pitch, tiling_.copies);",
        "",
    ),
    "a group's squares stay as its pivot moves": (
        "kernels/ascend/group_norm.h",
        "vec::Sub(squares_, squares_, step, lanes_);",
        "",
    ),
    "a group's mean loses its low part": (
        "kernels/ascend/group_norm.h",
        "vec::Sub(bias_, bias_, spare_, lanes_);",
        "",
    ),
    "a CPU rotary drops what it does not turn": (
        "kernels/cpu/rotary.h",
        "(p.width - p.turned) * bytes);",
        "(p.width - p.turned) * 2);",
    ),
    "a CPU loss does not rescale its segments": (
        "kernels/cpu/cross_entropy.h",
        "(below == 0 ? 1 : __builtin_exp(below))",
        "1",
    ),
    "a CPU group takes the first group's weights": (
        "kernels/cpu/group_norm.h",
        "tasks.Weights()[first + channel]",
        "tasks.Weights()[channel]",
    ),
}

SWAP_FAULTS = {
    "the guard skips globals and closures": (
        "framework/python/layer_guard.cpp",
        "!AllOf(At(guard.ptr(), kBindings), binding_holds) ||",
        "(!AllOf(At(guard.ptr(), kBindings), binding_holds) && false) ||",
    ),
    "the guard skips the class": (
        "framework/python/layer_guard.cpp",
        "!AllOf(At(guard.ptr(), kClassAttributes), class_attribute_holds) ||",
        "(!AllOf(At(guard.ptr(), kClassAttributes), class_attribute_holds) && false) ||",
    ),
    "the guard takes any value of the same type": (
        "framework/python/layer_guard.cpp",
        "return equal > 0;",
        "return equal >= 0;",
    ),
    "the guard takes an equal value of another type": (
        "framework/python/layer_guard.cpp",
        "if (Py_TYPE(value) != Py_TYPE(expected)) return false;",
        "",
    ),
    "the guard takes another layer's method": (
        "framework/python/layer_guard.cpp",
        " && PyMethod_GET_SELF(value) == layer.ptr()",
        "",
    ),
    "the guard misses a parameter that is gone": (
        "framework/python/layer_guard.cpp",
        "(!tensor || tensor.is_none())",
        "!tensor",
    ),
    "a function's code is not assumed": (
        "ops/jumar/_swap/assumptions.py",
        'self._record(function, "", code)',
        "pass",
    ),
    "a function's defaults are not assumed": (
        "ops/jumar/_swap/assumptions.py",
        "if function.__defaults__:",
        "if False:",
    ),
    "code that keeps state is swapped": (
        "ops/jumar/_swap/assumptions.py",
        "if names.assigns_outside:",
        "if False:",
    ),
    "code that reads a dict is swapped": (
        "ops/jumar/_swap/assumptions.py",
        "elif not self._is_stateless(value):",
        "elif False:",
    ),
    "a changed activation stays known": (
        "ops/jumar/torch/_swap/glu.py",
        "or check_guard(known.guard, function) is None",
        "",
    ),
    "a hooked activation is not called": (
        "ops/jumar/torch/_swap/glu.py",
        "not _compat.is_call_just_forward(function)",
        "False",
    ),
    "a gate may change before its product": (
        "ops/jumar/torch/_swap/glu.py",
        "_compat.version_of(value.gate) != value.version",
        "False",
    ),
    "a changed rotary function stays known": (
        "ops/jumar/torch/_swap/rotary.py",
        " if check_guard(guard, _NO_LAYER) is not None",
        "",
    ),
    "a hooked head is fused": (
        "ops/jumar/torch/_swap/loss.py",
        "if not _compat.is_call_just_forward(head):",
        "if False:",
    ),
    "a fused head keeps no copy of its input": (
        "ops/jumar/torch/_swap/loss.py",
        "defer(x.clone(), weight, bias)",
        "defer(x, weight, bias)",
    ),
}

FAULTS = KERNEL_FAULTS | SWAP_FAULTS

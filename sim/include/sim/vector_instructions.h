// Lists the vector instructions. An entry is all that the simulator knows about an instruction:
//
//   JUMAR_SIM_INSTRUCTION(name, signature, types, destination, cycles, arithmetic)
//
// - `name` is Ascend C's.
// - `signature` selects its functions in sim/ascendc/signatures.h, and its operands in
// vector_unit.h.
// - `types` is the set of types that it computes in. That is its destination's, except for Compare.
// - `destination` says whether it also reads its destination. vector_unit.h has the choices.
// - `cycles` gives the cycles of a repeat with 32-bit and with 16-bit elements, and the start-up
//   time. There is no default. A figure that no source gives is written Assumed(figure).
// - `arithmetic` calls a method of Unit in vector_arithmetic.cpp. The function that Map applies is
//   given an element of each source, then any scalar, and then the destination's if that is read.
//
// Rates are those of the vendor's table of theoretical throughput (asc-devkit, docs/zh/api). Where
// its micro-benchmarks (mskpp, resource910b.cpp) are slower by more than a bank conflict explains,
// they are used instead: Div and the multiply-adds. Start-up times are those of pto-isa's cost
// model (cce_costmodel_vector_compute.hpp), except Add's, which the bank-conflict sample measures.
// The assumed ones are that of Muls.
//
// A file defines the macro before it includes this list, which undefines it at the end.
// clang-format off

JUMAR_SIM_INSTRUCTION(Add, Binary, kNumbers, kMayAccumulate, Cycles(1, 1, 22), Map(kPlus))
JUMAR_SIM_INSTRUCTION(Sub, Binary, kNumbers, kMayAccumulate, Cycles(1, 1, 22), Map(kMinus))
JUMAR_SIM_INSTRUCTION(Mul, Binary, kNumbers, kMayAccumulate, Cycles(1, 1, 22), Map(kTimes))
JUMAR_SIM_INSTRUCTION(Max, Binary, kNumbers, kMayAccumulate, Cycles(1, 1, 22), Map(kLarger))
JUMAR_SIM_INSTRUCTION(Min, Binary, kNumbers, kMayAccumulate, Cycles(1, 1, 22), Map(kSmaller))
JUMAR_SIM_INSTRUCTION(Div, Binary, kFloats, kWritten, Cycles(4, 4, 31), MapInexactly(kDivide))

JUMAR_SIM_INSTRUCTION(Adds, WithScalar, kNumbers, kWritten, Cycles(1, 1, 31), Map(kPlus))
JUMAR_SIM_INSTRUCTION(Muls, WithScalar, kNumbers, kWritten, Cycles(1, 1, 26), Map(kTimes))
JUMAR_SIM_INSTRUCTION(Maxs, WithScalar, kNumbers, kWritten, Cycles(1, 1, 23), Map(kLarger))
JUMAR_SIM_INSTRUCTION(Mins, WithScalar, kNumbers, kWritten, Cycles(1, 1, 23), Map(kSmaller))

JUMAR_SIM_INSTRUCTION(AddRelu, Binary, kRectified, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](auto a, auto b) { return kRectify(Wide(Narrow(a + b))); }))
JUMAR_SIM_INSTRUCTION(SubRelu, Binary, kRectified, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](auto a, auto b) { return kRectify(Wide(Narrow(a - b))); }))
JUMAR_SIM_INSTRUCTION(LeakyRelu, WithScalar, kFloats, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](float a, float slope) { return a >= 0 ? a : a * slope; }))

JUMAR_SIM_INSTRUCTION(And, Bitwise, kShorts, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](int64_t a, int64_t b) { return a & b; }))
JUMAR_SIM_INSTRUCTION(Or, Bitwise, kShorts, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](int64_t a, int64_t b) { return a | b; }))
JUMAR_SIM_INSTRUCTION(Not, Unary, kShorts, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](int64_t a) { return ~a; }))
JUMAR_SIM_INSTRUCTION(ShiftLeft, WithScalar, kIntegers, kWritten, Cycles(1, 1, Assumed(26)),
                      Map(ShiftedLeft<T>))
JUMAR_SIM_INSTRUCTION(ShiftRight, WithScalar, kIntegers, kWritten, Cycles(1, 1, Assumed(26)),
                      Map([](int64_t a, uint64_t bits) { return a >> std::min<uint64_t>(bits, 32); }))

// The documents do not say whether the multiply-adds round once or twice. Twice is the worse.
JUMAR_SIM_INSTRUCTION(MulAddDst, WideningBinary, kFloats, kReadAndWritten, Cycles(6, 6, Assumed(26)),
                      Map([](float a, float b, float dst) { return a * b + dst; }))
JUMAR_SIM_INSTRUCTION(FusedMulAdd, Binary, kFloats, kReadAndWritten, Cycles(6, 6, Assumed(26)),
                      Map([](float a, float b, float dst) { return a * dst + b; }))
JUMAR_SIM_INSTRUCTION(FusedMulAddRelu, Binary, kFloats, kReadAndWritten, Cycles(6, 6, Assumed(26)),
                      Map([](float a, float b, float dst) { return kRectify(a * dst + b); }))
JUMAR_SIM_INSTRUCTION(Axpy, WideningWithScalar, kFloats, kReadAndWritten, Cycles(1, 1, Assumed(26)),
                      Map([](float a, float scalar, float dst) { return a * scalar + dst; }))

JUMAR_SIM_INSTRUCTION(Abs, Unary, kFloats, kWritten, Cycles(1, 1, 29),
                      Map([](float a) { return std::fabs(a); }))
JUMAR_SIM_INSTRUCTION(Relu, Unary, kFloatsAndInt32, kWritten, Cycles(1, 1, Assumed(26)), Map(kRectify))
JUMAR_SIM_INSTRUCTION(Exp, Unary, kFloats, kWritten, Cycles(2, 4, 31),
                      MapInexactly([](float a) { return std::exp(a); }))
JUMAR_SIM_INSTRUCTION(Ln, Unary, kFloats, kWritten, Cycles(2, 4, 33),
                      Map([](float a) { return std::log(a); }))
JUMAR_SIM_INSTRUCTION(Sqrt, Unary, kFloats, kWritten, Cycles(2, 4, 39),
                      MapInexactly([](float a) { return std::sqrt(a); }))
JUMAR_SIM_INSTRUCTION(Rsqrt, Unary, kFloats, kWritten, Cycles(1, 1, 24),
                      Map([](float a) { return Coarsen(1 / std::sqrt(a)); }))
JUMAR_SIM_INSTRUCTION(Reciprocal, Unary, kFloats, kWritten, Cycles(1, 1, 24),
                      Map([](float a) { return Coarsen(1 / a); }))

JUMAR_SIM_INSTRUCTION(Copy, Copy, kWords, kWritten, Cycles(1, 1, Assumed(26)), CopyBits())
JUMAR_SIM_INSTRUCTION(Duplicate, Duplicate, kWords, kWritten, Cycles(1, 1, 24), FillWithScalar())
JUMAR_SIM_INSTRUCTION(CreateVecIndex, Duplicate, kNumbers, kWritten, Cycles(1, 1, Assumed(26)),
                      FillWithIndices())
JUMAR_SIM_INSTRUCTION(Brcb, Brcb, kWords, kWritten, Cycles(1, 1, 18), FillBlocks())
// The vendor's table gives 5 elements a cycle.
JUMAR_SIM_INSTRUCTION(Gather, Gather, kWords, kWritten, Cycles(13, 26, Assumed(26)), GatherBits())
// kConversions in conversions.cpp lists the pairs of types that it takes.
JUMAR_SIM_INSTRUCTION(Cast, Cast, kAllTypes, kWritten, Cycles(1, 1, 32), Convert())

JUMAR_SIM_INSTRUCTION(Compare, Compare, kFloatsAndInt32, kWritten, Cycles(1, 1, Assumed(26)), CompareLanes())
JUMAR_SIM_INSTRUCTION(CompareScalar, CompareWithScalar, kFloatsAndInt32, kWritten,
                      Cycles(1, 1, Assumed(26)), CompareLanes())
JUMAR_SIM_INSTRUCTION(Select, Select, kFloats, kWritten, Cycles(1, 1, Assumed(26)), SelectLanes())

JUMAR_SIM_INSTRUCTION(WholeReduceSum, WholeSum, kFloats, kWritten,
                      Cycles(7, 7, &Hardware::whole_reduce_cycles), Reduce(kPlus, 0))
JUMAR_SIM_INSTRUCTION(WholeReduceMax, WholeExtreme, kFloats, kWritten,
                      Cycles(7, 7, &Hardware::whole_reduce_cycles), Reduce(kLarger, -INFINITY))
JUMAR_SIM_INSTRUCTION(WholeReduceMin, WholeExtreme, kFloats, kWritten,
                      Cycles(7, 7, &Hardware::whole_reduce_cycles), Reduce(kSmaller, INFINITY))
JUMAR_SIM_INSTRUCTION(BlockReduceSum, BlockReduce, kFloats, kWritten,
                      Cycles(1, 7, &Hardware::block_reduce_cycles), Reduce(kPlus, 0))
JUMAR_SIM_INSTRUCTION(BlockReduceMax, BlockReduce, kFloats, kWritten,
                      Cycles(1, 7, &Hardware::block_reduce_cycles), Reduce(kLarger, -INFINITY))
JUMAR_SIM_INSTRUCTION(BlockReduceMin, BlockReduce, kFloats, kWritten,
                      Cycles(1, 7, &Hardware::block_reduce_cycles), Reduce(kSmaller, INFINITY))
JUMAR_SIM_INSTRUCTION(PairReduceSum, PairReduce, kFloats, kWritten, Cycles(1, 1, Assumed(26)),
                      Reduce(kPlus, 0))
JUMAR_SIM_INSTRUCTION(ReduceSum, TotalSum, kFloats, kWritten, Cycles(7, 7, 46), ReduceAll(kPlus, 0))
JUMAR_SIM_INSTRUCTION(ReduceMax, TotalExtreme, kFloats, kWritten,
                      Cycles(7, 7, &Hardware::whole_reduce_cycles), ReduceAll(kLarger, -INFINITY))
JUMAR_SIM_INSTRUCTION(ReduceMin, TotalExtreme, kFloats, kWritten,
                      Cycles(7, 7, &Hardware::whole_reduce_cycles), ReduceAll(kSmaller, INFINITY))

// clang-format on
#undef JUMAR_SIM_INSTRUCTION

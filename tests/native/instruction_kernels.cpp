// These kernels try the arithmetic, the padded copies and the plain reductions.
#include "probe.h"

namespace {

const std::initializer_list<RoundMode> kModes = {RoundMode::CAST_RINT, RoundMode::CAST_ROUND,
                                                 RoundMode::CAST_FLOOR, RoundMode::CAST_CEIL,
                                                 RoundMode::CAST_TRUNC};

}  // namespace

KERNEL(round_to_half) {
  Probe t(args);
  t.Set(t.a, {2049, -2049, 2051, 65520});
  t.RoundTrip<half>(kModes, 4);
  t.RoundTrip<half>({RoundMode::CAST_ODD}, 3);
  // Gives: 2048, -2048, 2052, inf
  // Gives: 2050, -2050, 2052, inf
  // Gives: 2048, -2050, 2050, 65504
  // Gives: 2050, -2048, 2052, inf
  // Gives: 2048, -2048, 2050, 65504
  // Gives: 2050, -2050, 2050
}

KERNEL(round_to_bfloat16) {
  Probe t(args);
  t.Set(t.a, {257, -257, 259});
  t.RoundTrip<bfloat16_t>(kModes, 3);
  // Gives: 256, -256, 260, 258, -258, 260, 256, -258, 258, 258, -256, 260, 256, -256, 258
}

KERNEL(round_to_integer) {
  Probe t(args);
  t.Set(t.a, {2.5, -2.5, 3.5});
  t.RoundTrip<int32_t>(kModes, 3);
  Cast(t.c, t.a, RoundMode::CAST_RINT, 3);
  t.Emit(3);
  t.b.ReinterpretCast<int32_t>().SetValue(0, (1 << 24) + 1);
  t.Done();
  for (const RoundMode mode : kModes) {
    Cast(t.c, t.b.ReinterpretCast<int32_t>(), mode, 1);
    t.Emit(1);
  }
  // Gives: 2, -2, 4, 3, -3, 4, 2, -3, 3, 3, -2, 4, 2, -2, 3, 2, -2, 4
  // Gives: *(2 ** 24 + step for step in (0, 2, 0, 2, 0))
}

KERNEL(gather_counts_bytes) {
  Probe t(args);
  const auto offsets = t.b.ReinterpretCast<uint32_t>();
  offsets.SetValue(0, 40);
  offsets.SetValue(1, 0);
  t.Done();
  Gather(t.c, t.a, offsets, 32, 2);
  t.Emit(3);
  // Gives: 19, 9, -1
}

KERNEL(shifts_fill_with_zeros) {
  Probe t(args);
  const auto words = t.b.ReinterpretCast<uint32_t>();
  words.SetValue(0, 0x80000003u);
  t.Done();
  ShiftLeft(words, words, 1u, 1);
  t.Done();
  Cast(t.c, t.b.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 1);
  t.Emit(1);
  words.SetValue(0, 0x80000003u);
  t.Done();
  ShiftRight(words, words, 30u, 1);
  t.Done();
  Cast(t.c, t.b.ReinterpretCast<int32_t>(), RoundMode::CAST_NONE, 1);
  t.Emit(1);
  // Gives: 6, 2
}

KERNEL(approximations) {
  Probe t(args);
  Rsqrt(t.c, t.a, 128);
  t.Emit(128);
  Reciprocal(t.c, t.a, 128);
  t.Emit(128);
}

KERNEL(nan_propagates) {
  Probe t(args);
  t.Set(t.a, {NAN, 2});
  t.Set(t.b, {1, NAN});
  Max(t.c, t.a, t.b, 2);
  t.Emit(2);
  Min(t.c, t.a, t.b, 2);
  t.Emit(2);
  WholeReduceMax(t.c, t.b, 64, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE);
  t.Emit(1);
  // Gives: *[nan] * 5
}

KERNEL(multiply_adds) {
  Probe t(args);
  t.Set(t.a, {3});
  t.Set(t.b, {5});
  MulAddDst(t.c, t.a, t.b, 1);
  t.Emit(1);
  FusedMulAdd(t.c, t.a, t.b, 1);
  t.Emit(1);
  Axpy(t.c, t.a, 10.0f, 1);
  t.Emit(1);
  // Gives: 3 * 5 - 1, 3 * 14 + 5, 47 + 10 * 3
}

KERNEL(unary_functions) {
  Probe t(args);
  t.Set(t.a, {-2, 1, 0});
  Relu(t.c, t.a, 3);
  t.Emit(3);
  Ln(t.c, t.a, 3);
  t.Emit(3);
  // Gives: 0, 1, 0, nan, 0, -inf
}

KERNEL(half_arithmetic_rounds_and_overflows) {
  Probe t(args);
  t.Set(t.a, {2048, 65504});
  const auto values = t.b.ReinterpretCast<half>();
  Cast(values, t.a, RoundMode::CAST_NONE, 2);
  t.Done();
  Adds(values, values, half(17.0f), 2);
  t.Done();
  Cast(t.c, values, RoundMode::CAST_NONE, 2);
  t.Emit(2);
  // Gives: 2064, inf
}

KERNEL(integers_wrap) {
  Probe t(args);
  const auto values = t.b.ReinterpretCast<int32_t>();
  Duplicate(values, 1 << 30, 1);
  t.Done();
  Add(values, values, values, 1);
  t.Done();
  Cast(t.c, values, RoundMode::CAST_NONE, 1);
  t.Emit(1);
  // Gives: -2 ** 31
}

KERNEL(masks_and_strides) {
  Probe t(args);
  Adds(t.c, t.a, 0.0f, 10, 2, {2, 0, 3, 4});
  t.Emit(48);
  // Gives: *range(1, 9), *[-1] * 8, 1, 2, *[-1] * 6
  // Gives: *range(33, 41), *[-1] * 8, 33, 34, *[-1] * 6
}

KERNEL(reductions) {
  Probe t(args);
  WholeReduceSum(t.c, t.a, 3, 2, 2, 1, 8);
  t.Emit(3);
  BlockReduceSum(t.c, t.a, 2, 10, 1, 1, 8);
  t.Emit(11);
  BlockReduceMax(t.c, t.a, 1, 10, 1, 1, 8);
  t.Emit(2);
  // Gives: 6, -1, 198, 36, 19, 198, *[-1] * 5, 548, 147, -1, 8, 10
}

KERNEL(sums_are_pairwise) {
  Probe t(args);
  t.Set(t.a, {16777216, 0, 1, 1});
  WholeReduceSum(t.c, t.a, 4, 1, 1, 1, 8);
  t.Emit(1);
  // Gives: 2 ** 24 + 2
}

KERNEL(padding) {
  Probe t(args);
  DataCopyPad(t.c, args.x[2], {2, 12, 4, 0, 0}, {true, 0, 0, 9.0f});
  t.Emit(16);
  DataCopyPad(t.c, args.x, {1, 8, 0, 0, 0}, {true, 1, 2, 9.0f});
  t.Emit(8);
  // Gives: 3, 4, 5, *[3] * 5, 7, 8, 9, *[7] * 5, 9, 1, 2, *[9] * 5
}

KERNEL(copy_within_ub) {
  Probe t(args);
  DataCopy(t.c, t.a[8], 8);
  t.Emit(9);
  // Gives: *range(9, 17), -1
}

KERNEL(strided_copies) {
  Probe t(args);
  Copy(t.c, t.a, 10, 2, {2, 0, 1, 4});
  t.Emit(26);
  DataCopy(t.c, args.x, DataCopyParams(2, 1, 3, 0));
  t.Done();
  DataCopy(t.y[32], t.c, DataCopyParams(2, 1, 0, 1));
  // Gives: *range(1, 9), *range(33, 41), 1, 2, *[-1] * 6, 33, 34, *[0] * 6
  // Gives: *range(1, 9), *[0] * 8, *range(33, 41)
}

KERNEL(reductions_of_a_count) {
  Probe t(args);
  ReduceSum(t.c, t.a, t.b, 200);
  t.Done();
  ReduceMax(t.c[1], t.a, t.b, 131);
  t.Emit(3);
  // Gives: 200 * 201 // 2, 131, -1
}

KERNEL(tensors_at_given_addresses) {
  InitSocState();
  const LocalTensor<float> whole(TPosition::VECCALC, 64, 16), part(TPosition::VECCALC, 96, 8);
  DataCopy(whole, args.x, 16);
  SetFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);
  WaitFlag<HardEvent::MTE2_MTE3>(EVENT_ID0);
  DataCopy(args.y, part, 8);
  // Gives: *range(9, 17)
}

KERNEL(plain_arithmetic) {
  Probe t(args);
  t.Set(t.a, {9});
  t.Set(t.b, {4});
  Sub(t.c, t.a, t.b, 1), t.Emit(1);
  Mul(t.c, t.a, t.b, 1), t.Emit(1);
  Div(t.c, t.a, t.b, 1), t.Emit(1);
  Maxs(t.c, t.a, 10.0f, 1), t.Emit(1);
  Mins(t.c, t.a, 10.0f, 1), t.Emit(1);
  Sqrt(t.c, t.a, 1), t.Emit(1);
  // Gives: 5, 36, 2.25, 10, 9, 3
}

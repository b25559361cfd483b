// These kernels try the mask's state, comparisons, selections and the reductions with an index.
#include "probe.h"

KERNEL(mask_of_bits) {
  Probe t(args);
  uint64_t bits[2] = {0b1001, 0};
  Adds(t.c, t.a, 10.0f, bits, 2, {1, 1, 1, 8});
  t.Emit(12);
  // Gives: 11, -1, -1, 14, -1, -1, -1, -1, 75, -1, -1, 78
  // The second word has the lanes from 64 on.
  Duplicate(As<half>(t.b), half(0), 128);
  t.Done();
  bits[1] = 0b10;
  Duplicate(As<half>(t.b), half(7), bits, 1, 1, 8);
  t.Show(As<half>(t.b)[64], 3);
  // Gives: 0, 7, 0
}

KERNEL(mask_stays_until_it_is_changed) {
  Probe t(args);
  SetVectorMask<float>(2);
  Muls<float, false>(t.c, t.a, 2.0f, MASK_PLACEHOLDER, 1, {});
  t.Emit(3);
  // Gives: 2, 4, -1
  // A call with a mask leaves its own.
  Abs(t.c, t.a, 1, 1, {});
  t.Done();
  Muls<float, false>(t.c, t.a, 5.0f, MASK_PLACEHOLDER, 1, {});
  t.Emit(2);
  // Gives: 5, 4
  // A call with a count leaves every lane.
  Abs(t.c, t.a, 1);
  t.Done();
  Muls<float, false>(t.c, t.a, 3.0f, MASK_PLACEHOLDER, 1, {});
  t.Show(t.c[63], 2);
  // Gives: 192, -1
}

KERNEL(counter_mode_ignores_the_repeats) {
  Probe t(args);
  SetMaskCount();
  SetVectorMask<float, MaskMode::COUNTER>(66);
  Add<float, false>(t.c, t.a, t.b, MASK_PLACEHOLDER, 1, {});
  t.Show(t.c[64], 3);
  // Gives: 66, 67, -1
  // The strides still apply, to the last and partial repeat too.
  Add<float, false>(t.c, t.a, t.b, MASK_PLACEHOLDER, 1, {1, 1, 1, 16, 1, 8});
  t.Show(t.c[128], 3);
  // Gives: 10, 11, -1
  WholeReduceSum<float, false>(t.c, t.a, MASK_PLACEHOLDER, 1, 1, 1, 8);
  t.Emit(2);
  // Gives: 64 * 65 / 2, 65 + 66
  SetMaskNorm();
  ResetMask();
}

KERNEL(comparisons_give_a_bit_for_each_lane) {
  Probe t(args);
  const auto bits = As<uint8_t>(t.c);
  t.Set(t.b, {2, 2, 2, NAN});
  for (const CMPMODE mode :
       {CMPMODE::LT, CMPMODE::GT, CMPMODE::EQ, CMPMODE::LE, CMPMODE::GE, CMPMODE::NE}) {
    Compare(bits, t.a, t.b, mode, 64);
    t.Show(bits, 1);
  }
  // Gives: 0b0001, 0b11110100, 0b0010, 0b0011, 0b11110110, 0b11111101
  // The mask has no effect, and the bits of the repeats follow each other.
  CompareScalar(bits, t.a, 67.0f, CMPMODE::LT, 1, 2, {});
  t.Show(bits[7], 2);
  // Gives: 0xff, 0b11
}

KERNEL(select_in_its_three_modes) {
  Probe t(args);
  TBuf<> buffer;
  t.pipe.InitBuffer(buffer, 32);
  const auto choices = buffer.Get<uint64_t>();
  t.Set(choices, {0b10, 0b01});
  for (const SELMODE mode : {SELMODE::VSEL_CMPMASK_SPR, SELMODE::VSEL_TENSOR_TENSOR_MODE}) {
    Select(t.c, choices, t.a, t.b, mode, 66);
    t.Show(t.c[64], 3);
  }
  // Gives: 1, 66, -1, 65, 1, -1
  t.Clear();
  Select(t.c, choices, t.a, 9.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 2, 2, {1, 1, 1, 1, 8, 8});
  t.Emit(10);
  // Gives: 9, 2, *[-1] * 6, 65, 9
}

KERNEL(extremes_with_their_index) {
  Probe t(args);
  t.Set(t.a, {5, 9, 2, 9, 2});
  const auto words = As<uint32_t>(t.c);
  WholeReduceMax(t.c, t.a, 5, 2, 1, 1, 8);
  t.Show(words[1], 1);
  t.Show(t.c[2], 1);
  t.Show(words[3], 1);
  // Gives: 1, 69, 4
  WholeReduceMin(t.c, t.a, 5, 1, 1, 1, 8, ReduceOrder::ORDER_INDEX_VALUE);
  t.Show(words, 1);
  t.Show(t.c[1], 1);
  // Gives: 2, 2
  const uint64_t later_lanes[2] = {0b11000, 0};
  ReduceRepeat<ReduceType::MAX>(t.c, t.a, later_lanes, 1, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX);
  t.Show(words, 1);
  // Gives: 3
  ReduceMax(t.c, t.a, t.b, 200, true);
  t.Show(words[1], 1);
  ReduceMin(t.c, t.a[8], t.b, 3, 2, 8, true);
  t.Emit(1);
  t.Show(words[1], 1);
  // Gives: 199, 9, 0
}

KERNEL(reductions_skip_what_the_mask_leaves_out) {
  Probe t(args);
  const uint64_t bits[2] = {0x30002, 0};
  BlockReduceMin(t.c, t.a, 1, bits, 1, 1, 8);
  t.Emit(4);
  // Gives: 2, -1, 17, -1
  t.Clear();
  ReduceDataBlock<ReduceType::SUM>(t.c, t.a, bits, 1, 1, 1, 8);
  t.Emit(3);
  // Gives: 2, -1, 35
  t.Clear();
  PairReduceSum(t.c, t.a, 2, 3, 1, 1, 8);
  t.Emit(3);
  t.Show(t.c[32], 2);
  // Gives: 3, 3, -1, 131, 67
  ReduceSum(t.c, t.a, t.b, 2, 3, 1);
  t.Emit(1);
  // Gives: 1 + 2 + 9 + 10 + 17 + 18
}

KERNEL(a_sum_stays_in_its_register) {
  Probe t(args);
  ReduceSum(t.a, t.a, t.a, 100);
  t.Set(t.c, {GetAccVal<float>(), GetReduceRepeatSumSpr<float>()});
  t.Emit(2);
  // Gives: 5050, 5050
}

KERNEL(indices_count_on_through_the_repeats) {
  Probe t(args);
  CreateVecIndex(t.c, 10.0f, 3);
  t.Emit(4);
  // Gives: 10, 11, 12, -1
  CreateVecIndex(As<int32_t>(t.b), -1, 2, 2, 1, 1);
  t.Show(As<int32_t>(t.b)[8], 2);
  // Gives: 63, 64
}

// These kernels misuse a mask, a cast, a permutation or a high-level call. Each makes one mistake
// if args.broken, as those of broken_kernels.cpp do.
#include "probe.h"

KERNEL(read_past_the_buffer) {
  Bench t(args);
  // Stops: out of range
  Abs(t.c, t.a[248], 8 + args.broken);
}

KERNEL(load_a_block_past_the_tensor) {
  Bench t(args);
  // Stops: out of range
  DataCopy(t.c, args.x[248], args.broken ? 16 : 8);
}

KERNEL(scalar_read_past_the_tensor) {
  // Stops: out of range
  args.x.GetValue(255 + args.broken);
}

KERNEL(gather_of_256_repeats) {
  constexpr uint32_t kCount = 256 * 64;
  Bench t(args);
  TBuf<> offsets, gathered;
  t.pipe.InitBuffer(offsets, kCount * sizeof(uint32_t));
  t.pipe.InitBuffer(gathered, kCount * sizeof(float));
  Duplicate(offsets.Get<uint32_t>(), 0u, kCount);
  PipeBarrier<PIPE_V>();
  // Stops: illegal count
  Gather(gathered.Get<float>(), t.a, offsets.Get<uint32_t>(), 0, kCount - 1 + args.broken);
}

KERNEL(length_beyond_sixteen_bits) {
  Bench t(args);
  // Stops: illegal count
  DataCopyPad(args.y, t.a, DataCopyParams(1, args.broken ? 65536 : 4, 0, 0));
}

KERNEL(strided_copy_over_its_source) {
  Bench t(args);
  // Stops: overlap
  DataCopy(t.a[args.broken ? 16 : 32], t.a, DataCopyParams(2, 1, 1, 0));
}

KERNEL(pool_too_small) {
  TPipe pipe;
  TBufPool<TPosition::VECCALC> pool;
  TBuf<> buffer;
  pipe.InitBufPool(pool, 64);
  // Stops: UB overflow
  pool.InitBuffer(buffer, 64 + args.broken);
}

KERNEL(buffer_reused_after_a_reset) {
  Bench t(args);
  DataCopy(args.y, t.a, 8);
  t.pipe.Reset();
  t.pipe.InitBuffer(t.buffers[2], 32);
  if (!args.broken) t.Sync<HardEvent::MTE3_V>();
  // Stops: missing sync
  Duplicate(t.buffers[2].Get<float>(), 0.0f, 8);
}

KERNEL(counter_mode_left_on) {
  Bench t(args);
  SetMaskCount();
  if (!args.broken) SetMaskNorm();
  // Stops: illegal mask
  Abs(t.c, t.a, 64, 1, {});
}

KERNEL(count_given_as_lanes) {
  // Stops: illegal mask
  SetVectorMask<half>(128 + args.broken);
}

KERNEL(lane_that_a_mask_of_bits_skipped) {
  Bench t(args);
  const uint64_t bits[2] = {args.broken ? 0b101u : 0b111u, 0};
  Abs(t.c, t.a, bits, 1, {});
  PipeBarrier<PIPE_V>();
  // Stops: uninitialised read
  Abs(t.c, t.c, 3);
}

KERNEL(comparison_of_part_of_a_repeat) {
  Bench t(args);
  // Stops: misalignment
  Compare(As<uint8_t>(t.c), t.a, t.b, CMPMODE::LT, args.broken ? 100 : 128);
}

KERNEL(integers_compared_for_order) {
  Bench t(args);
  const CMPMODE mode = args.broken ? CMPMODE::LT : CMPMODE::EQ;
  // Stops: illegal dtype
  Compare(As<uint8_t>(t.c), As<int32_t>(t.a), As<int32_t>(t.b), mode, 64);
}

KERNEL(selection_before_its_comparison_ends) {
  Bench t(args);
  Compare(As<uint8_t>(t.c), t.a, t.b, CMPMODE::LT, 64);
  if (!args.broken) PipeBarrier<PIPE_V>();
  // Stops: missing sync
  Select(t.c[64], As<uint8_t>(t.c), t.a, 0.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, 64);
}

KERNEL(float_straight_to_int8) {
  Bench t(args);
  // Stops: illegal dtype
  if (args.broken) Cast(As<int8_t>(t.c), t.a, RoundMode::CAST_RINT, 8);
}

KERNEL(int8_straight_to_bfloat16) {
  Bench t(args);
  // Stops: illegal dtype
  if (args.broken) Cast(As<bfloat16_t>(t.c), As<int8_t>(t.a), RoundMode::CAST_RINT, 8);
}

KERNEL(half_a_byte_of_int4) {
  Bench t(args);
  // Stops: illegal count
  Cast(As<int4b_t>(t.c), As<half>(t.b), RoundMode::CAST_RINT, 8 + args.broken);
}

KERNEL(int32_to_half_without_a_scale) {
  Bench t(args);
  if (!args.broken) SetDeqScale(1.0f);
  // Stops: uninitialised read
  Cast(As<half>(t.c), As<int32_t>(t.a), RoundMode::CAST_NONE, 8);
}

KERNEL(sum_read_before_it_is_made) {
  Bench t(args);
  if (!args.broken) ReduceSum(t.c, t.a, t.b, 8);
  // Stops: uninitialised read
  GetAccVal<float>();
}

KERNEL(gather_mask_without_a_pattern) {
  Bench t(args);
  uint64_t kept;
  // Stops: illegal mask
  GatherMask(t.c, t.a, 7 + args.broken, false, 0, {1, 1, 8, 0}, kept);
}

KERNEL(gather_of_blocks_inside_a_block) {
  Probe t(args);
  Duplicate(As<int32_t>(t.b), args.broken ? 16 : 32, 8);
  t.Done();
  // Stops: misalignment
  Gatherb(As<uint32_t>(t.c), As<uint32_t>(t.a), As<uint32_t>(t.b), 1, {});
}

KERNEL(transpose_of_floats) {
  Bench t(args);
  // Stops: illegal dtype
  args.broken ? Transpose(t.c, t.a) : Transpose(As<half>(t.c), As<half>(t.a));
}

KERNEL(sort_without_room_for_its_indices) {
  Bench t(args);
  // Stops: out of range
  Sort32(t.c, t.a, As<uint32_t>(t.b), 4 + args.broken);
}

KERNEL(merge_over_its_lists) {
  Bench t(args);
  const uint16_t lengths[4] = {4, 4};
  // Stops: overlap
  MrgSort(args.broken ? t.a : t.c, {t.a, t.b, t.a, t.a}, {lengths, false, 0b11, 1});
}

KERNEL(merge_of_one_list) {
  Bench t(args);
  const uint16_t lengths[4] = {4, 4};
  // Stops: illegal mask
  MrgSort(t.c, {t.a, t.b, t.a, t.a}, MrgSort4Info(lengths, false, args.broken ? 0b1 : 0b11, 1));
}

KERNEL(high_level_call_before_its_load_ends) {
  Bench t(args);
  DataCopy(t.c, args.x, 8);
  if (!args.broken) t.Sync<HardEvent::MTE2_V>();
  // Stops: missing sync
  Sigmoid(t.b, t.c, 8);
}

KERNEL(scratch_assumed_to_keep_its_data) {
  Bench t(args);
  Tanh(t.c, t.a, As<uint8_t>(args.broken ? t.b : t.c[128]), 8);
  PipeBarrier<PIPE_V>();
  // Stops: uninitialised read
  Abs(t.c, t.b, 8);
}

KERNEL(shapes_that_do_not_broadcast) {
  Bench t(args);
  const uint32_t to[] = {4, 8}, from[] = {args.broken ? 2u : 4u, 1};
  // Stops: illegal count
  Broadcast<float, 2, 1>(t.c, t.a, to, from);
}

KERNEL(failed_assertion) {
  // Stops: assertion
  ascendc_assert(!args.broken, "the kernel is broken on core %d", GetBlockIdx());
}

// Each kernel makes one mistake if args.broken, and is correct otherwise. A comment names the check
// that must stop it on the next line. Those named *_cores run on two cores.
#include "sim_kernels.h"

KERNEL(tile_too_large) {
  TPipe pipe;
  InQueue queue;
  // Stops: UB overflow
  pipe.InitBuffer(queue, 2, 94080 + args.broken);
}

KERNEL(too_many_buffers) {
  TPipe pipe;
  TBuf<> buffers[65];
  // Stops: UB overflow
  for (int k = 0; k < 64 + args.broken; ++k) pipe.InitBuffer(buffers[k], 32);
}

KERNEL(operand_inside_a_block) {
  Bench t(args);
  // Stops: misalignment
  Add(t.c, t.a[args.broken ? 4 : 8], t.b, 8);
}

KERNEL(copy_of_a_partial_block) {
  Bench t(args);
  // Stops: misalignment
  DataCopy(t.c, args.x, args.broken ? 12 : 16);
}

KERNEL(padded_copy_of_half_an_element) {
  Bench t(args);
  // Stops: misalignment
  DataCopyPad(args.y, t.a, {1, args.broken ? 6 : 8, 0, 0, 0});
}

KERNEL(block_sums_inside_a_block) {
  Bench t(args);
  // Stops: misalignment
  BlockReduceSum(t.c[args.broken ? 1 : 8], t.a, 1, 64, 1, 1, 8);
}

KERNEL(count_past_the_buffer) {
  Bench t(args);
  // Stops: out of range
  Muls(t.c, t.a, 2.0f, kFloats + args.broken);
}

KERNEL(stride_past_the_buffer) {
  Bench t(args);
  // Stops: out of range
  Abs(t.c, t.a, 64, 4, {1, 1, 8, args.broken ? 9 : 8});
}

KERNEL(broadcast_needs_eight_blocks) {
  Bench t(args);
  // Stops: out of range
  Brcb(t.c[args.broken ? 200 : 192], t.a, 1, {1, 8});
}

KERNEL(gather_past_its_source) {
  Bench t(args);
  Duplicate(t.b.ReinterpretCast<int32_t>(), 4 * (255 + args.broken), 8);
  PipeBarrier<PIPE_V>();
  // Stops: out of range
  Gather(t.c, t.a, t.b.ReinterpretCast<uint32_t>(), 0, 8);
}

KERNEL(gather_inside_an_element) {
  Bench t(args);
  Duplicate(t.b.ReinterpretCast<int32_t>(), args.broken ? 2 : 4, 8);
  PipeBarrier<PIPE_V>();
  // Stops: misalignment
  Gather(t.c, t.a, t.b.ReinterpretCast<uint32_t>(), 0, 8);
}

KERNEL(load_past_the_tensor) {
  Bench t(args);
  // Stops: out of range
  DataCopy(t.c, args.x[248 + args.broken], 8);
}

KERNEL(store_past_the_tensor_cores) {
  Bench t(args);
  // Stops on core 1: out of range
  DataCopy(args.y[GetBlockIdx() * (128 + args.broken)], t.a, 128);
}

KERNEL(store_to_an_input) {
  Bench t(args);
  // Stops: out of range
  DataCopy(args.broken ? args.x : args.y, t.a, 8);
}

KERNEL(global_tensor_never_set) {
  Bench t(args);
  // Stops: out of range
  DataCopy(t.c, args.broken ? GlobalTensor<float>() : args.x, 8);
}

KERNEL(accumulator_never_cleared) {
  Bench t(args);
  Duplicate(t.c, 0.0f, args.broken ? 63 : 64);
  PipeBarrier<PIPE_V>();
  // Stops: uninitialised read
  Axpy(t.c, t.a, 2.0f, 64);
}

KERNEL(padding_left_undefined) {
  Bench t(args);
  DataCopyPad(t.c, args.x, {1, 20, 0, 0, 0}, {!args.broken, 0, 3, 0.0f});
  t.Sync<HardEvent::MTE2_V>();
  // Stops: uninitialised read
  Abs(t.c, t.c, 8);
}

KERNEL(queue_buffer_assumed_to_keep_its_data) {
  Bench t(args);
  OutQueue queue;
  t.pipe.InitBuffer(queue, 1, 32);
  for (int turn = 0; turn < 2; ++turn) {
    LocalTensor<float> out = queue.AllocTensor<float>();
    if (turn == 0 || !args.broken) Abs(out, t.a, 8);
    queue.EnQue(out);
    out = queue.DeQue<float>();
    // Stops: uninitialised read
    DataCopy(args.y[8 * turn], out, 8);
    queue.FreeTensor(out);
  }
}

KERNEL(ub_assumed_to_keep_its_data_cores) {
  Bench t(args);
  if (GetBlockIdx() == 0 || !args.broken) Abs(t.c, t.a, 8);
  PipeBarrier<PIPE_V>();
  // Stops on core 1: uninitialised read
  Abs(t.c, t.c, 8);
}

KERNEL(workspace_never_written) {
  Bench t(args);
  DataCopyPad(args.scratch, t.a, {1, args.broken ? 28 : 32, 0, 0, 0});
  t.Sync<HardEvent::MTE3_MTE2>();
  // Stops: uninitialised read
  DataCopy(t.c, args.scratch, 8);
}

KERNEL(shifted_in_place) {
  Bench t(args);
  // Stops: overlap
  Adds(t.a[args.broken ? 8 : 64], t.a, 1.0f, 64);
}

KERNEL(accumulator_as_first_source) {
  Bench t(args);
  // Stops: overlap
  if (args.broken) Add(t.b, t.b, t.a, 64, 4, {1, 1, 1, 0, 0, 8});
  if (!args.broken) Add(t.b, t.a, t.b, 64, 4, {1, 1, 1, 0, 8, 0});
}

KERNEL(widening_in_place) {
  Bench t(args);
  // Stops: overlap
  Cast(args.broken ? t.b : t.c, t.b.ReinterpretCast<half>(), RoundMode::CAST_NONE, 64);
}

KERNEL(bfloat16_arithmetic) {
  Bench t(args);
  const auto values = t.b.ReinterpretCast<bfloat16_t>();
  // Stops: illegal dtype
  args.broken ? Add(values, values, values, 16) : Add(t.b, t.b, t.b, 8);
}

KERNEL(half_straight_to_bfloat16) {
  Bench t(args);
  const auto to = t.c.ReinterpretCast<bfloat16_t>();
  // Stops: illegal dtype
  if (args.broken) Cast(to, t.b.ReinterpretCast<half>(), RoundMode::CAST_RINT, 16);
  if (!args.broken) Cast(to, t.b, RoundMode::CAST_RINT, 16);
}

KERNEL(bfloat16_without_rounding) {
  Bench t(args);
  const RoundMode mode = args.broken ? RoundMode::CAST_NONE : RoundMode::CAST_RINT;
  // Stops: illegal round mode
  Cast(t.c.ReinterpretCast<bfloat16_t>(), t.a, mode, 16);
}

KERNEL(widening_with_rounding) {
  Bench t(args);
  const RoundMode mode = args.broken ? RoundMode::CAST_RINT : RoundMode::CAST_NONE;
  // Stops: illegal round mode
  Cast(t.c, t.b.ReinterpretCast<half>(), mode, 16);
}

KERNEL(mask_wider_than_a_repeat) {
  Bench t(args);
  // Stops: illegal mask
  Abs(t.c, t.a, 64 + args.broken, 1, {});
}

KERNEL(cast_masked_by_its_narrow_side) {
  Bench t(args);
  const int lanes = args.broken ? 128 : 64;
  // Stops: illegal mask
  Cast(t.c.ReinterpretCast<half>(), t.a, RoundMode::CAST_RINT, lanes, 1, {1, 1, 4, 8});
}

KERNEL(too_many_repeats) {
  Bench t(args);
  // Stops: illegal repeat
  WholeReduceSum(t.c, t.a, 64, 255 + args.broken, 1, 1, 0);
}

KERNEL(repeats_wrapped_to_zero) {
  Bench t(args);
  // Stops: illegal repeat
  Add(t.b, t.a, t.b, 64, static_cast<uint8_t>(255 + args.broken), {1, 1, 1, 0, 0, 0});
}

KERNEL(too_many_bursts) {
  Bench t(args);
  // Stops: illegal repeat
  DataCopyPad(args.y, t.a, {4095 + args.broken, 0, 0, 0, 0});
}

KERNEL(repeat_stride_beyond_eight_bits) {
  Bench t(args);
  // Stops: illegal stride
  Add(t.c, t.a, t.b, 64, 1, {1, 1, 1, 8, 255 + args.broken, 8});
}

KERNEL(destination_block_stride_of_zero) {
  Bench t(args);
  // Stops: illegal stride
  Abs(t.c, t.a, 64, 1, {args.broken ? 0 : 1, 0, 8, 8});
}

KERNEL(negative_count) {
  Bench t(args);
  // Stops: illegal count
  Abs(t.c, t.a, args.broken ? -8 : 0);
}

KERNEL(padding_beyond_a_block) {
  Bench t(args);
  // Stops: illegal count
  DataCopyPad(t.c, args.x, {1, 4, 0, 0, 0}, {true, 0, 8 + args.broken, 0.0f});
}

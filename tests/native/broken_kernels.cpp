// Each kernel makes one mistake if args.broken, and is correct otherwise. A comment names the check
// that must stop it on the next line. Those named *_cores run on two cores.
#include <optional>

#include "sim_kernels.h"

using InQueue = TQue<TPosition::VECIN, 1>;
using OutQueue = TQue<TPosition::VECOUT, 1>;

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

KERNEL(no_barrier_before_a_read) {
  Bench t(args);
  Abs(t.c, t.a, 64);
  if (!args.broken) PipeBarrier<PIPE_V>();
  // Stops: missing sync
  Abs(t.b, t.c[56], 8);
}

KERNEL(no_barrier_before_an_overwrite) {
  Bench t(args);
  Abs(t.c, t.a, 64);
  // Stops: missing sync
  Duplicate(t.a[args.broken ? 56 : 64], 0.0f, 8);
}

KERNEL(no_flag_after_a_load) {
  Bench t(args);
  DataCopy(t.c, args.x, 8);
  args.broken ? PipeBarrier<PIPE_MTE2>() : t.Sync<HardEvent::MTE2_V>();
  // Stops: missing sync
  Abs(t.b, t.c, 8);
}

KERNEL(flag_set_too_early) {
  Bench t(args);
  if (args.broken) SetFlag<HardEvent::V_MTE3>(0);
  Abs(t.c, t.a, 8);
  if (!args.broken) SetFlag<HardEvent::V_MTE3>(0);
  WaitFlag<HardEvent::V_MTE3>(0);
  // Stops: missing sync
  DataCopy(args.y, t.c, 8);
}

KERNEL(flag_in_the_wrong_direction) {
  Bench t(args);
  Abs(t.c, t.a, 8);
  args.broken ? t.Sync<HardEvent::MTE2_V>() : t.Sync<HardEvent::V_MTE2>();
  // Stops: missing sync
  DataCopy(t.a, args.x, 8);
}

KERNEL(buffer_reused_during_a_store) {
  Bench t(args);
  DataCopy(args.y, t.a, 8);
  if (!args.broken) t.Sync<HardEvent::MTE3_V>();
  // Stops: missing sync
  Duplicate(t.a, 0.0f, 8);
}

KERNEL(store_from_an_input_queue) {
  Bench t(args);
  InQueue queue;
  t.pipe.InitBuffer(queue, 1, 32);
  LocalTensor<float> in = queue.AllocTensor<float>();
  DataCopy(in, args.x, 8);
  queue.EnQue(in);
  in = queue.DeQue<float>();
  // Flags are transitive: MTE2 to V by the queue, and V to MTE3 here.
  if (!args.broken) t.Sync<HardEvent::V_MTE3>();
  // Stops: missing sync
  DataCopy(args.y, in, 8);
  queue.FreeTensor(in);
}

KERNEL(scalar_read_of_a_vector_result) {
  Bench t(args);
  WholeReduceSum(t.c, t.a, 64, 1, 1, 1, 8);
  if (!args.broken) t.Sync<HardEvent::V_S>();
  // Stops: missing sync
  t.c.GetValue(0);
}

KERNEL(vector_read_of_a_scalar_write) {
  Bench t(args);
  t.a.SetValue(0, 5.0f);
  if (!args.broken) t.Sync<HardEvent::S_V>();
  // Stops: missing sync
  Abs(t.c, t.a, 8);
}

KERNEL(two_loads_to_one_place) {
  Bench t(args);
  DataCopy(t.c, args.x, 16);
  if (!args.broken) PipeBarrier<PIPE_MTE2>();
  // Stops: missing sync
  DataCopy(t.c[8], args.x, 8);
}

KERNEL(two_stores_to_one_place) {
  Bench t(args);
  DataCopy(args.y, t.a, 16);
  if (!args.broken) PipeBarrier<PIPE_MTE3>();
  // Stops: missing sync
  DataCopy(args.y[15], t.b, 8);
}

KERNEL(load_of_a_pending_store) {
  Bench t(args);
  DataCopy(args.scratch, t.a, 8);
  if (!args.broken) t.Sync<HardEvent::MTE3_MTE2>();
  // Stops: missing sync
  DataCopy(t.c, args.scratch, 8);
}

KERNEL(store_over_a_pending_load) {
  Bench t(args);
  DataCopy(t.c, args.y, 8);
  if (!args.broken) t.Sync<HardEvent::MTE2_MTE3>();
  // Stops: missing sync
  DataCopy(args.y, t.a, 8);
}

KERNEL(queue_without_buffers) {
  TPipe pipe;
  InQueue queue;
  if (!args.broken) pipe.InitBuffer(queue, 1, 32);
  // Stops: queue misuse
  LocalTensor<float> in = queue.AllocTensor<float>();
  queue.FreeTensor(in);
}

KERNEL(buffer_of_no_bytes) {
  TPipe pipe;
  TBuf<> buffer;
  // Stops: queue misuse
  pipe.InitBuffer(buffer, args.broken ? 0 : 1);
}

KERNEL(nine_buffers_at_one_position) {
  TPipe pipe;
  InQueue first, second;
  pipe.InitBuffer(first, 4, 32);
  // Stops: queue misuse
  pipe.InitBuffer(second, 4 + args.broken, 32);
}

KERNEL(address_beside_a_pipe) {
  std::optional<TPipe> pipe;
  InitSocState();
  if (args.broken) pipe.emplace();
  // Stops: queue misuse
  const LocalTensor<float> tensor(TPosition::VECCALC, 0, 8);
}

KERNEL(address_on_a_core_in_an_unknown_state) {
  if (!args.broken) InitSocState();
  // Stops: uninitialised read
  const LocalTensor<float> tensor(TPosition::VECCALC, 0, 8);
}

KERNEL(read_of_a_tensor_made_afresh) {
  InitSocState();
  const LocalTensor<float> tensor(TPosition::VECCALC, 0, 8);
  Duplicate(tensor, 1.0f, 8);
  PipeBarrier<PIPE_V>();
  const auto again = args.broken ? LocalTensor<float>(TPosition::VECCALC, 0, 8) : tensor;
  // Stops: uninitialised read
  Abs(again, again, 8);
}

KERNEL(source_read_after_serving_as_work_tensor) {
  Bench t(args);
  ReduceMax(t.c, t.a, args.broken ? t.a : t.b, 100);
  // Stops: uninitialised read
  Abs(t.c, t.a, 8);
}

KERNEL(second_pipe) {
  TPipe pipe;
  // Stops: queue misuse
  if (args.broken) TPipe another;
}

KERNEL(dequeue_from_an_empty_queue) {
  TPipe pipe;
  InQueue queue;
  pipe.InitBuffer(queue, 1, 32);
  LocalTensor<float> in = queue.AllocTensor<float>();
  if (!args.broken) queue.EnQue(in);
  // Stops: queue misuse
  in = queue.DeQue<float>();
  queue.FreeTensor(in);
}

KERNEL(enqueue_past_the_depth) {
  TPipe pipe;
  InQueue queue;
  pipe.InitBuffer(queue, 2, 32);
  LocalTensor<float> first = queue.AllocTensor<float>(), second = queue.AllocTensor<float>();
  queue.EnQue(first);
  // Stops: queue misuse
  if (args.broken) queue.EnQue(second);
  first = queue.DeQue<float>();
  queue.FreeTensor(first);
  queue.FreeTensor(second);
}

KERNEL(use_after_free) {
  Bench t(args);
  InQueue queue;
  t.pipe.InitBuffer(queue, 1, 32);
  LocalTensor<float> old = queue.AllocTensor<float>();
  queue.FreeTensor(old);
  LocalTensor<float> fresh = queue.AllocTensor<float>();
  // Stops: queue misuse
  DataCopy(args.broken ? old : fresh, args.x, 8);
  queue.FreeTensor(fresh);
}

KERNEL(free_to_the_wrong_queue) {
  TPipe pipe;
  InQueue first, second;
  pipe.InitBuffer(first, 1, 32);
  pipe.InitBuffer(second, 1, 32);
  LocalTensor<float> in = first.AllocTensor<float>();
  // Stops: queue misuse
  (args.broken ? second : first).FreeTensor(in);
}

KERNEL(flag_set_twice) {
  TPipe pipe;
  SetFlag<HardEvent::V_S>(0);
  // Stops: event misuse
  SetFlag<HardEvent::V_S>(args.broken ? 0 : 1);
  WaitFlag<HardEvent::V_S>(0);
  WaitFlag<HardEvent::V_S>(1);
}

KERNEL(literal_id_that_a_queue_holds) {
  TPipe pipe;
  InQueue queue;
  pipe.InitBuffer(queue, 1, 32);
  LocalTensor<float> in = queue.AllocTensor<float>();
  queue.FreeTensor(in);
  const TEventID id = args.broken ? 0 : pipe.FetchEventID(HardEvent::V_MTE2);
  // Stops: event misuse
  SetFlag<HardEvent::V_MTE2>(id);
  WaitFlag<HardEvent::V_MTE2>(id);
}

KERNEL(reserved_event_id) {
  TPipe pipe;
  // Stops: event misuse
  SetFlag<HardEvent::V_S>(5 + args.broken);
  WaitFlag<HardEvent::V_S>(5);
}

KERNEL(event_ids_exhausted) {
  TPipe pipe;
  // Stops: event misuse
  for (int k = 0; k < 6 + args.broken; ++k) pipe.AllocEventID<HardEvent::V_S>();
  for (TEventID id = 0; id < 6; ++id) pipe.ReleaseEventID<HardEvent::V_S>(id);
}

KERNEL(barrier_on_the_scalar_pipe) {
  // Stops: event misuse
  args.broken ? PipeBarrier<PIPE_S>() : PipeBarrier<PIPE_V>();
}

KERNEL(wait_for_another_id) {
  TPipe pipe;
  SetFlag<HardEvent::MTE2_V>(0);
  // Stops: deadlock
  WaitFlag<HardEvent::MTE2_V>(args.broken ? 1 : 0);
}

KERNEL(no_free_buffer) {
  TPipe pipe;
  InQueue queue;
  pipe.InitBuffer(queue, args.broken ? 1 : 2, 32);
  LocalTensor<float> first = queue.AllocTensor<float>();
  // Stops: deadlock
  LocalTensor<float> second = queue.AllocTensor<float>();
  queue.FreeTensor(first);
  queue.FreeTensor(second);
}

KERNEL(tensor_never_freed) {
  TPipe pipe;
  InQueue queue;
  pipe.InitBuffer(queue, 2, 32);
  // Stops: leak
  LocalTensor<float> in = queue.AllocTensor<float>();
  if (!args.broken) queue.FreeTensor(in);
}

KERNEL(flag_never_awaited) {
  TPipe pipe;
  // Stops: leak
  SetFlag<HardEvent::MTE3_V>(0);
  if (!args.broken) WaitFlag<HardEvent::MTE3_V>(0);
}

KERNEL(event_id_never_released) {
  TPipe pipe;
  // Stops: leak
  const TEventID id = pipe.AllocEventID<HardEvent::V_S>();
  if (!args.broken) pipe.ReleaseEventID<HardEvent::V_S>(id);
}

KERNEL(tail_rounded_into_the_neighbour_cores) {
  Bench t(args);
  // Stops on core 1: race
  DataCopyPad(args.y[GetBlockIdx() * 5], t.a, {1, args.broken ? 24 : 20, 0, 0, 0});
}

KERNEL(read_of_an_earlier_core_cores) {
  Bench t(args);
  if (GetBlockIdx() == 0) DataCopy(args.y, t.a, 8);
  // Stops on core 1: race
  if (GetBlockIdx() == 1) DataCopy(t.c, args.y[args.broken ? 7 : 8], 8);
}

KERNEL(read_of_a_later_core_cores) {
  Bench t(args);
  // Stops: race
  if (GetBlockIdx() == 0) DataCopy(t.c, args.y[args.broken ? 7 : 8], 8);
  if (GetBlockIdx() == 1) DataCopy(args.y, t.a, 8);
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

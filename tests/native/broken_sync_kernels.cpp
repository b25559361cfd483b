// These kernels misuse a flag, a barrier or a queue, or race with another core. Each makes one
// mistake if args.broken, as those of broken_kernels.cpp do.
#include <optional>

#include "sim_kernels.h"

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

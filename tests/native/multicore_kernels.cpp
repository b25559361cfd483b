// These kernels share global memory between two cores. Each makes one mistake if args.broken, as
// those of broken_kernels.cpp do, and otherwise may leave a result, as a Probe does.
#include "sim_kernels.h"

namespace {

void Clean(const GlobalTensor<float>& tensor) {
  DataCacheCleanAndInvalid<float, CacheLine::SINGLE_CACHE_LINE>(tensor);
}

// Each core stores its own block of x in the scratch.
void Publish(const Arguments& args, Bench& t) {
  DataCopy(args.scratch[8 * GetBlockIdx()], t.a[8 * GetBlockIdx()], 8);
}

void StoreFirst(const Arguments& args, const LocalTensor<float>& tensor) {
  PipeBarrier<PIPE_ALL>();
  DataCopyPad(args.y[GetBlockIdx()], tensor, DataCopyExtParams(1, 4, 0, 0, 0));
}

}  // namespace

KERNEL(exchange_without_sync_all_cores) {
  Bench t(args);
  Publish(args, t);
  SyncAll();
  DataCopy(t.c, args.scratch[8 - 8 * GetBlockIdx()], 8);
  StoreFirst(args, t.c);
  // Gives: 9, 1
  if (!args.broken) SyncAll();
  // Stops: race
  if (GetBlockIdx() == 0) DataCopy(t.b, args.y[1], 8);
}

KERNEL(overwrite_before_the_other_has_read_cores) {
  Bench t(args);
  Publish(args, t);
  SyncAll();
  // Stops on core 1: race
  if (GetBlockIdx() == 1) DataCopy(t.c, args.scratch, 8);
  if (!args.broken) SyncAll();
  if (GetBlockIdx() == 0) DataCopy(args.scratch, t.b, 8);
  // A later and ordered write must not hide the race.
  SyncAll();
  if (GetBlockIdx() == 0) DataCopy(args.scratch, t.a, 8);
}

KERNEL(sync_all_that_one_skips_cores) {
  if (args.broken && GetBlockIdx() == 1) return;
  // Stops: deadlock
  SyncAll();
}

KERNEL(sync_all_in_a_vector_only_kernel_cores) {
  if (args.broken) KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY)
  // Stops: deadlock
  SyncAll();
}

KERNEL(sync_all_with_the_cube_cores) {
  // Stops: deadlock
  args.broken ? SyncAll<false>() : SyncAll<true>();
}

KERNEL(software_sync_on_flags_that_are_not_zero_cores) {
  Bench t(args);
  Publish(args, t);
  const auto flags = (args.broken ? args.x : args.y[128]).ReinterpretCast<int32_t>();
  // Stops: uninitialised read
  SyncAll(flags, t.b.ReinterpretCast<int32_t>());
  DataCopy(t.c, args.scratch[8 - 8 * GetBlockIdx()], 8);
  StoreFirst(args, t.c);
  // Gives: 9, 1
}

KERNEL(flag_after_the_wrong_pipe_cores) {
  Bench t(args);
  Publish(args, t);
  args.broken ? CrossCoreSetFlag<0, PIPE_V>(3) : CrossCoreSetFlag<0, PIPE_MTE3>(3);
  CrossCoreWaitFlag(3);
  // Stops on core 1: race
  DataCopy(t.c, args.scratch[8 - 8 * GetBlockIdx()], 8);
  StoreFirst(args, t.c);
  // Gives: 9, 1
}

KERNEL(wait_for_another_event_cores) {
  Bench t(args);
  const auto flags = args.y[128].ReinterpretCast<int32_t>();
  Publish(args, t);
  if (GetBlockIdx() == 1) return IBSet(flags, t.b.ReinterpretCast<int32_t>(), 1, 0);
  // Stops: deadlock
  IBWait(flags, t.b.ReinterpretCast<int32_t>(), 1, args.broken ? 1 : 0);
  DataCopy(t.c, args.scratch[8], 8);
  StoreFirst(args, t.c);
  // Gives: 9
}

KERNEL(polling_for_a_value_that_never_comes_cores) {
  Bench t(args);
  float* flag = args.y.GetPhyAddr(128);
  if (GetBlockIdx() == 1) {
    Publish(args, t);
    t.Sync<HardEvent::MTE3_S>();
    return WriteGmByPassDCache(flag, args.broken ? 2.0f : 1.0f);
  }
  // Stops: deadlock
  while (ReadGmByPassDCache(flag) != 1) continue;
  WriteGmByPassDCache(flag, 0.0f);
  DataCopy(t.c, args.scratch[8], 8);
  StoreFirst(args, t.c);
  // Gives: 9
}

KERNEL(many_reads_of_one_value_are_no_deadlock_cores) {
  float sum = 0;
  for (int k = 0; k < 3000 * GetBlockIdx(); ++k) sum += args.x.GetValue(1);
  SyncAll();
  if (GetBlockIdx() == 1) args.y.SetValue(0, sum);
  // Gives: 6000
}

KERNEL(equal_values_from_two_cores) {
  Bench t(args);
  // Stops on core 1: race
  DataCopy(args.y[GetBlockIdx() * (args.broken ? 4 : 8)], t.b, 8);
}

KERNEL(atomic_add_before_the_zeros_cores) {
  const auto sums = args.scratch.ReinterpretCast<int32_t>();
  Bench t(args);
  if (GetBlockIdx() == 0) InitOutput(sums, 9, 5);
  args.broken ? PipeBarrier<PIPE_ALL>() : SyncAll();
  const auto values = t.b.ReinterpretCast<int32_t>();
  Duplicate(values, static_cast<int32_t>(GetBlockIdx() + 1), 8);
  t.Sync<HardEvent::V_MTE3>();
  SetAtomicAdd<int32_t>();
  // Stops on core 1: race
  DataCopy(sums, values, 8);
  SetAtomicNone();
  SyncAll();
  t.c.SetValue(0, sums.GetValue(7 + GetBlockIdx()));
  StoreFirst(args, t.c);
  // Gives: 8, 5
}

KERNEL(float_sums_in_any_order_cores) {
  Bench t(args);
  args.broken ? SetAtomicAdd<float>() : SetAtomicMax<float>();
  // Stops on core 1: irreproducible
  DataCopyPad(args.y, t.a[8 - 8 * GetBlockIdx()], DataCopyExtParams(1, 4, 0, 0, 0));
  SetAtomicMin<float>();
  Duplicate(t.c, GetBlockIdx() - 3.0f, 8);
  t.Sync<HardEvent::V_MTE3>();
  DataCopyPad(args.y[1], t.c, DataCopyExtParams(1, 4, 0, 0, 0));
  DisableDmaAtomic();
  // Gives: 9, -3
}

KERNEL(atomic_add_to_garbage) {
  Bench t(args);
  SetAtomicAdd<float>();
  // Stops: uninitialised read
  DataCopy(args.broken ? args.scratch : args.y, t.a, 8);
  SetAtomicNone();
}

KERNEL(atomic_stores_left_on) {
  // Stops: leak
  SetAtomicAdd<half>();
  if (!args.broken) SetAtomicNone();
}

KERNEL(atomic_add_of_a_wide_integer) {
  // Stops: illegal dtype
  args.broken ? SetAtomicAdd<int64_t>() : SetAtomicNone();
}

KERNEL(one_line_for_two_cores) {
  // Stops on core 1: stale cache
  args.y.SetValue(GetBlockIdx() * (args.broken ? 15 : 16), 1);
  Clean(args.y[GetBlockIdx() * 16]);
}

KERNEL(value_left_in_the_cache_cores) {
  Bench t(args);
  if (GetBlockIdx() == 0) args.y.SetValue(0, 3);
  if (!args.broken) Clean(args.y);
  SyncAll();
  // Stops on core 1: stale cache
  if (GetBlockIdx() == 1) DataCopy(t.c, args.y, 8);
}

KERNEL(line_cached_before_a_store) {
  Bench t(args);
  args.y.GetValue(15);
  t.Sync<HardEvent::S_MTE3>();
  DataCopy(args.y, t.a, 8);
  t.Sync<HardEvent::MTE3_S>();
  if (!args.broken) DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(args.x);
  // Stops: stale cache
  args.y.GetValue(0);
}

KERNEL(store_beside_a_cached_value) {
  Bench t(args);
  args.y.SetValue(8, 3);
  if (!args.broken) Clean(args.y);
  // Stops: stale cache
  DataCopy(args.y, t.a, 8);
}

KERNEL(scalar_read_of_a_pending_store) {
  Bench t(args);
  DataCopy(args.y, t.a, 8);
  if (!args.broken) t.Sync<HardEvent::MTE3_S>();
  // Stops: missing sync
  args.y.GetValue(0);
}

// These functions run an operator on the lines of a shape, by the strategy that suits it.
//
// An operator has Run(lines); kPacks, the loads of each tensor that a thread has in flight;
// kMostLanes, the threads that may hold a row; and kWritesLines, unless it gives only their sums.
#pragma once

#include "kernels/cuda/cuda.h"
#include "kernels/cuda/plan.h"

namespace jumar::cuda {

constexpr Array kNoArray{nullptr, 0, DType::kAbsent};

// An array of one number for each line moves in packs only if the lines are columns.
inline Array IfColumns(const Shape& shape, const Array& array) {
  return shape.inner > 1 ? array : kNoArray;
}

inline Array IfRows(const Shape& shape, const Array& array) {
  return shape.inner > 1 ? kNoArray : array;
}

// The bounds leave a thread from 64 to 128 registers, as it needs them.
template <class Op, class Lines, int kMostThreads, int kLeastBlocks>
__global__ void __launch_bounds__(kMostThreads, kLeastBlocks)
    Kernel(const __grid_constant__ Op op, const __grid_constant__ Sweep sweep) {
  Lines lines(sweep);
  op.Run(lines);
}

template <class Op>
void Submit(void (*kernel)(Op, Sweep), const Op& op, const Sweep& sweep, int64_t blocks,
            int threads, const Queue& queue) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(std::min<int64_t>(blocks, INT32_MAX)));
  config.blockDim = dim3(threads);
  config.stream = queue.stream;
  Check(cudaLaunchKernelEx(&config, kernel, op, sweep));
}

template <class Op>
bool FitsRegisters(const Shape& shape) {
  return shape.inner == 1 && shape.n <= Op::kMostLanes * Op::kPacks * kPack;
}

template <class Op>
const char* RunHeld(const Op& op, const Sweep& sweep, const Access& access, int64_t blocks,
                    const Queue& queue) {
  Submit(access.aligned ? Kernel<Op, HeldRows<true, Op::kPacks>, Op::kMostLanes, 1>
                        : Kernel<Op, HeldRows<false, Op::kPacks>, Op::kMostLanes, 1>,
         op, sweep, blocks, ThreadsForHeld(sweep), queue);
  return access.aligned ? "registers" : "registers/unaligned";
}

template <bool kColumns, class Op>
void SubmitStreamed(const Op& op, const Sweep& sweep, const Access& access, const Queue& queue) {
  // Eight columns' states, or an unaligned pack's addresses, leave registers for fewer loads.
  constexpr int kPacks = kColumns && Op::kWritesLines ? Op::kPacks / 2 : Op::kPacks;
  constexpr int kLeastBlocks = 2;
  Submit(access.aligned ? Kernel<Op, Streamed<true, kPacks, kColumns>, kBlock, kLeastBlocks>
                        : Kernel<Op, Streamed<false, 1, kColumns>, kBlock, kLeastBlocks>,
         op, sweep, sweep.tasks, kBlock, queue);
}

// A split line takes one launch to reduce its parts and one to finish, so it needs no atomics.
template <bool kColumns, class Op>
bool RunStreamed(const Op& op, const Shape& shape, const Access& access, Queue& queue) {
  const Sweep plan = PlanStreamed(shape, access, Op::kPacks, queue.multiprocessors);
  if (plan.parts == 1) {
    SubmitStreamed<kColumns>(op, plan, access, queue);
    return false;
  }
  Sweep next = plan;
  const auto measure = [&](Sweep sweep) {
    constexpr int64_t kFloatsOfAState = 4;
    const int64_t lines = kColumns ? sweep.lanes * kPack : 1;
    sweep.measuring = queue.Workspace(sweep.tasks * lines * kFloatsOfAState);
    SubmitStreamed<kColumns>(op, sweep, access, queue);
    next.measured = sweep.measuring;
    next.measured_parts = sweep.parts;
  };
  measure(plan);
  // Each block would merge all the parts' states, so many of them are first merged in one launch.
  constexpr int64_t kFewParts = 8;
  if (Op::kWritesLines && kColumns && plan.parts > kFewParts) measure(InParts(next, shape.n));
  SubmitStreamed<kColumns>(op, Op::kWritesLines ? next : InParts(next, shape.n), access, queue);
  return true;
}

template <class Op>
const char* RunOnRows(const Op& op, const Shape& shape, const Access& access, Queue& queue) {
  if (FitsRegisters<Op>(shape)) {
    const Sweep sweep = PlanHeld(shape, access, Op::kPacks);
    return RunHeld(op, sweep, access, sweep.tasks, queue);
  }
  static const char* const kNames[2][2] = {{"long_row/unaligned", "long_row"},
                                           {"split_row/unaligned", "split_row"}};
  return kNames[RunStreamed<false>(op, shape, access, queue)][access.aligned];
}

template <class Op>
const char* RunOnLines(const Op& op, const Shape& shape, const Access& access, Queue& queue) {
  if (shape.inner == 1) return RunOnRows(op, shape, access, queue);
  static const char* const kNames[2][2] = {{"columns/unaligned", "columns"},
                                           {"split_columns/unaligned", "split_columns"}};
  return kNames[RunStreamed<true>(op, shape, access, queue)][access.aligned];
}

}  // namespace jumar::cuda
